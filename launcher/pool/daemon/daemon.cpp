#include "launcher/pool/daemon/daemon.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"
#include "launcher/pool/daemon/log.hpp"
#include "rank_mapper/text.hpp"

namespace muster::pool {
namespace {

os::Fd lock(const std::string& path, int how) {
  os::Fd file = os::open_file(path, O_RDWR | O_CREAT, 0600);
  if (TEMP_FAILURE_RETRY(::flock(file.get(), how)) != 0) {
    if (errno == EWOULDBLOCK) return {};
    throw_errno("lock " + path);
  }
  // Written over the last one, which needs no new room on a full disk.
  os::write_all(file.get(), std::format("{:100}", process_mark(::getpid())));
  return file;
}

void leave_caller(const std::string& log) {
  ::setsid();
  check(::chdir("/"), "leave the present folder");
  const os::Fd nothing = os::open_file("/dev/null", O_RDWR);
  const os::Fd errors = os::open_file(log, O_WRONLY | O_CREAT | O_APPEND, 0600);
  ::dup2(nothing.get(), STDIN_FILENO);
  ::dup2(nothing.get(), STDOUT_FILENO);
  ::dup2(errors.get(), STDERR_FILENO);
  log_to_file(log);
}

}  // namespace

int run_detached(const std::string& log, const std::function<void(const os::Callback&)>& body) {
  // The report is one byte of exit code, then any message.
  os::Pipe report = os::make_pipe();
  if (check(::fork(), "start a daemon") == 0) {
    report.read.reset();
    const auto say = [&](int code, std::string_view text) {
      if (report.write) os::write_all(report.write.get(), static_cast<char>(code) + std::string(text));
      report.write.reset();
    };
    ::_exit(run_main([&] {
      try {
        leave_caller(log);
        body([&] { say(0, ""); });
      } catch (const std::exception& error) {
        say(exit_code_of(error), error.what());
        throw;
      }
      say(0, "");
      return 0;
    }));
  }
  report.write.reset();
  const std::string said = os::read_all(report.read.get(), "the daemon's report", size_t{1} << 20);
  if (said.empty()) throw Failure("a daemon died as it started; see " + log);
  if (said[0] != 0) throw Failure(said.substr(1), static_cast<unsigned char>(said[0]));
  return 0;
}

std::string process_mark(pid_t pid) {
  constexpr size_t kStartTimeField = 19;
  const std::string status = os::read_file_or_empty(std::format("/proc/{}/stat", pid));
  const std::vector<std::string_view> fields = words(std::string_view(status).substr(status.rfind(')') + 1));
  if (fields.size() <= kStartTimeField || fields[0] == "Z") return {};
  return std::format("{}:{}:{}", pid, fields[kStartTimeField], os::boot_id());
}

std::optional<pid_t> marked_process(std::string_view mark) {
  const auto pid = static_cast<pid_t>(parse_integer(mark.substr(0, mark.find(':'))).value_or(0));
  return pid > 0 && process_mark(pid) == mark ? std::optional(pid) : std::nullopt;
}

bool wait_for_exit(pid_t pid, std::chrono::seconds patience) {
  os::EventLoop loop;
  const os::ExitWatch watch(loop, pid, [&] { loop.stop(); });
  os::Timer deadline(loop);
  deadline.start(patience, [&] { loop.stop(); });
  loop.run();
  return deadline.running();
}

os::Fd wait_for_lock(const std::string& path) { return lock(path, LOCK_EX); }
os::Fd try_lock(const std::string& path) { return lock(path, LOCK_EX | LOCK_NB); }
std::optional<pid_t> lock_holder(const std::string& path) { return marked_process(trim(os::read_file_or_empty(path))); }

void make_pool_folder(const std::string& folder) {
  const mode_t mask = ::umask(::geteuid() == 0 ? 022 : 077);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  ::umask(mask);
  if (error) {
    throw Failure(std::format("cannot make the pool's folder {}: {}; set MUSTER_POOL to one that you can write", folder,
                              error.message()));
  }
  struct stat status{};
  check(::stat(folder.c_str(), &status), "look at " + folder);
  if (status.st_uid != ::geteuid()) {
    throw Failure(std::format("the pool at {} is {}'s to run; for one of your own, set MUSTER_POOL to another folder",
                              folder, os::user_name(status.st_uid)));
  }
  if ((status.st_mode & S_IWOTH) != 0) {
    throw Failure(
        std::format("anyone can write to the pool's folder {}; run chmod o-w on it, or set MUSTER_POOL to "
                    "a folder of its own",
                    folder));
  }
}

os::Account account_of(const wire::Credentials& credentials) {
  return {credentials.uid(), credentials.gid(), {credentials.groups().begin(), credentials.groups().end()}};
}

wire::Credentials credentials_of(const os::Account& account) {
  wire::Credentials credentials;
  credentials.set_uid(account.uid);
  credentials.set_gid(account.gid);
  credentials.mutable_groups()->Assign(account.groups.begin(), account.groups.end());
  return credentials;
}

}  // namespace muster::pool
