#include "launcher/agent/activity.hpp"

#include <fmt/core.h>

#include "launcher/agent/process_tree.hpp"
#include "rank_mapper/text.hpp"

namespace muster::agent {
namespace {

constexpr std::chrono::milliseconds kInterval{250};
constexpr int kLongestReportedSeconds = 10;

// In one interval, a loop that sleeps and tests for a file stays below these.
constexpr uint64_t kLeastTicks = 3;
constexpr uint64_t kLeastBytes = 64 << 10;

uint64_t io_bytes_of(pid_t pid) {
  const std::string text = os::read_file_or_empty(fmt::format("/proc/{}/io", pid));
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

void ActivityWatch::sample() {
  std::map<pid_t, Work> works;
  std::map<pid_t, pid_t> rank_of;
  for (const ProcessState& process : descendants()) {
    if (!process.attached) continue;
    // `timeout` and shells make groups of their own.
    const pid_t rank = records_.contains(process.group) ? process.group : rank_of[process.parent];
    Work& work = works[rank_of[process.pid] = rank];
    work.cpu_ticks += process.cpu_ticks;
    work.io_bytes += io_bytes_of(process.pid);
    work.active = work.active || process.state == 'R' || process.state == 'D';
  }
  const auto now = os::Clock::now();
  const Work orphans = works[0];  // They may be any rank's.
  for (auto& [group, record] : records_) {
    const Work& own = works[group];
    const Work work{own.cpu_ticks + orphans.cpu_ticks, own.io_bytes + orphans.io_bytes, own.active || orphans.active};
    const Work last = std::exchange(record.last, work);
    if (work.cpu_ticks >= last.cpu_ticks + kLeastTicks || work.io_bytes >= last.io_bytes + kLeastBytes ||
        (work.active && last.active)) {
      record.idle_since = now;
    }
    const int seconds = std::min<int>((now - record.idle_since) / std::chrono::seconds(1), kLongestReportedSeconds);
    if (std::exchange(record.reported_seconds, seconds) != seconds) on_change_(record.rank, seconds);
  }
  timer_.start(kInterval, [this] { sample(); });
}

}  // namespace muster::agent
