#include <unistd.h>

#include <algorithm>
#include <print>

#include "launcher/cli/commands.hpp"
#include "launcher/cli/help.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"

namespace muster::cli {
namespace {

struct Verb {
  std::string_view name;
  int (*run)(const Options&);
};

/// The other commands have programs of their own.
constexpr Verb kVerbs[] = {
    {"submit", submit_command},
    {"queue", queue_command},
    {"history", history_command},
    {"why", why_command},
    {"logs", logs_command},
    {"wait", wait_command},
    {"rm", rm_command},
    {"hold", hold_command},
    {"release", release_command},
    {"edit", edit_command},
    {"status", status_command},
    {"top", top_command},
    {"host drain", drain_command},
    {"host resume", resume_command},
    {"host forget", forget_command},
    {"completion", completion_command},
    {"help", help_command},
};

bool is_help(std::string_view word) { return word == "--help" || word == "-help" || word == "-h"; }

int run_command(std::vector<std::string> arguments) {
  std::span<const std::string> rest = std::span(arguments).subspan(1);
  const usage::Command command = take_command(rest);
  const bool is_group = command.operands.starts_with("COMMAND");
  if (is_group && !rest.empty() && !is_help(rest[0])) refuse_command(command, rest[0]);
  if (std::ranges::any_of(rest, is_help)) {
    std::print("{}", help_for(command, STDOUT_FILENO));
    return 0;
  }
  if (is_group) {
    std::print(stderr, "{}", help_for(command, STDERR_FILENO));
    return exit_code::kBadInput;
  }
  os::fill_standard_descriptors();
  const Verb* verb = std::ranges::find(kVerbs, command.name, &Verb::name);
  if (verb != std::end(kVerbs)) return verb->run(Options(command, rest));
  arguments[1] = os::installed_path("libexec/muster/muster-" + arguments[1]);
  os::exec(arguments[1], {arguments.begin() + 1, arguments.end()});
}

int run(std::vector<std::string> arguments) {
  if (arguments.empty()) arguments.emplace_back("muster");
  const std::string name = arguments.size() > 1 ? arguments[1] : "";
  // A --help further on is their program's.
  if (name == "run" || name == "mpirun" || (name == "exec" && (arguments.size() == 2 || !is_help(arguments[2])))) {
    arguments[0] = os::installed_path("libexec/muster/muster-run");
    os::exec(arguments[0], arguments);
  }
  if (name == "--version" || name == "-V") {
    std::print("muster " MUSTER_VERSION "\n");
  } else if (name == "__complete") {
    print_completions(std::span(arguments).subspan(2));
  } else if (name == "__share" && arguments.size() == 3) {
    write_shared_files(arguments[2]);
  } else {
    return run_command(std::move(arguments));
  }
  return 0;
}

}  // namespace
}  // namespace muster::cli

int main(int argc, char** argv) {
  return muster::run_main([&] { return muster::cli::run({argv, argv + argc}); });
}
