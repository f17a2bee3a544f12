#include <algorithm>
#include <stdexcept>

#include "launcher/usage/command.hpp"

namespace muster::usage {
namespace {

constexpr Option kConstraint = {"-constraint const", "EXPR", "only those for which this ClassAd expression is true"};
constexpr Option kAll = {"-all", "", "every job of yours; for the pool's owner, everyone's"};
constexpr Option kReason = {"-reason", "TEXT", "say why, for the job's log and `muster queue`"};

constexpr Option kSubmitOptions[] = {
    {"--wait", "", "wait for the jobs, and exit as they did"},
    {"--terse", "", "print just the cluster number"},
    {"--dry-run", "", "check the file and print its jobs, and queue nothing"},
    {"--json", "", "with --dry-run: print JSON"},
    {"--to", "htcondor|slurm", "hand the job to this site's scheduler"},
};
constexpr Example kSubmitExamples[] = {
    {"run a job, and wait for its end", "muster submit --wait hellompi.sub"},
    {"set a macro or command, and keep the job's number", "job=$(muster submit --terse sweep.sub priority=5)"},
    {"see what a file would queue", "muster submit --dry-run hellompi.sub"},
};

constexpr Option kListingOptions[] = {
    kConstraint,
    {"-limit", "N", "at most this many"},
    {"-long -l", "", "print every attribute"},
    {"--json", "", "the same, as a JSON array"},
    {"-af autoformat", "EXPR...", "print just these values; -af:h adds headings, and -af:j the job"},
};
constexpr Example kQueueExamples[] = {
    {"every job, with its hosts or why it waits", "muster queue"},
    {"why jobs are held", "muster queue -constraint 'JobStatus == 5' -af:j HoldReason"},
};
constexpr Example kHistoryExamples[] = {
    {"what a job used, and advice on its size", "muster history 7"},
    {"the jobs that failed", "muster history -constraint 'ExitCode != 0' -af:jh ExitCode"},
};
constexpr Example kStatusExamples[] = {
    {"every host", "muster status"},
    {"the names of the hosts with four CPUs free", "muster status -constraint 'Cpus >= 4' -af Machine"},
};

constexpr Option kWhyOptions[] = {{"--json", "", "print JSON"}};
constexpr Example kWhyExamples[] = {{"why job 7 has not started", "muster why 7"}};
constexpr Option kLogsOptions[] = {{"--follow -f", "", "go on until the job ends"}};
constexpr Example kLogsExamples[] = {{"watch a job's output as it comes", "muster logs -f 7"}};
constexpr Example kWaitExamples[] = {{"go on only if two jobs end well", "muster wait 7 8 && echo done"}};

constexpr Option kActionOptions[] = {kConstraint, kAll, kReason};
constexpr Example kRmExamples[] = {
    {"all of cluster 7, and one proc of cluster 8", "muster rm 7 8.0"},
    {"every held job", "muster rm -constraint 'JobStatus == 5'"},
};
constexpr Example kHoldExamples[] = {{"stop a job, and say why", "muster hold 7 -reason 'wrong mesh'"}};
constexpr Example kReleaseExamples[] = {{"one job", "muster release 7"}, {"all of them", "muster release -all"}};
constexpr Example kEditExamples[] = {
    {"give a job more memory", "muster edit 7 request_memory=2G"},
    {"ask for one node, and set an attribute of your own", "muster edit 7 machine_count=1 '+Project=\"wing\"'"},
};
constexpr Example kExecExamples[] = {
    {"see what runs on node 1", "muster exec 7 1 top -b -n 1"},
    {"list the job's files on a host", "muster exec 7 node2 sh -c 'ls $_CONDOR_SCRATCH_DIR'"},
};

constexpr Option kTopOptions[] = {{"--once", "", "draw one picture and exit"}};
constexpr Example kTopExamples[] = {{"watch the pool", "muster top"}};

constexpr Option kUpOptions[] = {
    {"--config", "FILE", "the hosts and settings in this TOML file"},
    {"-H --hosts host", "HOSTS", "these hosts, over SSH, as in node1:2,node[2-4]:4"},
    {"--simulate", "LIST", "hosts of these names and sizes, all on this machine"},
    {"--foreground", "", "be the scheduler, and start no host, as under systemd"},
};
constexpr Example kUpExamples[] = {
    {"two hosts, with the CPUs that each has", "muster pool up -H node1,node2"},
    {"try it on one machine", "muster pool up --simulate a:2,b:4"},
};
constexpr Example kDownExamples[] = {{"stop everything", "muster pool down"}};
constexpr Example kReloadExamples[] = {{"after you have edited pool.toml", "muster pool reload"}};
constexpr Option kInitOptions[] = {{"-H --hosts host", "HOSTS", "the hosts to name in the file (default: this one)"}};
constexpr Example kInitExamples[] = {{"a file for two hosts", "muster pool init -H node1,node2"}};
constexpr Option kJoinOptions[] = {
    {"--name", "NAME", "this host's name in the pool (default: its short name)"},
    {"--key", "FILE", "the pool's key (default: `key` in the pool's folder)"},
};
constexpr Example kJoinExamples[] = {{"join a pool whose file has port = 9620", "muster pool join head:9620"}};

constexpr Option kDrainOptions[] = {{"-reason", "TEXT", "say why, for `muster status` and `muster why`"}};
constexpr Example kDrainExamples[] = {{"before repairs", "muster host drain node2 -reason 'new fan'"}};
constexpr Example kResumeExamples[] = {{"after repairs", "muster host resume node2"}};
constexpr Example kForgetExamples[] = {{"a host that will not come back", "muster host forget node2"}};

constexpr Option kDoctorOptions[] = {{"-H --hosts", "HOSTS", "these hosts (default: the pool's, or this machine)"}};
constexpr Example kDoctorExamples[] = {
    {"the running pool's hosts, or else this machine", "muster doctor"},
    {"two hosts, for one program", "muster doctor -H node1,node2 ./solver"},
};
constexpr Example kCompletionExamples[] = {{"in this bash, or from ~/.bashrc", "eval \"$(muster completion bash)\""}};
constexpr Example kHelpExamples[] = {{"the same as `muster pool up --help`", "muster help pool up"}};

constexpr Command kCommands[] = {
    {"submit", "FILE [NAME=VALUE...]", "queue a submit file",
     "Queues the jobs of an HTCondor submit file, and returns when they are on disk. Each NAME=VALUE counts as the "
     "file's first line. With no pool running, it starts one on this machine.",
     kSubmitOptions, kSubmitExamples, "submit-files.md"},
    {"queue", "[JOB]", "list the jobs in the queue",
     "Lists the jobs that are idle, running or held. A JOB is a cluster, 7, or one of its procs, 7.0.", kListingOptions,
     kQueueExamples, "jobs.md"},
    {"history", "[JOB]", "list jobs that ended",
     "Lists jobs that ended, the last first. For one job, it also draws what the job used.", kListingOptions,
     kHistoryExamples, "jobs.md"},
    {"why", "JOB", "say why a job waits, and what would start it",
     "Says why a job waits, what each host could give it, which jobs are ahead, and which changes would start it now.",
     kWhyOptions, kWhyExamples, "jobs.md"},
    {"logs", "JOB", "show a job's output", "Prints the job's `output` and `error` files.", kLogsOptions, kLogsExamples,
     "jobs.md"},
    {"wait",
     "JOB...",
     "wait for jobs, and exit as they did",
     "Waits until none of the jobs is idle or running. It exits with the code of the lowest-numbered one that failed, "
     "or with 125 if that is held or was removed.",
     {},
     kWaitExamples,
     "jobs.md"},
    {"rm", "[JOB...]", "remove jobs", "Ends jobs on every host, and moves them from the queue to the history.",
     kActionOptions, kRmExamples, "jobs.md"},
    {"hold", "[JOB...]", "stop jobs and keep them in the queue",
     "Keeps jobs from running until `muster release`. A running job is ended, and later starts from the beginning.",
     kActionOptions, kHoldExamples, "jobs.md"},
    {"release", "[JOB...]", "let held jobs run", "Lets held jobs run.", kActionOptions, kReleaseExamples, "jobs.md"},
    {"edit",
     "JOB NAME=VALUE...",
     "change a waiting or held job",
     "Changes an idle or held job. NAME is a submit command, such as request_cpus, request_memory, machine_count, "
     "requirements or priority, or +NAME for any attribute.",
     {},
     kEditExamples,
     "jobs.md"},
    {"exec",
     "JOB NODE PROGRAM [ARG...]",
     "run a command inside a job's slot",
     "Runs a command in a running job's slot, with that node's environment, folder and CPUs. NODE is a node's number, "
     "from 0, or a host's name.",
     {},
     kExecExamples,
     "jobs.md"},
    {"status", "", "list hosts and their cores", "Lists the pool's hosts, with their CPUs, memory and GPUs.",
     kListingOptions, kStatusExamples, "jobs.md"},
    {"top", "", "show cores and jobs, live",
     "Draws each host's CPUs, marked by the job that has them, and the queue, once a second. Press q to leave.",
     kTopOptions, kTopExamples, "jobs.md"},

    {"pool",
     "COMMAND",
     "start, stop or change a pool",
     "A pool is a scheduler on this host, and a daemon on each host that runs jobs. Started by root, it serves every "
     "account. MUSTER_POOL names its folder.",
     {},
     kUpExamples,
     "pool.md"},
    {"pool up", "", "start a pool, or what is missing of it",
     "Starts whatever is not running, and keeps the queue. With no option, the pool is as last started, or else as "
     "pool.toml says, or else this machine alone.",
     kUpOptions, kUpExamples, "pool.md"},
    {"pool down",
     "",
     "end every job and daemon",
     "Ends every job and daemon. Submitted jobs go back in the queue, and wait for `muster pool up`.",
     {},
     kDownExamples,
     "pool.md"},
    {"pool reload",
     "",
     "read the pool's file again",
     "Applies the pool's file, while running jobs go on. A file with a mistake changes nothing.",
     {},
     kReloadExamples,
     "pool.md"},
    {"pool init", "", "write a pool.toml to edit", "Writes a commented pool.toml and a key into the pool's folder.",
     kInitOptions, kInitExamples, "pool.md"},
    {"pool join", "[SCHEDULER:PORT]", "be this host's daemon, with no SSH",
     "Runs this host's node daemon in the foreground, as under systemd. On the scheduler's own host it needs no "
     "address.",
     kJoinOptions, kJoinExamples, "pool.md"},

    {"host",
     "COMMAND",
     "take hosts out of service, or back",
     "Changes which of the pool's hosts take jobs.",
     {},
     kDrainExamples,
     "pool.md"},
    {"host drain", "HOSTS...", "start no more jobs there",
     "Starts no more jobs on these hosts, and lets those that are there finish. It lasts over restarts.", kDrainOptions,
     kDrainExamples, "pool.md"},
    {"host resume", "HOSTS...", "undo a drain", "Lets drained hosts take jobs again.", {}, kResumeExamples, "pool.md"},
    {"host forget",
     "HOSTS...",
     "drop hosts from the pool",
     "Drops hosts until the next `muster pool up` or `reload` that names them.",
     {},
     kForgetExamples,
     "pool.md"},

    {"doctor", "[PROGRAM]", "find what would break a launch",
     "Starts a short job on each host, and checks SSH, names, firewalls, releases, MPI libraries, shared folders and "
     "limits. Each finding says what to do. It exits with 1 if one is a problem.",
     kDoctorOptions, kDoctorExamples, "troubleshooting.md"},
    {"completion",
     "bash|zsh|fish",
     "print a shell's script for the Tab key",
     "Prints the script that completes commands, options, jobs and hosts. A shell finds the installed copy by itself "
     "if Muster's prefix is one that it searches, such as /usr.",
     {},
     kCompletionExamples,
     "command-line.md"},
    {"help",
     "[COMMAND...]",
     "show a command's options and examples",
     "Shows a command's options and examples.",
     {},
     kHelpExamples,
     "command-line.md"},
};

constexpr Example kFirstExamples[] = {
    {"four ranks, now", "muster run -n 4 ./solver"},
    {"an HTCondor submit file", "muster submit --wait hellompi.sub"},
};

}  // namespace

std::span<const Command> pool_commands() { return kCommands; }

const Command& pool_command(std::string_view name) {
  const Command* command = std::ranges::find(kCommands, name, &Command::name);
  if (command == std::end(kCommands)) throw std::logic_error("nothing describes muster " + std::string(name));
  return *command;
}

const Command& whole_program() {
  static constexpr Command kMuster = {
      "",
      "COMMAND [ARG...]",
      "launch and schedule MPI jobs",
      "Muster starts one MPI world across hosts, from a command line or an HTCondor submit file.",
      {},
      kFirstExamples,
      "command-line.md"};
  return kMuster;
}

}  // namespace muster::usage
