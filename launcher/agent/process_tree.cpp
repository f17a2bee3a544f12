#include "launcher/agent/process_tree.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include <fmt/core.h>

#include "launcher/os/event_loop.hpp"
#include "launcher/os/fd.hpp"
#include "rank_mapper/text.hpp"

namespace muster::agent {
namespace {

void add_children(pid_t parent, std::vector<pid_t>& found) {
  std::error_code gone;
  for (std::filesystem::directory_iterator thread(fmt::format("/proc/{}/task", parent), gone), end;
       !gone && thread != end; thread.increment(gone)) {
    const std::string children = os::read_file_or_empty(thread->path() / "children");
    for (const std::string_view child : words(children)) found.push_back(static_cast<pid_t>(*parse_integer(child)));
  }
}

bool has_children() {
  siginfo_t any{};
  return ::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0;
}

std::vector<pid_t> with_descendants(std::vector<pid_t> found) {
  for (size_t next = 0; next < found.size(); ++next) add_children(found[next], found);
  return found;
}

std::vector<pid_t> descendant_ids() {
  std::vector<pid_t> children;
  if (has_children()) add_children(::getpid(), children);
  return with_descendants(std::move(children));
}

}  // namespace

ProcessState state_of(pid_t pid) {
  // Fields as proc(5) numbers them. The name, which is the second, may hold spaces and brackets.
  constexpr int kState = 3, kParent = 4, kGroup = 5, kSession = 6, kFlags = 9, kFirstTime = 14, kLastTime = 17;
  constexpr int64_t kExitingOrKilled = 0x4 | 0x400;
  const std::string line = os::read_file_or_empty(fmt::format("/proc/{}/stat", pid));
  const std::vector<std::string_view> fields = words(std::string_view(line).substr(line.rfind(')') + 1));
  if (fields.size() < kLastTime) return {.pid = pid};
  const auto number = [&](int field) { return parse_integer(fields[field - kState]).value_or(0); };
  ProcessState state{.pid = pid,
                     .parent = static_cast<pid_t>(number(kParent)),
                     .group = static_cast<pid_t>(number(kGroup)),
                     .attached = number(kSession) == ::getsid(0),
                     .state = fields[0][0],
                     .dying = (number(kFlags) & kExitingOrKilled) != 0};
  for (int field = kFirstTime; field <= kLastTime; ++field) state.cpu_ticks += number(field);
  return state;
}

std::vector<ProcessState> descendants() {
  std::vector<ProcessState> states;
  for (const pid_t pid : descendant_ids()) states.push_back(state_of(pid));
  return states;
}

bool waits_to_read(pid_t root, int pipe) {
  struct stat ours {};
  if (::fstat(pipe, &ours) != 0) return false;
  return std::ranges::any_of(with_descendants({root}), [&](pid_t pid) {
    struct stat theirs {};
    return os::read_file_or_empty(fmt::format("/proc/{}/syscall", pid)).starts_with(fmt::format("{} 0x0 ", SYS_read)) &&
           ::stat(fmt::format("/proc/{}/fd/0", pid).c_str(), &theirs) == 0 && theirs.st_ino == ours.st_ino;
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
