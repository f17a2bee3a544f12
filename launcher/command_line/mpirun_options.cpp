#include "launcher/command_line/mpirun_options.hpp"

#include <array>
#include <format>

#include "launcher/command_line/mca.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::command_line {
namespace {

constexpr std::optional<Dialect> kBoth;
constexpr Dialect kOpenMpi = Dialect::kOpenMpi;
constexpr Dialect kHydra = Dialect::kHydra;

int count(const Typed& typed) { return rank_mapper::parse_count(typed.value, "the count"); }

std::string_view bare_name(const Typed& typed) { return typed.option.substr(typed.option.find_first_not_of('-')); }

/// Hydra's options for the whole job begin with a g.
Scope& scope_of(Draft& draft, const Typed& typed) {
  return bare_name(typed).starts_with('g') ? draft.job : draft.program();
}

void set_variable(Draft& draft, const Typed& typed) {
  draft.export_variable(scope_of(draft, typed), std::format("{}={}", typed.value, typed.second_value));
}

void pass_only(Draft& draft, const Typed& typed) {
  auto& inherited = scope_of(draft, typed).inherited;
  if (!inherited) inherited.emplace();
  for (const std::string_view name : words(typed.value, ", ")) inherited->emplace(name);
}

void pass_all(Draft& draft, const Typed& typed) {
  auto& inherited = scope_of(draft, typed).inherited.emplace();
  for (const auto& variable : draft.caller.environment) inherited.insert(variable.first);
}

void set_mca(Draft& draft, const Typed& typed) {
  const std::string_view option = bare_name(typed);
  const std::string_view prefix = option.ends_with("pmixmca") ? "PMIX" : option == "prtemca" ? "PRTE" : "OMPI";
  apply_mca(draft, {std::format("{} {}", typed.option, typed.value), std::string(typed.second_value)}, typed.value,
            prefix);
}

/// -bynode and -bind-to-core are older spellings of --map-by node and --bind-to core.
Setting policy_in_name(const Typed& typed, std::string_view before) {
  return {std::string(typed.option), std::string(bare_name(typed).substr(before.size()))};
}

std::string rank_pattern(std::string_view pattern) {
  for (size_t at = 0; (at = pattern.find('%', at)) != std::string_view::npos; at += 2) {
    if (pattern.substr(at, 2) == "%r") continue;
    throw InputError(
        std::format("'{}' cannot be honoured: a pattern can hold only %r, the rank", pattern.substr(at, 2)));
  }
  return std::string(pattern);
}

void tag_output(Draft& draft) {
  draft.request.output_label = "[1,%r]<stdout>:";
  draft.request.error_label = "[1,%r]<stderr>:";
}

/// "FOLDER[:nojobid,nocopy]".
void write_to_folder(Draft& draft, std::string_view text) {
  const size_t colon = text.find(':');
  std::string_view job = "/1";
  draft.request.files_copy_output = true;
  for (const std::string_view word : words(text.substr(std::min(colon, text.size())), ":,")) {
    if (equal_ignoring_case(word, "nojobid")) {
      job = "";
    } else if (equal_ignoring_case(word, "nocopy")) {
      draft.request.files_copy_output = false;
    } else {
      throw InputError(std::format("'{}' cannot be honoured: use nojobid or nocopy", word));
    }
  }
  const std::string folder = std::format("{}{}/rank.%r", draft.absolute_path(text.substr(0, colon)), job);
  draft.request.output_file = folder + "/stdout";
  draft.request.error_file = folder + "/stderr";
}

/// Open MPI 5's "--output tag,dir=FOLDER".
void direct_output(Draft& draft, const Typed& typed) {
  for (const std::string_view directive : words(typed.value, ",")) {
    const std::string word = lower_case(directive.substr(0, directive.find('=')));
    if (word == "tag") {
      tag_output(draft);
    } else if (is_one_of(word, "dir directory") && word.size() < directive.size()) {
      write_to_folder(draft, directive.substr(word.size() + 1));
    } else {
      throw InputError(std::format("'{}' cannot be honoured: use tag or dir=FOLDER", directive));
    }
  }
}

void display(Draft& draft, const Typed& typed) {
  for (const std::string_view word : words(typed.value, ",:")) {
    if (is_one_of(lower_case(word), "bind bindings")) {
      draft.request.report_bindings = true;
    } else {
      draft.note_no_effect(std::format("{} {}", typed.option, word), "--dry-run draws the map");
    }
  }
}

// The options that name an app file are read by the parser itself.
constexpr auto kHonoured = std::to_array<MpirunOption>({
    {usage::heading("Ranks and hosts")},
    {{"-n -np", "N", "ranks of this program (default: one for each slot)"},
     kBoth,
     [](Draft& draft, const Typed& typed) { draft.program().ranks = count(typed); }},
    {{"c", "N"}, kOpenMpi, [](Draft& draft, const Typed& typed) { draft.program().ranks = count(typed); }},
    {{"-H", "HOSTS", "hosts and their slots, as in node1:2,node[2-4]:4"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) { draft.add_hosts(typed.value); }},
    {{"-host", "HOSTS", "the same"}, kBoth, [](Draft& draft, const Typed& typed) { draft.add_hosts(typed.value); }},
    {{"-hosts hostlist", "HOSTS", "the same, as mpiexec has it"},
     kHydra,
     [](Draft& draft, const Typed& typed) { draft.add_hosts(typed.value); }},
    {{"-hostfile -machinefile", "FILE", "read the hosts from a file"},
     kBoth,
     [](Draft& draft, const Typed& typed) { draft.add_host_file(typed.value); }},
    {{"-f", "FILE", "the same, as mpiexec has it"},
     kHydra,
     [](Draft& draft, const Typed& typed) { draft.add_host_file(typed.value); }},
    {{"default-hostfile", "FILE"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) { draft.default_host_file = typed.setting(); }},
    {{"-N -npernode", "N", "ranks on each host"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) { draft.request.mapping.ranks_per_host = count(typed); }},
    {{"-ppn perhost grr", "N", "the same, as mpiexec has it"},
     kHydra,
     [](Draft& draft, const Typed& typed) { draft.request.mapping.ranks_per_host = count(typed); }},
    {{"-pernode", "", "one rank on each host"},
     kOpenMpi,
     [](Draft& draft, const Typed&) { draft.request.mapping.ranks_per_host = 1; }},
    {{"npersocket", "N"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) {
       draft.map_by = {std::string(typed.option), std::format("ppr:{}:socket", count(typed))};
     }},
    {{"cpus-per-proc cpus-per-rank", "N"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) { draft.request.mapping.cpus_per_rank = count(typed); }},
    {{"-gpus-per-proc", "N", "GPUs for each rank"},
     kHydra,
     [](Draft& draft, const Typed& typed) { draft.request.gpus_per_rank = count(typed); }},
    {usage::heading("Placement")},
    {{"--map-by mapby", "HOW[:PE=n][:span]", "slot, node, seq, core, l3cache, numa, socket or ppr:N:PART"},
     kBoth,
     [](Draft& draft, const Typed& typed) { draft.map_by = typed.setting(); }},
    {{"bynode byslot bycore bysocket"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) { draft.map_by = policy_in_name(typed, "by"); }},
    {{"--rank-by rankby", "HOW", "slot, node, fill, span, core, numa or socket"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) { draft.rank_by = typed.setting(); }},
    {{"--bind-to bindto binding", "PART", "none, hwthread, core, l3cache, numa or socket"},
     kBoth,
     [](Draft& draft, const Typed& typed) { draft.bind_to = typed.setting(); }},
    {{"bind-to-core bind-to-socket bind-to-none"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) { draft.bind_to = policy_in_name(typed, "bind-to-"); }},
    {{"--rankfile rf", "FILE", "give the host and cores of every rank"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) { draft.rank_file = typed.setting(); }},
    {{"--oversubscribe", "", "allow more ranks than slots"},
     kOpenMpi,
     [](Draft& draft, const Typed&) { draft.oversubscribe = true; }},
    {{"nooversubscribe"}, kOpenMpi, [](Draft& draft, const Typed&) { draft.oversubscribe = false; }},
    {{"--use-hwthread-cpus", "", "count hardware threads, not cores"},
     kOpenMpi,
     [](Draft& draft, const Typed&) { draft.request.mapping.hardware_threads = true; }},
    {{"--report-bindings", "", "say which CPUs each rank is bound to"},
     kOpenMpi,
     [](Draft& draft, const Typed&) { draft.request.report_bindings = true; }},
    {{"display", "VALUE"}, kOpenMpi, display},
    {{"--dry-run do-not-launch", "", "show the placement and launch nothing"},
     kBoth,
     [](Draft& draft, const Typed&) { draft.request.dry_run = true; }},
    {{"--json", "", "with --dry-run: print JSON"},
     kBoth,
     [](Draft& draft, const Typed&) { draft.request.json = true; }},

    {usage::heading("Programs and their environment")},
    {{"-x", "NAME[=VALUE]", "set a variable; all of yours are passed on anyway"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) { draft.export_variable(draft.program(), typed.value); }},
    {{"-env -genv", "NAME VALUE", "set one for this program, or for all"}, kHydra, set_variable},
    {{"-envlist -genvlist", "A,B", "pass on only these variables"}, kHydra, pass_only},
    {{"-envnone -genvnone", "", "pass on none"}, kHydra, pass_only},
    {{"envall genvall"}, kHydra, pass_all},
    {{"--mca gmca omca gomca pmixmca gpmixmca prtemca", "NAME VALUE", "set an MCA parameter"}, kOpenMpi, set_mca},
    {{"--prefix", "FOLDER", "put an MPI installation first on the search paths"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) { draft.prefixes.push_back(draft.absolute_path(typed.value)); }},
    {{"-wdir wd", "FOLDER", "the ranks' working folder"},
     kBoth,
     [](Draft& draft, const Typed& typed) { draft.program().folder = draft.absolute_path(typed.value); }},
    {{"gwdir", "FOLDER"},
     kHydra,
     [](Draft& draft, const Typed& typed) { draft.job.folder = draft.absolute_path(typed.value); }},
    {{"-iface", "NAME", "the network interface for MPI's TCP"},
     kHydra,
     [](Draft& draft, const Typed& typed) { draft.request.interface = typed.value; }},
    {{"--app", "FILE", "read the programs from a file, one on each line"}, kOpenMpi},
    {{"-configfile", "FILE", "the same, as mpiexec has it"}, kHydra},

    {usage::heading("Input and output")},
    {{"--stdin", "RANK", "the rank that gets standard input, or none (default: 0)"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) { draft.set_input_rank(typed.value); }},
    {{"--tag-output", "", "mark each line with its rank and stream"},
     kOpenMpi,
     [](Draft& draft, const Typed&) { tag_output(draft); }},
    {{"-l -prepend-rank", "", "mark each line with its rank"},
     kHydra,
     [](Draft& draft, const Typed&) { draft.request.output_label = draft.request.error_label = "[%r] "; }},
    {{"prepend-pattern", "TEXT"},
     kHydra,
     [](Draft& draft,
        const Typed& typed) { draft.request.output_label = draft.request.error_label = rank_pattern(typed.value); }},
    {{"--output-filename", "FOLDER", "also write FOLDER/1/rank.N/stdout and stderr"},
     kOpenMpi,
     [](Draft& draft, const Typed& typed) { write_to_folder(draft, typed.value); }},
    {{"output", "VALUE"}, kOpenMpi, direct_output},
    {{"-outfile-pattern outfile", "FILE", "write standard output here; %r is the rank"},
     kHydra,
     [](Draft& draft, const Typed& typed) {
       draft.request.output_file = draft.absolute_path(rank_pattern(typed.value));
     }},
    {{"-errfile-pattern errfile", "FILE", "write standard error here; %r is the rank"},
     kHydra,
     [](Draft& draft, const Typed& typed) {
       draft.request.error_file = draft.absolute_path(rank_pattern(typed.value));
     }},
    {{"--timeout", "TIME", "end the job after this long, as in 90 or 10m"},
     kBoth,
     [](Draft& draft, const Typed& typed) { draft.set_time_limit(typed.value); }},

    // These ask for what Muster does anyway.
    {{"allow-run-as-root noprefix q quiet"}, kOpenMpi, [](Draft&, const Typed&) {}},
    {{"-v --verbose", "", "show a timeline of the launch"},
     kBoth,
     [](Draft& draft, const Typed&) { draft.request.verbose = true; }},
    // Scripts search this line for the names of other launchers, to choose their options.
    {{"-V --version info", "", "show the release"},
     kBoth,
     [](Draft& draft, const Typed&) { draft.request.reply = "mpirun (Muster) " MUSTER_VERSION "\n"; }},
    {{"-h --help", "", "show this text"},
     kBoth,
     [](Draft& draft, const Typed&) { draft.request.reply = own_help(mpirun_usage()); }},
});

constexpr std::string_view kOwnLauncher = "Muster starts the ranks itself";
constexpr std::string_view kOwnMap = "--dry-run draws the map";
constexpr std::string_view kOwnReports = "-v reports what Muster does";

constexpr auto kNoted = std::to_array<MpirunOption>({
    {{"launcher launcher-exec bootstrap bootstrap-exec rmk demux topolib localhost", "VALUE", kOwnLauncher}, kHydra},
    {{"disable-x disable-hostname-propagation enable-hostname-propagation pmi-port", "", kOwnLauncher}, kHydra},
    {{"print-all-exitcodes profile", "", kOwnReports}, kHydra},
    {{"print-rank-map", "", kOwnMap}, kHydra},
    {{"launch-agent tmpdir max-vm-size", "VALUE", kOwnLauncher}, kOpenMpi},
    {{"novm no-daemonize hetero-nodes hetero-apps enable-mpirun-prefix-by-default", "", kOwnLauncher}, kOpenMpi},
    {{"display-map display-devel-map display-diffable-map display-allocation display-devel-allocation display-topo", "",
      kOwnMap},
     kOpenMpi},
    {{"d debug-devel debug-daemons debug-daemons-file leave-session-attached show-progress report-state-on-timeout "
      "get-stack-traces report-child-jobs-separately",
      "", kOwnReports},
     kOpenMpi},
});

constexpr auto kRefused = std::to_array<MpirunOption>({
    {{"cpu-set cpu-list slot-list", "VALUE", "use --rankfile, or start mpirun under taskset"}, kOpenMpi},
    {{"nolocal skip-launch-node", "", "leave this host out of the host list"}, kBoth},
    {{"add-host add-hostfile", "VALUE", "name every host with -H or --hostfile"}, kOpenMpi},
    {{"order-nodes", "VALUE", "list the hosts in the order that you want"}, kHydra},
    {{"ppr", "VALUE", "use --map-by ppr:N:PART"}, kOpenMpi},
    {{"membind", "VALUE", "start the program under numactl"}, kHydra},
    {{"path", "VALUE", "give the program's full path, or add its folder to PATH"}, kBoth},
    {{"set-cwd-to-session-dir", "", "name a folder with -wdir"}, kOpenMpi},
    {{"s preload-binary preload-files", "", "copy the files first, or use 'muster submit', which transfers them"},
     kOpenMpi},
    {{"tune am", "VALUE", "give the file's settings with --mca and -x"}, kOpenMpi},
    {{"merge-stderr-to-stdout", "", "add 2>&1 to the command"}, kOpenMpi},
    {{"timestamp-output xml xml-file", "", "--tag-output marks each line with its rank"}, kOpenMpi},
    {{"xterm enable-x tv debug debugger gdb", "", "start the debugger as the program, or attach it to a rank"}, kBoth},
    {{"enable-recovery continuous max-restarts with-ft disable-auto-cleanup", "",
      "the first rank to fail always ends the job"},
     kBoth},
    {{"ompi-server nameserver hnp dvm report-uri report-pid report-events", "VALUE",
      "other tools cannot join a job; start all its programs together, with ':'"},
     kBoth},
    {{"usize soft arch file", "VALUE", "give the hosts and the exact number of ranks"}, kBoth},
});

}  // namespace

std::span<const MpirunOption> honoured_options() { return kHonoured; }
std::span<const MpirunOption> noted_options() { return kNoted; }
std::span<const MpirunOption> refused_options() { return kRefused; }

const usage::Command& mpirun_usage() {
  static constexpr auto kAbout = usage::options_of(kHonoured);
  static constexpr usage::Example kExamples[] = {
      {"six ranks on two hosts", "muster-mpirun -np 6 -H node1:2,node2:4 ./solver"},
      {"two ranks on each host in a file, with four threads",
       "muster-mpirun -f hosts -ppn 2 -genv OMP_NUM_THREADS 4 ./solver"},
  };
  // Like the version line, this names no other launcher.
  static constexpr usage::Command kMpirun = {
      "mpirun",
      "PROGRAM [ARG...] [: [OPTION...] PROGRAM [ARG...]]...",
      "launch from an mpirun or mpiexec command line",
      "Muster's mpirun. It takes the options of the usual MPI launchers, with one dash or two, and never waits in a "
      "queue. It is also installed as muster-mpirun, and inside a job it is mpirun and mpiexec.",
      kAbout,
      kExamples,
      "mpirun.md"};
  return kMpirun;
}

}  // namespace muster::command_line
