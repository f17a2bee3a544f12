#include "launcher/command_line/mpirun_options.hpp"

#include <array>

#include <fmt/core.h>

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
  draft.export_variable(scope_of(draft, typed), fmt::format("{}={}", typed.value, typed.second_value));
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
  apply_mca(draft, {fmt::format("{} {}", typed.option, typed.value), std::string(typed.second_value)}, typed.value,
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
        fmt::format("'{}' cannot be honoured: a pattern can hold only %r, the rank", pattern.substr(at, 2)));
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
      throw InputError(fmt::format("'{}' cannot be honoured: use nojobid or nocopy", word));
    }
  }
  const std::string folder = fmt::format("{}{}/rank.%r", draft.absolute_path(text.substr(0, colon)), job);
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
      throw InputError(fmt::format("'{}' cannot be honoured: use tag or dir=FOLDER", directive));
    }
  }
}

void display(Draft& draft, const Typed& typed) {
  for (const std::string_view word : words(typed.value, ",:")) {
    if (is_one_of(lower_case(word), "bind bindings")) {
      draft.request.report_bindings = true;
    } else {
      draft.note_no_effect(fmt::format("{} {}", typed.option, word), "--dry-run draws the map");
    }
  }
}

// The options that name an app file are read by the parser itself.
constexpr auto kHonoured = std::to_array<MpirunOption>({
    {"n np", kBoth, 1, [](Draft& draft, const Typed& typed) { draft.program().ranks = count(typed); }},
    {"c", kOpenMpi, 1, [](Draft& draft, const Typed& typed) { draft.program().ranks = count(typed); }},
    {"H", kOpenMpi, 1, [](Draft& draft, const Typed& typed) { draft.add_hosts(typed.value); }},
    {"host", kBoth, 1, [](Draft& draft, const Typed& typed) { draft.add_hosts(typed.value); }},
    {"hosts hostlist", kHydra, 1, [](Draft& draft, const Typed& typed) { draft.add_hosts(typed.value); }},
    {"hostfile machinefile", kBoth, 1, [](Draft& draft, const Typed& typed) { draft.add_host_file(typed.value); }},
    {"f", kHydra, 1, [](Draft& draft, const Typed& typed) { draft.add_host_file(typed.value); }},
    {"default-hostfile", kOpenMpi, 1,
     [](Draft& draft, const Typed& typed) { draft.default_host_file = typed.setting(); }},
    {"N npernode", kOpenMpi, 1,
     [](Draft& draft, const Typed& typed) { draft.request.mapping.ranks_per_host = count(typed); }},
    {"ppn perhost grr", kHydra, 1,
     [](Draft& draft, const Typed& typed) { draft.request.mapping.ranks_per_host = count(typed); }},
    {"pernode", kOpenMpi, 0, [](Draft& draft, const Typed&) { draft.request.mapping.ranks_per_host = 1; }},
    {"npersocket", kOpenMpi, 1,
     [](Draft& draft, const Typed& typed) {
       draft.map_by = {std::string(typed.option), fmt::format("ppr:{}:socket", count(typed))};
     }},
    {"cpus-per-proc cpus-per-rank", kOpenMpi, 1,
     [](Draft& draft, const Typed& typed) { draft.request.mapping.cpus_per_rank = count(typed); }},
    {"gpus-per-proc", kHydra, 1, [](Draft& draft, const Typed& typed) { draft.request.gpus_per_rank = count(typed); }},
    {"map-by mapby", kBoth, 1, [](Draft& draft, const Typed& typed) { draft.map_by = typed.setting(); }},
    {"bynode byslot bycore bysocket", kOpenMpi, 0,
     [](Draft& draft, const Typed& typed) { draft.map_by = policy_in_name(typed, "by"); }},
    {"rank-by rankby", kOpenMpi, 1, [](Draft& draft, const Typed& typed) { draft.rank_by = typed.setting(); }},
    {"bind-to bindto binding", kBoth, 1, [](Draft& draft, const Typed& typed) { draft.bind_to = typed.setting(); }},
    {"bind-to-core bind-to-socket bind-to-none", kOpenMpi, 0,
     [](Draft& draft, const Typed& typed) { draft.bind_to = policy_in_name(typed, "bind-to-"); }},
    {"rankfile rf", kOpenMpi, 1, [](Draft& draft, const Typed& typed) { draft.rank_file = typed.setting(); }},
    {"oversubscribe", kOpenMpi, 0, [](Draft& draft, const Typed&) { draft.oversubscribe = true; }},
    {"nooversubscribe", kOpenMpi, 0, [](Draft& draft, const Typed&) { draft.oversubscribe = false; }},
    {"use-hwthread-cpus", kOpenMpi, 0,
     [](Draft& draft, const Typed&) { draft.request.mapping.hardware_threads = true; }},
    {"report-bindings", kOpenMpi, 0, [](Draft& draft, const Typed&) { draft.request.report_bindings = true; }},
    {"display", kOpenMpi, 1, display},
    {"dry-run do-not-launch", kBoth, 0, [](Draft& draft, const Typed&) { draft.request.dry_run = true; }},
    {"json", kBoth, 0, [](Draft& draft, const Typed&) { draft.request.json = true; }},

    {"x", kOpenMpi, 1, [](Draft& draft, const Typed& typed) { draft.export_variable(draft.program(), typed.value); }},
    {"env genv", kHydra, 2, set_variable},
    {"envlist genvlist", kHydra, 1, pass_only},
    {"envnone genvnone", kHydra, 0, pass_only},
    {"envall genvall", kHydra, 0, pass_all},
    {"mca gmca omca gomca pmixmca gpmixmca prtemca", kOpenMpi, 2, set_mca},
    {"prefix", kOpenMpi, 1,
     [](Draft& draft, const Typed& typed) { draft.prefixes.push_back(draft.absolute_path(typed.value)); }},
    {"wdir wd", kBoth, 1,
     [](Draft& draft, const Typed& typed) { draft.program().folder = draft.absolute_path(typed.value); }},
    {"gwdir", kHydra, 1, [](Draft& draft, const Typed& typed) { draft.job.folder = draft.absolute_path(typed.value); }},
    {"iface", kHydra, 1, [](Draft& draft, const Typed& typed) { draft.request.interface = typed.value; }},
    {"app", kOpenMpi, 1},
    {"configfile", kHydra, 1},

    {"stdin", kOpenMpi, 1, [](Draft& draft, const Typed& typed) { draft.set_input_rank(typed.value); }},
    {"tag-output", kOpenMpi, 0, [](Draft& draft, const Typed&) { tag_output(draft); }},
    {"l prepend-rank", kHydra, 0,
     [](Draft& draft, const Typed&) { draft.request.output_label = draft.request.error_label = "[%r] "; }},
    {"prepend-pattern", kHydra, 1,
     [](Draft& draft,
        const Typed& typed) { draft.request.output_label = draft.request.error_label = rank_pattern(typed.value); }},
    {"output-filename", kOpenMpi, 1, [](Draft& draft, const Typed& typed) { write_to_folder(draft, typed.value); }},
    {"output", kOpenMpi, 1, direct_output},
    {"outfile-pattern outfile", kHydra, 1,
     [](Draft& draft,
        const Typed& typed) { draft.request.output_file = draft.absolute_path(rank_pattern(typed.value)); }},
    {"errfile-pattern errfile", kHydra, 1,
     [](Draft& draft,
        const Typed& typed) { draft.request.error_file = draft.absolute_path(rank_pattern(typed.value)); }},
    {"timeout", kBoth, 1, [](Draft& draft, const Typed& typed) { draft.set_time_limit(typed.value); }},

    // These ask for what Muster does anyway.
    {"allow-run-as-root noprefix q quiet", kOpenMpi, 0, [](Draft&, const Typed&) {}},
    {"v verbose", kBoth, 0, [](Draft& draft, const Typed&) { draft.request.verbose = true; }},
    // Scripts search this line for the names of other launchers, to choose their options.
    {"V version info", kBoth, 0,
     [](Draft& draft, const Typed&) { draft.request.reply = "mpirun (Muster) " MUSTER_VERSION "\n"; }},
    {"h help", kBoth, 0, [](Draft& draft, const Typed&) { draft.request.reply = mpirun_help(); }},
});

constexpr std::string_view kOwnLauncher = "Muster starts the ranks itself";
constexpr std::string_view kOwnMap = "--dry-run draws the map";
constexpr std::string_view kOwnReports = "-v reports what Muster does";

constexpr auto kNoted = std::to_array<MpirunOption>({
    {"launcher launcher-exec bootstrap bootstrap-exec rmk demux topolib localhost", kHydra, 1, nullptr, kOwnLauncher},
    {"disable-x disable-hostname-propagation enable-hostname-propagation pmi-port", kHydra, 0, nullptr, kOwnLauncher},
    {"print-all-exitcodes profile", kHydra, 0, nullptr, kOwnReports},
    {"print-rank-map", kHydra, 0, nullptr, kOwnMap},
    {"launch-agent tmpdir max-vm-size", kOpenMpi, 1, nullptr, kOwnLauncher},
    {"novm no-daemonize hetero-nodes hetero-apps enable-mpirun-prefix-by-default", kOpenMpi, 0, nullptr, kOwnLauncher},
    {"display-map display-devel-map display-diffable-map display-allocation display-devel-allocation display-topo",
     kOpenMpi, 0, nullptr, kOwnMap},
    {"d debug-devel debug-daemons debug-daemons-file leave-session-attached show-progress report-state-on-timeout "
     "get-stack-traces report-child-jobs-separately",
     kOpenMpi, 0, nullptr, kOwnReports},
});

constexpr auto kRefused = std::to_array<MpirunOption>({
    {"cpu-set cpu-list slot-list", kOpenMpi, 1, nullptr, "use --rankfile, or start mpirun under taskset"},
    {"nolocal skip-launch-node", kBoth, 0, nullptr, "leave this host out of the host list"},
    {"add-host add-hostfile", kOpenMpi, 1, nullptr, "name every host with -H or --hostfile"},
    {"order-nodes", kHydra, 1, nullptr, "list the hosts in the order that you want"},
    {"ppr", kOpenMpi, 1, nullptr, "use --map-by ppr:N:PART"},
    {"membind", kHydra, 1, nullptr, "start the program under numactl"},
    {"path", kBoth, 1, nullptr, "give the program's full path, or add its folder to PATH"},
    {"set-cwd-to-session-dir", kOpenMpi, 0, nullptr, "name a folder with -wdir"},
    {"s preload-binary preload-files", kOpenMpi, 0, nullptr,
     "copy the files first, or use 'muster submit', which transfers them"},
    {"tune am", kOpenMpi, 1, nullptr, "give the file's settings with --mca and -x"},
    {"merge-stderr-to-stdout", kOpenMpi, 0, nullptr, "add 2>&1 to the command"},
    {"timestamp-output xml xml-file", kOpenMpi, 0, nullptr, "--tag-output marks each line with its rank"},
    {"xterm enable-x tv debug debugger gdb", kBoth, 0, nullptr,
     "start the debugger as the program, or attach it to a rank"},
    {"enable-recovery continuous max-restarts with-ft disable-auto-cleanup", kBoth, 0, nullptr,
     "the first rank to fail always ends the job"},
    {"ompi-server nameserver hnp dvm report-uri report-pid report-events", kBoth, 1, nullptr,
     "other tools cannot join a job; start all its programs together, with ':'"},
    {"usize soft arch file", kBoth, 1, nullptr, "give the hosts and the exact number of ranks"},
});

}  // namespace

std::span<const MpirunOption> honoured_options() { return kHonoured; }
std::span<const MpirunOption> noted_options() { return kNoted; }
std::span<const MpirunOption> refused_options() { return kRefused; }

std::string mpirun_help() {
  return R"(Usage: mpirun [OPTION...] PROGRAM [ARG...] [: [OPTION...] PROGRAM [ARG...]]...

Muster's mpirun. It takes the options of the usual MPI launchers, with one dash or two.

Ranks and hosts:
  -n, -np, -c N                   ranks of this program (default: one for each slot)
  -H, -host, -hosts LIST          hosts, as in node1:2,node[2-4]:4
  -hostfile, -machinefile, -f F   read the hosts from a file
  -N, -npernode, -ppn N           ranks on each host; -pernode is one on each
  --oversubscribe                 allow more ranks than slots
  --use-hwthread-cpus             count hardware threads, not cores
  --app, -configfile FILE         read the programs from a file, one on each line

Placement:
  --map-by HOW[:PE=n][:span]      slot, node, seq, core, l3cache, numa, socket or ppr:N:PART
  --rank-by HOW                   slot, node, fill, span, core, numa or socket
  --bind-to PART                  none, hwthread, core, l3cache, numa or socket
  --rankfile FILE                 give the host and cores of every rank
  --report-bindings               say which CPUs each rank is bound to
  --dry-run [--json]              show the placement and launch nothing

Environment:
  -x NAME[=VALUE]                 set a variable; all of yours are passed on anyway
  -env, -genv NAME VALUE          set one for this program, or for all
  -genvlist A,B, -genvnone        pass on only these variables, or none
  --mca NAME VALUE                set an MCA parameter
  --prefix FOLDER                 put an MPI installation first on the search paths
  -wdir FOLDER                    the ranks' working folder
  -iface NAME                     the network interface for MPI's TCP

Input and output:
  --tag-output, -l                mark each line with its rank
  --output-filename FOLDER        also write FOLDER/1/rank.N/stdout and stderr
  -outfile-pattern, -errfile-pattern FILE
                                  write to files, where %r is the rank
  --stdin RANK|none               the rank that gets standard input (default: 0)
  --timeout TIME                  end the job after this long, as in 90 or 10m
  -v, --version, --help
)";
}

}  // namespace muster::command_line
