#include "launcher/os/process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <format>
#include <ranges>

#include "launcher/os/failure.hpp"
#include "rank_mapper/text.hpp"

namespace muster::os {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

[[noreturn]] void throw_cannot_run(const std::string& program, int error) {
  throw Failure(std::format("cannot run {}: {}", program, error_text(error)),
                error == ENOENT ? exit_code::kNotFound : exit_code::kNotExecutable);
}

/// posix_spawn cannot set affinity, but a child inherits that of the calling thread.
class BorrowedAffinity {
 public:
  explicit BorrowedAffinity(const rank_mapper::CpuList& cpus) : borrowed_(!cpus.empty()) {
    if (!borrowed_) return;
    ::sched_getaffinity(0, sizeof own_, own_.data());
    Mask wanted{};
    for (const int cpu : cpus) CPU_SET_S(cpu, sizeof wanted, wanted.data());
    const std::string action = "bind to CPUs " + rank_mapper::format_cpu_list(cpus);
    check(::sched_setaffinity(0, sizeof wanted, wanted.data()), action);
  }
  BorrowedAffinity(const BorrowedAffinity&) = delete;
  BorrowedAffinity& operator=(const BorrowedAffinity&) = delete;
  ~BorrowedAffinity() {
    if (borrowed_) ::sched_setaffinity(0, sizeof own_, own_.data());
  }

 private:
  using Mask = std::array<cpu_set_t, 8>;  // Room for the kernel's most, 8,192.
  bool borrowed_;
  Mask own_{};
};

class SpawnSettings {
 public:
  explicit SpawnSettings(const Command& command) {
    posix_spawn_file_actions_init(&actions);
    const int count = static_cast<int>(command.descriptors.size());
    for (int target = 0; target < count; ++target) {
      int source = command.descriptors[target];
      if (source < 0) {
        posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
        continue;
      }
      // A low descriptor could be overwritten before its own turn comes.
      if (source < target) source = moved_.emplace_back(::fcntl(source, F_DUPFD_CLOEXEC, count)).get();
      posix_spawn_file_actions_adddup2(&actions, source, target);
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, count);
    if (!command.folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, command.folder.c_str());

    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    const int leads = command.leads == Command::kSession ? POSIX_SPAWN_SETSID
                      : command.leads == Command::kGroup ? POSIX_SPAWN_SETPGROUP
                                                         : 0;
    posix_spawnattr_setflags(&attributes, static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | leads));
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  }

  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};

 private:
  std::vector<Fd> moved_;
};

constexpr std::array<int, 4> kPassedLimits = {RLIMIT_STACK, RLIMIT_CORE, RLIMIT_MEMLOCK, RLIMIT_NOFILE};

void raise_soft_limit(int resource, rlim_t wanted) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur >= wanted) return;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  ::setrlimit(resource, &limit);
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const char* equals = std::strchr(*entry, '=')) {
      environment.emplace(std::string(*entry, equals - *entry), equals + 1);
    }
  }
  return environment;
}

mode_t current_umask() {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  return mask;
}

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

pid_t spawn(const Command& command) {
  std::vector<std::string> variables;
  if (command.environment) {
    for (const auto& [name, value] : *command.environment) variables.push_back(std::format("{}={}", name, value));
  }
  const std::vector<char*> variable_pointers = pointers_to(variables);
  const std::string& program = command.program.empty() ? command.arguments.at(0) : command.program;
  const SpawnSettings settings(command);
  const BorrowedAffinity affinity(command.cpus);

  pid_t child = 0;
  const int error =
      posix_spawnp(&child, program.c_str(), &settings.actions, &settings.attributes,
                   pointers_to(command.arguments).data(), command.environment ? variable_pointers.data() : environ);
  if (error != 0) throw_cannot_run(program, error);
  return child;
}

void exec(const std::string& program, const std::vector<std::string>& arguments) {
  ::execv(program.c_str(), pointers_to(arguments).data());
  throw_cannot_run(program, errno);
}

std::optional<std::string> find_program(const std::string& name, const std::string& folders, const std::string& base) {
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = std::filesystem::path(base) / folder / name;
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

int wait_for(pid_t child) {
  int status = 0;
  check(TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)), "wait for a child process");
  return status;
}

int exit_code_from_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? exit_code::kSignalBase + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::optional<int> parse_signal(std::string_view text) {
  for (int number = 1; number < SIGRTMIN; ++number) {
    const char* const bare = sigabbrev_np(number);
    if (bare == nullptr) continue;
    for (const std::string& spelling : {std::string("SIG") + bare, std::string(bare), std::to_string(number)}) {
      if (equal_ignoring_case(text, spelling)) return number;
    }
  }
  return std::nullopt;
}

bool is_ignored(int signal) {
  struct sigaction present{};
  return ::sigaction(signal, nullptr, &present) == 0 && present.sa_handler == SIG_IGN;
}

void before_dying(void (*last_step)()) {
  static void (*step)() = nullptr;
  step = last_step;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    if (is_ignored(signal)) continue;
    std::signal(signal, [](int received) {
      step();
      std::signal(received, SIG_DFL);
      std::raise(received);
    });
  }
}

std::string describe_signal(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? std::format("SIG{} ({})", name, sigdescr_np(signal)) : std::format("signal {}", signal);
}

ExitWatch::ExitWatch(EventLoop& loop, pid_t pid, Callback on_exit)
    : process_(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))), already_gone_(loop) {
  if (process_) {
    watch_.emplace(loop, process_.get()).when_readable(std::move(on_exit));
  } else if (errno == ESRCH) {
    already_gone_.start({}, std::move(on_exit));
  } else {
    throw_errno("watch a process");
  }
}

void ExitWatch::send_signal(int signal) const { ::syscall(SYS_pidfd_send_signal, process_.get(), signal, nullptr, 0); }

void allow_open_files(size_t count) { raise_soft_limit(RLIMIT_NOFILE, count); }

std::vector<uint64_t> soft_limits() {
  std::vector<uint64_t> limits;
  for (const int resource : kPassedLimits) {
    rlimit limit{};
    ::getrlimit(resource, &limit);
    limits.push_back(limit.rlim_cur);
  }
  return limits;
}

void raise_soft_limits(std::span<const uint64_t> limits) {
  for (const auto [resource, wanted] : std::views::zip(kPassedLimits, limits)) raise_soft_limit(resource, wanted);
}

std::string installed_path(const std::string& relative) {
  static const std::filesystem::path prefix = [] {
    const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    return folder.filename() == "bin" ? folder.parent_path() : folder.parent_path().parent_path();
  }();
  return prefix / relative;
}

}  // namespace muster::os
