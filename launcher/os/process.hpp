#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launcher/os/event_loop.hpp"
#include "launcher/os/fd.hpp"
#include "rank_mapper/topology.hpp"

namespace muster::os {

using Environment = std::map<std::string, std::string>;

Environment current_environment();

/// The process must have one thread.
mode_t current_umask();

/// Empty if unset.
std::string environment_value(const char* name);

struct Command {
  std::vector<std::string> arguments;
  /// The file to run. If empty, the first argument, looked for on this process's PATH.
  std::string program;
  std::optional<Environment> environment;
  std::string folder;
  /// The child's descriptors 0, 1, 2 and on; -1 is /dev/null. It inherits no others.
  std::vector<int> descriptors = {-1, -1, -1};
  /// A process group can be signalled whole. A session has one, and no terminal.
  enum Leads { kNothing, kGroup, kSession } leads = kSession;
  rank_mapper::CpuList cpus;
};

/// Starts a child with default signal handling. Throws a Failure with code 126 or 127 if it cannot be run.
pid_t spawn(const Command& command);

/// Replaces this process with a program.
[[noreturn]] void exec(const std::string& program, const std::vector<std::string>& arguments);

/// The first executable file called `name` in the colon-separated `folders`, which are relative to `base`.
std::optional<std::string> find_program(const std::string& name, const std::string& folders, const std::string& base);

/// Blocks until a child has ended, and returns its wait status.
int wait_for(pid_t child);

/// As a shell gives it: the exit code, or 128 + the signal.
int exit_code_from_status(int wait_status);

/// From "SIGINT", "int" or "2".
std::optional<int> parse_signal(std::string_view text);

bool is_ignored(int signal);

/// Runs `last_step`, which must be safe in a signal handler, if SIGINT, SIGTERM, SIGHUP or SIGPIPE ends this process.
void before_dying(void (*last_step)());

/// "SIGSEGV (Segmentation fault)".
std::string describe_signal(int signal);

/// Calls back when a process ends. It need not be a child, and is not reaped.
class ExitWatch {
 public:
  ExitWatch(EventLoop& loop, pid_t pid, Callback on_exit);

  /// Reaches only the watched process, even if its number has been used again.
  void send_signal(int signal) const;

 private:
  Fd process_;
  std::optional<Watch> watch_;
  Timer already_gone_;
};

/// Raises the limit on open files to `count`, or as near as is allowed. Children inherit it.
void allow_open_files(size_t count);

/// Those that people raise with `ulimit` before a launch: stack, core files, locked memory and open files.
std::vector<uint64_t> soft_limits();
/// As far as is allowed. It lowers none, since a compute host's own are often higher than a login host's.
void raise_soft_limits(std::span<const uint64_t> limits);

/// A file of this installation, such as "libexec/muster/muster-agent".
std::string installed_path(const std::string& relative);

}  // namespace muster::os
