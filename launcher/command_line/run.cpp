#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "launcher/command_line/draft.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::command_line {
namespace {

namespace options = boost::program_options;
using Text = const std::string&;

struct RunOption {
  /// Its last name is the long one.
  usage::Option about;
  void (*apply)(Draft&, Text) = nullptr;
};

int count(Text text) { return rank_mapper::parse_count(text, "the count"); }

/// Options before the first program are the whole job's.
Scope& scope(Draft& draft) { return draft.programs.size() == 1 ? draft.job : draft.program(); }

void stage_files(Draft& draft, Text list) {
  draft.request.stage = true;
  for (const std::string_view path : split(list, ',')) draft.request.staged_files.push_back(draft.absolute_path(path));
}

constexpr auto kOptions = std::to_array<RunOption>({
    {usage::heading("Ranks and hosts")},
    {{"-n --ranks", "N", "ranks of this program (default: one for each slot)"},
     [](Draft& draft, Text text) { draft.program().ranks = count(text); }},
    {{"-N --nodes", "N", "spread the ranks over this many hosts"},
     [](Draft& draft, Text text) { draft.request.mapping.host_count = count(text); }},
    {{"--ppn", "N", "ranks on each host"},
     [](Draft& draft, Text text) { draft.request.mapping.ranks_per_host = count(text); }},
    {{"-c --cpus-per-rank", "N", "CPUs for each rank"},
     [](Draft& draft, Text text) { draft.request.mapping.cpus_per_rank = count(text); }},
    {{"--gpus-per-rank", "N", "GPUs for each rank"},
     [](Draft& draft, Text text) { draft.request.gpus_per_rank = count(text); }},
    {{"-H --hosts", "HOSTS", "hosts and their slots, as in node1:2,node[2-4]:4"},
     [](Draft& draft, Text text) { draft.add_hosts(text); }},
    {{"--hostfile", "FILE", "read the hosts from a file"}, [](Draft& draft, Text text) { draft.add_host_file(text); }},
    {{"--oversubscribe", "", "allow more ranks than slots"}, [](Draft& draft, Text) { draft.oversubscribe = true; }},
    {usage::heading("Placement")},
    {{"--map-by", "HOW", "slot (default), node, core, numa, socket or ppr:N:PART"},
     [](Draft& draft, Text text) { draft.map_by = {"--map-by", text}; }},
    {{"--rank-by", "HOW", "number the ranks by slot, node, core or socket"},
     [](Draft& draft, Text text) { draft.rank_by = {"--rank-by", text}; }},
    {{"--bind-to", "PART", "auto (default), none, share, hwthread, core, cache, numa or socket"},
     [](Draft& draft, Text text) { draft.bind_to = {"--bind-to", text}; }},
    {{"--rankfile", "FILE", "give the host and cores of every rank"},
     [](Draft& draft, Text text) { draft.rank_file = {"--rankfile", text}; }},
    {usage::heading("Environment and files")},
    {{"-x --export", "NAME[=VALUE]", "set a variable for the ranks"},
     [](Draft& draft, Text text) { draft.export_variable(scope(draft), text); }},
    {{"--wdir", "FOLDER", "the ranks' working folder"},
     [](Draft& draft, Text text) { scope(draft).folder = draft.absolute_path(text); }},
    {{"--stage", "", "send the program and the files that its arguments name to hosts that lack them"},
     [](Draft& draft, Text) { draft.request.stage = true; }},
    {{"--stage-files", "LIST", "stage these files and folders too; also --stage=LIST"}, stage_files},
    {{"--iface", "NAME", "the network interface for MPI's TCP"},
     [](Draft& draft, Text text) { draft.request.interface = text; }},
    {{"--visible-cpus", "", "make programs that count the host's CPUs find only their own"},
     [](Draft& draft, Text) { draft.request.visible_cpus = true; }},
    {usage::heading("Input and output")},
    {{"-l --label", "", "mark each line of output with its rank"},
     [](Draft& draft, Text) { draft.request.output_label = draft.request.error_label = "%r: "; }},
    {{"-o --output", "FILE", "write standard output here; %r is the rank"},
     [](Draft& draft, Text text) { draft.request.output_file = draft.absolute_path(text); }},
    {{"-e --error", "FILE", "write standard error here; %r is the rank"},
     [](Draft& draft, Text text) { draft.request.error_file = draft.absolute_path(text); }},
    {{"--stdin", "RANK", "the rank that gets standard input, or none (default: 0)"},
     [](Draft& draft, Text text) { draft.set_input_rank(text); }},
    {{"--timeout", "TIME", "end the job after this long, as in 90, 10m or 1h30m"},
     [](Draft& draft, Text text) { draft.set_time_limit(text); }},
    {usage::heading("Reports")},
    {{"--dry-run", "", "draw hosts, ranks and cores, and launch nothing"},
     [](Draft& draft, Text) { draft.request.dry_run = true; }},
    {{"--json", "", "with --dry-run: print JSON"}, [](Draft& draft, Text) { draft.request.json = true; }},
    {{"--report-bindings", "", "say which CPUs each rank is bound to"},
     [](Draft& draft, Text) { draft.request.report_bindings = true; }},
    {{"--report", "", "at the end, draw what the job used, and advise on its size"},
     [](Draft& draft, Text) { draft.request.report_usage = true; }},
    {{"-v --verbose", "", "show a timeline of the launch"}, [](Draft& draft, Text) { draft.request.verbose = true; }},
    {{"-h --help", "", "show this text"}, [](Draft& draft, Text) { draft.request.reply = own_help(run_usage()); }},
});

constexpr auto kRunOptions = usage::options_of(kOptions);
constexpr usage::Example kRunExamples[] = {
    {"four ranks", "muster run -n 4 ./solver"},
    {"eight ranks on each of four hosts", "muster run -H node[1-4]:8 ./solver"},
    {"two hosts, two ranks on each, eight CPUs for each rank", "muster run -N 2 --ppn 2 -c 8 ./hybrid"},
    {"two programs in one world", "muster run -n 1 ./manager : -n 7 ./worker"},
    {"see where the ranks would go", "muster run -n 16 --map-by node --dry-run ./solver"},
};

std::string_view long_name(const RunOption& option) {
  return option.about.is_heading() ? "" : option.about.names.substr(option.about.names.rfind("--") + 2);
}

options::options_description describe_options() {
  options::options_description description;
  for (const RunOption& option : kOptions) {
    if (option.about.is_heading()) continue;
    // In Boost's notation: "long,s".
    std::string names(long_name(option));
    if (option.about.names[1] != '-') names += {',', option.about.names[1]};
    if (option.about.value.empty()) {
      description.add_options()(names.c_str(), "");
    } else {
      description.add_options()(names.c_str(), options::value<std::string>());
    }
  }
  return description;
}

/// What srun and mpirun call the same things.
std::optional<std::string> own_name_for(std::string_view name) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kForeign = {
      {{"np ntasks", "ranks"},
       {"npernode ntasks-per-node", "ppn"},
       {"cpus-per-task cpus-per-proc", "cpus-per-rank"},
       {"gpus-per-task", "gpus-per-rank"},
       {"nodelist w", "hosts"},
       {"machinefile f", "hostfile"},
       {"time t", "timeout"},
       {"tag-output prepend-rank", "label"},
       {"chdir D", "wdir"},
       {"env genv mca", "export"}}};
  for (const auto& [foreign, own] : kForeign) {
    if (is_one_of(name, foreign)) return std::string(own);
  }
  const std::optional<std::string_view> meant = run_usage().closest_option(name);
  return meant ? std::optional(std::string(usage::without_dashes(*meant))) : std::nullopt;
}

[[noreturn]] void refuse_unknown(std::string_view word) {
  const std::string_view typed = word.substr(0, word.find('='));
  const auto meant = own_name_for(typed.substr(std::min(typed.find_first_not_of('-'), typed.size())));
  throw InputError(
      std::format("unknown option {}: {}", typed,
                  meant ? std::format("did you mean --{}?", *meant) : "'muster run --help' lists the options"));
}

/// Boost's parser would go on looking for options among the program's own arguments.
std::vector<options::option> take_program(std::vector<std::string>& rest) {
  std::string& word = rest.front();
  if (word.starts_with("--stage=")) word.insert(word.find('='), "-files");
  // "-np 4" would be read as -n with the value p, and "-hostfile" as -h -o stfile.
  if (word.size() > 2 && word[0] == '-' && word[1] != '-') {
    const bool names_option = word == "-np" || word == "-npernode" || word == "-host" || word == "-env" ||
                              std::ranges::count(kOptions, std::string_view(word).substr(1), long_name) > 0;
    if (names_option) refuse_unknown(word);
  }
  std::vector<options::option> program;
  // Boost also shows this function each option's value, alone. A last word needs no help to be taken as the program.
  if (rest.size() == 1 || word.starts_with('-')) return program;
  for (std::string& argument : std::exchange(rest, {})) program.emplace_back().value.push_back(std::move(argument));
  return program;
}

void read_program(const std::vector<std::string>& arguments, const options::options_description& description,
                  Draft& draft) {
  constexpr int kStyle = options::command_line_style::unix_style & ~options::command_line_style::allow_guessing;
  const options::parsed_options parsed = options::command_line_parser(arguments)
                                             .options(description)
                                             .style(kStyle)
                                             .extra_style_parser(take_program)
                                             .allow_unregistered()
                                             .run();
  for (const options::option& found : parsed.options) {
    const std::string value = found.value.empty() ? "" : found.value.front();
    if (found.string_key.empty()) {
      draft.program().arguments.push_back(value);
      continue;
    }
    const std::string typed = found.original_tokens.empty() ? "--" + found.string_key : found.original_tokens.front();
    const auto* option = std::ranges::find(kOptions, std::string_view(found.string_key), long_name);
    if (option == kOptions.end()) refuse_unknown(typed);
    blame(typed.substr(0, typed.starts_with("--") ? typed.find('=') : 2), [&] { option->apply(draft, value); });
  }
}

}  // namespace

const usage::Command& run_usage() {
  static constexpr usage::Command kRun = {"run",
                                          "PROGRAM [ARG...] [: [OPTION...] PROGRAM [ARG...]]...",
                                          "launch now and stay attached",
                                          "Starts one MPI world and stays attached to it. Its hosts are those of the "
                                          "job that you are in, or those that you "
                                          "name, or the running pool's, or else this machine. After a ':', -n, -H, -x "
                                          "and --wdir are for that program alone.",
                                          kRunOptions,
                                          kRunExamples,
                                          "running.md"};
  return kRun;
}

LaunchRequest parse_run(std::span<const std::string> arguments, const Caller& caller) {
  Draft draft(caller);
  draft.dialect = Dialect::kRun;
  draft.request.may_queue = true;
  const options::options_description description = describe_options();
  for (auto first = arguments.begin();; ++first) {
    const auto end = std::find(first, arguments.end(), ":");
    try {
      read_program({first, end}, description, draft);
    } catch (const options::error& error) {
      throw InputError(error.what());
    }
    if ((first = end) == arguments.end()) break;
    draft.programs.emplace_back();
  }
  return finish(std::move(draft));
}

}  // namespace muster::command_line
