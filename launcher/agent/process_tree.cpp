#include "launcher/agent/process_tree.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <format>

#include "launcher/os/event_loop.hpp"
#include "launcher/os/fd.hpp"

namespace muster::agent {
namespace {

bool has_children() {
  siginfo_t any{};
  return ::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0;
}

std::vector<pid_t> descendant_ids() {
  return has_children() ? meter::descendants_of(::getpid()) : std::vector<pid_t>();
}

}  // namespace

std::vector<meter::Stat> descendants() {
  std::vector<meter::Stat> processes;
  for (const pid_t pid : descendant_ids()) processes.push_back(meter::read_stat(pid));
  return processes;
}

bool is_attached(const meter::Stat& process) { return process.parent != 0 && process.session == ::getsid(0); }

bool waits_to_read(pid_t root, int pipe) {
  struct stat ours{};
  if (::fstat(pipe, &ours) != 0) return false;
  std::vector<pid_t> readers = meter::descendants_of(root);
  readers.push_back(root);
  return std::ranges::any_of(readers, [&](pid_t pid) {
    struct stat theirs{};
    return os::read_file_or_empty(std::format("/proc/{}/syscall", pid)).starts_with(std::format("{} 0x0 ", SYS_read)) &&
           ::stat(std::format("/proc/{}/fd/0", pid).c_str(), &theirs) == 0 && theirs.st_ino == ours.st_ino;
  });
}

bool kill_descendants() {
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  constexpr timespec kLookAgain{0, 100'000'000};
  const auto deadline = os::Clock::now() + std::chrono::seconds(10);
  for (;;) {
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    if (!has_children()) return true;
    if (os::Clock::now() > deadline) return false;
    for (const pid_t pid : descendant_ids()) ::kill(pid, SIGKILL);
    ::sigtimedwait(&child_ended, nullptr, &kLookAgain);
  }
}

}  // namespace muster::agent
