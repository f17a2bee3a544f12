#include "launcher/meter/proc.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <format>
#include <memory>

#include "launcher/hardware/kernel_files.hpp"
#include "launcher/os/fd.hpp"
#include "rank_mapper/text.hpp"

namespace muster::meter {
namespace {

using hardware::number_after;
using hardware::read_kernel_file;

/// The fields of a stat file, as proc(5) numbers them.
enum Field {
  kState = 3,
  kParent = 4,
  kGroup = 5,
  kSession = 6,
  kFlags = 9,
  kUser = 14,
  kChildrensUser = 16,
  kThreads = 20
};

/// The text from `field` on. The name, which is the second, may hold spaces and brackets.
const char* from_field(const std::string& stat, int field) {
  size_t place = stat.rfind(')');
  for (int passed = kState - 1; passed < field && place != std::string::npos; ++passed)
    place = stat.find(' ', place + 1);
  return place == std::string::npos ? "" : stat.c_str() + place + 1;
}

uint64_t number_in(const std::string& stat, int field) { return std::strtoull(from_field(stat, field), nullptr, 10); }

CpuTime times_in(const std::string& stat, int field) {
  static const uint64_t tick_us = 1'000'000 / ::sysconf(_SC_CLK_TCK);
  return {number_in(stat, field) * tick_us, number_in(stat, field + 1) * tick_us};
}

std::string thread_file(pid_t pid, pid_t thread, const char* name) {
  return read_kernel_file(std::format("/proc/{}/task/{}/{}", pid, thread, name));
}

/// The file holds nanoseconds on a CPU, then nanoseconds waiting for one.
uint64_t wait_us_of(pid_t pid, pid_t thread) { return number_after(thread_file(pid, thread, "schedstat"), " ") / 1000; }

void add_children(pid_t pid, pid_t thread, std::vector<pid_t>& found) {
  const std::string children = thread_file(pid, thread, "children");
  for (const std::string_view child : words(children)) found.push_back(static_cast<pid_t>(*parse_integer(child)));
}

std::vector<pid_t> thread_ids_of(pid_t pid) {
  std::vector<pid_t> ids;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(std::format("/proc/{}/task", pid).c_str()), ::closedir);
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    if (const std::optional<int64_t> id = parse_integer(entry->d_name)) ids.push_back(static_cast<pid_t>(*id));
  }
  return ids;
}

std::optional<Process> read_process(pid_t pid) {
  Process process{read_stat(pid)};
  if (process.parent == 0) return std::nullopt;
  const std::string status = read_kernel_file(std::format("/proc/{}/status", pid));
  process.anonymous_kb = number_after(status, "\nRssAnon:") + number_after(status, "\nVmSwap:");
  process.shared_kb = number_after(status, "\nRssShmem:");
  const bool alone = process.thread_count <= 1;
  for (const pid_t id : alone ? std::vector{pid} : thread_ids_of(pid)) {
    const char state = alone ? process.state : *from_field(thread_file(pid, id, "stat"), kState);
    process.threads.push_back({id, state == 'R', wait_us_of(pid, id)});
  }
  return process;
}

}  // namespace

Stat read_stat(pid_t pid) {
  constexpr uint64_t kForkedWithoutExec = 0x40;
  constexpr uint64_t kExitingOrKilled = 0x4 | 0x400;
  const std::string stat = read_kernel_file(std::format("/proc/{}/stat", pid));
  if (stat.empty()) return {.pid = pid};
  return {.pid = pid,
          .parent = static_cast<pid_t>(number_in(stat, kParent)),
          .group = static_cast<pid_t>(number_in(stat, kGroup)),
          .session = static_cast<pid_t>(number_in(stat, kSession)),
          .state = *from_field(stat, kState),
          .dying = (number_in(stat, kFlags) & kExitingOrKilled) != 0,
          .forked = (number_in(stat, kFlags) & kForkedWithoutExec) != 0,
          .thread_count = number_in(stat, kThreads),
          .own = times_in(stat, kUser),
          .of_reaped_children = times_in(stat, kChildrensUser)};
}

std::vector<pid_t> descendants_of(pid_t root) {
  std::vector<pid_t> found = {root};
  for (size_t next = 0; next < found.size(); ++next) {
    for (const pid_t thread : thread_ids_of(found[next])) add_children(found[next], thread, found);
  }
  found.erase(found.begin());
  return found;
}

std::vector<Process> read_descendants() {
  std::vector<pid_t> found;
  add_children(::getpid(), ::getpid(), found);
  std::vector<Process> processes;
  for (size_t next = 0; next < found.size(); ++next) {
    std::optional<Process> process = read_process(found[next]);
    if (!process) continue;
    for (const Thread& thread : process->threads) add_children(process->pid, thread.id, found);
    processes.push_back(std::move(*process));
  }
  return processes;
}

uint64_t read_wait_us(pid_t pid) { return wait_us_of(pid, pid); }

uint64_t read_proportional_kb(const Process& process) {
  // Between vfork and exec, a child has its parent's very address space.
  if (process.forked && ::syscall(SYS_kcmp, process.pid, process.parent, KCMP_VM, 0, 0) == 0) return 0;
  const std::string path = std::format("/proc/{}/smaps_rollup", process.pid);
  const std::string totals = read_kernel_file(path);
  // A set-user-id program keeps these to itself.
  if (totals.empty() && errno == EACCES) return process.anonymous_kb + process.shared_kb;
  return number_after(totals, "\nPss_Anon:") + number_after(totals, "\nPss_Shmem:") +
         number_after(totals, "\nSwapPss:");
}

std::optional<int> read_rank_variable(pid_t pid) {
  const std::string name = std::string(1, '\0') + "MUSTER_RANK=";
  const std::string variables = '\0' + read_kernel_file(std::format("/proc/{}/environ", pid));
  if (!variables.contains(name)) return std::nullopt;
  return static_cast<int>(number_after(variables, name));
}

void offer_to_oom_killer(pid_t pid) {
  const os::Fd file(::open(std::format("/proc/{}/oom_score_adj", pid).c_str(), O_WRONLY | O_CLOEXEC));
  if (file) os::write_all(file.get(), "800");
}

}  // namespace muster::meter
