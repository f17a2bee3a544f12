#include "launcher/meter/meter.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace muster::meter {
namespace {

using Duration = os::Clock::duration;

constexpr Duration kShortestPause = std::chrono::milliseconds(200);
constexpr Duration kUsualPause = std::chrono::seconds(1);
constexpr Duration kLongestPause = std::chrono::seconds(10);
/// Of one core, for all of a host's jobs together.
constexpr double kSamplingShare = 0.002;
constexpr double kPageWalkShare = 0.001;

uint64_t microseconds(const timeval& time) { return time.tv_sec * 1'000'000 + time.tv_usec; }
uint64_t microseconds(Duration time) { return time / std::chrono::microseconds(1); }
uint64_t growth(uint64_t before, uint64_t after) { return after - std::min(before, after); }

void add_time(wire::Usage& usage, const CpuTime& time) {
  usage.set_user_cpu_us(usage.user_cpu_us() + time.user_us);
  usage.set_system_cpu_us(usage.system_cpu_us() + time.system_us);
}

void raise_time(wire::Usage& usage, const CpuTime& time) {
  if (time.user_us + time.system_us <= usage.user_cpu_us() + usage.system_cpu_us()) return;
  usage.set_user_cpu_us(time.user_us);
  usage.set_system_cpu_us(time.system_us);
}

void raise_memory(wire::Usage& usage, uint64_t kilobytes) {
  usage.set_peak_memory_kb(std::max(usage.peak_memory_kb(), kilobytes));
}

/// A peak must last for two samples, so that threads which merely wake together make none.
void count_busy_threads(wire::Usage& usage, uint32_t& last, uint32_t now, Duration elapsed) {
  usage.set_busy_us(usage.busy_us() + now * microseconds(elapsed));
  usage.set_peak_threads(std::max<uint64_t>(usage.peak_threads(), std::min(std::exchange(last, now), now)));
}

/// Returns whether the thread had left `cpus`. One that chose some of them keeps those.
bool put_back(pid_t thread, const rank_mapper::CpuList& cpus) {
  using Mask = std::array<cpu_set_t, 8>;
  Mask present{};
  Mask kept{};
  if (::sched_getaffinity(thread, sizeof present, present.data()) != 0) return false;
  for (const int cpu : cpus) {
    if (CPU_ISSET_S(cpu, sizeof present, present.data())) CPU_SET_S(cpu, sizeof kept, kept.data());
  }
  if (CPU_EQUAL_S(sizeof kept, kept.data(), present.data())) return false;
  if (CPU_COUNT_S(sizeof kept, kept.data()) == 0) {
    for (const int cpu : cpus) CPU_SET_S(cpu, sizeof kept, kept.data());
  }
  return ::sched_setaffinity(thread, sizeof kept, kept.data()) == 0;
}

}  // namespace

Meter::Meter(os::EventLoop& loop, Setup setup)
    : setup_(std::move(setup)),
      accounts_{{.cpus = setup_.reserved_cpus}},
      whole_{.started = os::Clock::now()},
      memory_(setup_.memory),
      last_sample_(whole_.started),
      timer_(loop) {
  ::getrusage(RUSAGE_CHILDREN, &earlier_);
  timer_.start(kShortestPause, [this] { sample(); });
}

void Meter::add_rank(pid_t pid, const mpi::Process& process, int cpu_count, rank_mapper::CpuList cpus) {
  groups_[pid] = accounts_.size();
  Account& account = accounts_.emplace_back(Account{.cpus = std::move(cpus), .started = os::Clock::now()});
  account.usage.set_world(process.world());
  account.usage.set_rank(process.rank());
  account.usage.set_cpus(cpu_count);
}

size_t Meter::account_of_orphan(pid_t pid, pid_t group) const {
  if (const auto known = seen_.find(pid); known != seen_.end()) return known->second.account;
  if (const auto known = groups_.find(group); known != groups_.end()) return known->second;
  // It detached itself before a sample saw its parent.
  const std::optional<int> rank = read_rank_variable(pid);
  const auto named = std::find_if(accounts_.begin() + 1, accounts_.end(),
                                  [&](const Account& account) { return account.usage.rank() == rank; });
  return named != accounts_.end() ? named - accounts_.begin() : kNoRank;
}

pid_t Meter::reap(int& status) {
  siginfo_t ended{};
  if (::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == 0) return 0;
  const pid_t pid = ended.si_pid;
  Account& account = accounts_[account_of_orphan(pid, ::getpgid(pid))];
  wire::Usage& usage = account.usage;
  usage.set_wait_us(usage.wait_us() + growth(thread_waits_us_[pid], read_wait_us(pid)));
  rusage used{};
  if (::wait4(pid, &status, WNOHANG, &used) != pid) return 0;
  add_time(usage, {microseconds(used.ru_utime), microseconds(used.ru_stime)});
  raise_memory(usage, used.ru_maxrss);
  largest_reaped_kb_ = std::max<uint64_t>(largest_reaped_kb_, used.ru_maxrss);
  if (groups_.contains(pid)) usage.set_wall_us(microseconds(os::Clock::now() - account.started));
  seen_.erase(pid);
  thread_waits_us_.erase(pid);
  report_excess(memory_.ask_kernel());
  return pid;
}

double Meter::share_of_core(double for_whole_host) const {
  static const auto host_cpus = static_cast<double>(::sysconf(_SC_NPROCESSORS_ONLN));
  const auto reserved = static_cast<double>(setup_.reserved_cpus.size());
  return for_whole_host * (reserved > 0 ? reserved / host_cpus : 1) * (setup_.nested ? 0.5 : 1);
}

void Meter::report_excess(const std::optional<std::string>& figures) {
  if (figures && setup_.on_over_memory) std::exchange(setup_.on_over_memory, nullptr)(*figures);
}

void Meter::sample() {
  std::vector<Process> processes;
  allowance_.spend([&] { processes = take_stock(); });
  report_excess(memory_.ask_kernel());
  report_excess(memory_.take(processes, share_of_core(kPageWalkShare)));

  const auto now = os::Clock::now();
  const Duration wished = std::clamp((now - whole_.started) / 10, kShortestPause, kUsualPause);
  const Duration affordable = allowance_.covered_at(share_of_core(kSamplingShare)) - now;
  timer_.start(std::clamp(affordable, wished, kLongestPause), [this] { sample(); });
}

std::vector<Process> Meter::take_stock() {
  std::vector<Process> processes = read_descendants();
  std::unordered_map<pid_t, Seen> seen;
  std::unordered_map<pid_t, uint64_t> waits_us;
  std::vector<uint32_t> busy(accounts_.size());
  std::vector<MemoryBounds> memory(accounts_.size());
  for (const Process& process : processes) {
    const auto parent = seen.find(process.parent);
    const size_t index = parent != seen.end() ? parent->second.account : account_of_orphan(process.pid, process.group);
    Account& account = accounts_[index];
    if (setup_.memory && !seen_.contains(process.pid)) offer_to_oom_killer(process.pid);
    const CpuTime before = seen_[process.pid].own;
    account.sampled.user_us += growth(before.user_us, process.own.user_us);
    account.sampled.system_us += growth(before.system_us, process.own.system_us);
    seen[process.pid] = {index, process.own};
    for (const Thread& thread : process.threads) {
      busy[index] += thread.busy ? 1 : 0;
      account.usage.set_wait_us(account.usage.wait_us() + growth(thread_waits_us_[thread.id], thread.wait_us));
      waits_us[thread.id] = thread.wait_us;
    }
    memory[index].add(process);
    confine(process, account);
  }
  seen_ = std::move(seen);
  thread_waits_us_ = std::move(waits_us);

  const auto now = os::Clock::now();
  const Duration elapsed = now - std::exchange(last_sample_, now);
  uint32_t all_busy = 0;
  for (size_t index = 0; index < accounts_.size(); ++index) {
    count_busy_threads(accounts_[index].usage, accounts_[index].last_busy_threads, busy[index], elapsed);
    raise_memory(accounts_[index].usage, memory[index].least_kb());
    all_busy += busy[index];
  }
  count_busy_threads(whole_.usage, whole_.last_busy_threads, all_busy, elapsed);
  return processes;
}

void Meter::confine(const Process& process, Account& account) const {
  if (setup_.reserved_cpus.empty() || account.cpus.empty()) return;
  for (const Thread& thread : process.threads) {
    if (put_back(thread.id, account.cpus)) account.usage.set_threads_put_back(account.usage.threads_put_back() + 1);
  }
}

void Meter::stop() {
  timer_.cancel();
  const auto now = os::Clock::now();
  whole_.usage.set_wall_us(microseconds(now - whole_.started));
  siginfo_t any{};
  if (::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) != 0) return;
  for (const Process& process : take_stock()) {
    Account& account = accounts_[seen_[process.pid].account];
    add_time(account.usage, process.own);
    add_time(account.usage, process.of_reaped_children);
    if (groups_.contains(process.pid)) account.usage.set_wall_us(microseconds(now - account.started));
  }
}

wire::Usage Meter::usage() const {
  wire::Usage total = whole_.usage;
  for (size_t index = 0; index < accounts_.size(); ++index) {
    wire::Usage usage = accounts_[index].usage;
    raise_time(usage, accounts_[index].sampled);
    add_time(total, {usage.user_cpu_us(), usage.system_cpu_us()});
    total.set_wait_us(total.wait_us() + usage.wait_us());
    total.set_threads_put_back(total.threads_put_back() + usage.threads_put_back());
    if (usage.world() == 0) total.set_cpus(total.cpus() + usage.cpus());
    if (index == kNoRank) continue;
    usage.set_peak_threads(std::max<uint64_t>(usage.peak_threads(), 1));
    *total.add_ranks() = std::move(usage);
  }
  rusage reaped{};
  ::getrusage(RUSAGE_CHILDREN, &reaped);
  raise_time(total, {growth(microseconds(earlier_.ru_utime), microseconds(reaped.ru_utime)),
                     growth(microseconds(earlier_.ru_stime), microseconds(reaped.ru_stime))});
  total.set_peak_threads(std::max<uint64_t>(total.peak_threads(), 1));
  const uint64_t largest_kb = reaped.ru_maxrss > earlier_.ru_maxrss ? reaped.ru_maxrss : largest_reaped_kb_;
  total.set_peak_memory_kb(std::max(memory_.peak_kb(), largest_kb));
  const uint32_t slots = setup_.memory ? std::max(setup_.memory->slots(), 1U) : 1;
  total.set_slot_memory_kb(total.peak_memory_kb() / slots);
  if (setup_.memory && setup_.memory->requested()) total.set_slot_limit_mb(setup_.memory->megabytes() / slots);
  return total;
}

}  // namespace muster::meter
