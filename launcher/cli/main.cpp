#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "launcher/cli/commands.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {
namespace {

struct Verb {
  std::string_view name;
  std::string_view arguments;
  std::string_view purpose;
  /// Null if the verb has a program of its own.
  int (*run)(const Invocation&);
};

constexpr auto kVerbs = std::to_array<Verb>({
    {"run", "[OPTION...] PROGRAM [ARG...]", "launch now and stay attached", nullptr},
    {"mpirun", "ARG...", "the same, from an Open MPI or Hydra command line", nullptr},
    {"submit", "FILE [NAME=VALUE...] [--wait] [--terse] [--dry-run [--json]] [--to htcondor|slurm]",
     "queue a submit file", submit_command},
    {"queue", "[JOB] [-constraint EXPR] [-long | --json | -af[:h] EXPR...]", "list the jobs in the queue",
     queue_command},
    {"history", "[JOB] [-constraint EXPR] [-limit N] [-long | --json | -af[:h] EXPR...]", "list jobs that ended",
     history_command},
    {"why", "JOB [--json]", "say why a job waits, and what would start it", why_command},
    {"logs", "JOB [-f]", "show a job's output", logs_command},
    {"wait", "JOB...", "wait for jobs, and exit as they did", wait_command},
    {"rm", "JOB... | -constraint EXPR | -all [-reason TEXT]", "remove jobs", rm_command},
    {"hold", "JOB... | -constraint EXPR | -all [-reason TEXT]", "stop jobs and keep them in the queue", hold_command},
    {"release", "JOB... | -constraint EXPR | -all", "let held jobs run", release_command},
    {"edit", "JOB NAME=VALUE...", "change a waiting or held job", edit_command},
    {"exec", "JOB NODE COMMAND...", "run a command inside a job's slot", nullptr},
    {"status", "[-constraint EXPR] [-long | --json | -af[:h] EXPR...]", "list hosts and their cores", status_command},
    {"top", "[--once]", "show cores and jobs, live", top_command},
    {"pool",
     "up [--config FILE | -H HOSTS | --simulate HOSTS] | down | reload | init [-H HOSTS] | join [SCHEDULER:PORT]",
     "start, stop or change a pool", nullptr},
    {"host", "drain | resume | forget HOSTS [-reason TEXT]", "take hosts out of service, or back", host_command},
    {"doctor", "[-H HOSTS] [PROGRAM]", "find what would break a launch", nullptr},
});

bool is_help(std::string_view word) { return word == "--help" || word == "-help" || word == "-h"; }

std::string overview() {
  std::string text = "usage: muster COMMAND [ARG...]\n\n";
  for (const Verb& verb : kVerbs) text += fmt::format("  {:9}{}\n", verb.name, verb.purpose);
  return text + "\n`muster COMMAND --help` has more.";
}

const Verb& find_verb(const std::string& name) {
  const auto* verb = std::ranges::find(kVerbs, name, &Verb::name);
  if (verb != kVerbs.end()) return *verb;
  std::vector<std::string_view> names;
  for (const Verb& each : kVerbs) names.push_back(each.name);
  const std::optional<std::string> meant = closest_word(name, names);
  throw InputError(fmt::format("there is no command '{}'; {}", name,
                               meant ? "did you mean " + *meant + "?" : "see `muster --help`"));
}

int run(std::vector<std::string> arguments) {
  if (arguments.size() < 2) throw InputError(overview());
  if (arguments[1] == "help" && arguments.size() == 3) arguments = {arguments[0], arguments[2], "--help"};
  const std::string name = arguments[1];
  if (is_help(name) || name == "help" || name == "--version") {
    fmt::print("{}\n", name == "--version" ? "muster " MUSTER_VERSION : overview());
    return 0;
  }
  const Verb& verb = find_verb(name);
  if (verb.run == nullptr && name != "pool" && name != "doctor") {
    arguments[0] = os::installed_path("libexec/muster/muster-run");
    os::exec(arguments[0], arguments);
  }
  const Invocation call{std::span(arguments).subspan(2), fmt::format("muster {} {}", verb.name, verb.arguments)};
  if (std::ranges::any_of(call.arguments, is_help)) {
    fmt::print("usage: {}\n  {}\n", call.usage, verb.purpose);
    return 0;
  }
  os::fill_standard_descriptors();
  if (verb.run != nullptr) return verb.run(call);
  arguments[1] = os::installed_path("libexec/muster/muster-" + name);
  os::exec(arguments[1], {arguments.begin() + 1, arguments.end()});
}

}  // namespace
}  // namespace muster::cli

int main(int argc, char** argv) {
  return muster::run_main([&] { return muster::cli::run({argv, argv + argc}); });
}
