#include "launcher/agent/activity.hpp"

#include <algorithm>
#include <format>

#include "launcher/agent/process_tree.hpp"
#include "rank_mapper/text.hpp"

namespace muster::agent {
namespace {

constexpr std::chrono::milliseconds kInterval{250};
constexpr int kLongestReportedSeconds = 10;

// In one interval, a loop that sleeps and tests for a file stays below these.
constexpr uint64_t kLeastCpuUs = 30'000;
constexpr uint64_t kLeastBytes = 64 << 10;

uint64_t io_bytes_of(pid_t pid) {
  const std::string text = os::read_file_or_empty(std::format("/proc/{}/io", pid));
  const std::vector<std::string_view> fields = words(text);  // "rchar: N wchar: N ..."
  return fields.size() < 4 ? 0 : parse_integer(fields[1]).value_or(0) + parse_integer(fields[3]).value_or(0);
}

}  // namespace

ActivityWatch::ActivityWatch(os::EventLoop& loop, const std::map<pid_t, int>& ranks,
                             std::function<void(int, int)> on_change)
    : on_change_(std::move(on_change)), timer_(loop) {
  for (const auto& [group, rank] : ranks) records_[group] = {.rank = rank, .idle_since = os::Clock::now()};
  timer_.start(kInterval, [this] { sample(); });
}

pid_t ActivityWatch::rank_of_orphan(pid_t pid) const {
  const std::optional<int> rank = meter::read_rank_variable(pid);
  const auto found = std::ranges::find_if(records_, [&](const auto& entry) { return entry.second.rank == rank; });
  // A rank that has ended is not watched, and its leftovers are no other's work.
  return found != records_.end() ? found->first : rank ? pid : 0;
}

void ActivityWatch::sample() {
  std::map<pid_t, Work> works;
  std::map<pid_t, pid_t> rank_of;
  for (const meter::Stat& process : descendants()) {
    if (!is_attached(process)) continue;
    // `timeout` and shells make groups of their own.
    pid_t rank = records_.contains(process.group) ? process.group : rank_of[process.parent];
    if (rank == 0) rank = rank_of_orphan(process.pid);
    Work& work = works[rank_of[process.pid] = rank];
    for (const meter::CpuTime& time : {process.own, process.of_reaped_children})
      work.cpu_us += time.user_us + time.system_us;
    work.io_bytes += io_bytes_of(process.pid);
    work.active = work.active || process.state == 'R' || process.state == 'D';
  }
  const auto now = os::Clock::now();
  const Work orphans = works[0];  // They may be any rank's.
  for (auto& [group, record] : records_) {
    const Work& own = works[group];
    const Work work{own.cpu_us + orphans.cpu_us, own.io_bytes + orphans.io_bytes, own.active || orphans.active};
    const Work last = std::exchange(record.last, work);
    if (work.cpu_us >= last.cpu_us + kLeastCpuUs || work.io_bytes >= last.io_bytes + kLeastBytes ||
        (work.active && last.active)) {
      record.idle_since = now;
    }
    const int seconds = std::min<int>((now - record.idle_since) / std::chrono::seconds(1), kLongestReportedSeconds);
    if (std::exchange(record.reported_seconds, seconds) != seconds) on_change_(record.rank, seconds);
  }
  timer_.start(kInterval, [this] { sample(); });
}

}  // namespace muster::agent
