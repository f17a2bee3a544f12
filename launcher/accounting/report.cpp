#include "launcher/accounting/report.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "launcher/accounting/advice.hpp"
#include "rank_mapper/text.hpp"

namespace muster::accounting {
namespace {

constexpr int kBarWidth = 20;
constexpr int kMostRanksDrawn = 16;

/// It ends in ">" where use went past what there was.
std::string bar(double used, double total) {
  const auto filled = static_cast<size_t>(std::lround(std::min(used / std::max(total, 1.0), 1.0) * kBarWidth));
  return "[" + std::string(filled, '#') + std::string(kBarWidth - filled, '.') + (used > total * 1.05 ? ">" : "]");
}

void draw_ranks(wire::Usage job, std::vector<std::string>& lines) {
  keep_ranks(job, kMostRanksDrawn);
  size_t name_width = 0;
  size_t host_width = 0;
  for (const wire::Usage& rank : job.ranks()) {
    name_width = std::max(name_width, rank_name(rank).size());
    host_width = std::max(host_width, rank.host().size());
  }
  for (const wire::Usage& rank : job.ranks()) {
    // Over the job's time, so that a rank which ended early shows as idle.
    const double used = cpu_seconds(rank) / std::max(seconds(job.wall_us()), 1e-6);
    lines.push_back(std::format("{:{}} {} {:.1f} of {} on {:{}}  {:.2f} s CPU, {:.2f} s waiting, {} MB, {}",
                                rank_name(rank), std::max<size_t>(name_width, 7), bar(used, rank.cpus()), used,
                                rank.cpus(), rank.host(), host_width, cpu_seconds(rank), seconds(rank.wait_us()),
                                megabytes(rank.peak_memory_kb()), count_of(rank.peak_threads(), "thread")));
  }
  if (static_cast<int>(job.rank_count()) > job.ranks_size()) {
    lines.push_back(
        std::format("these are {} of {} ranks, from the idlest to the busiest", job.ranks_size(), job.rank_count()));
  }
}

}  // namespace

std::vector<std::string> draw_report(const wire::Usage& job, const Request& request) {
  const auto cpus = static_cast<double>(request.cpus);
  const int64_t slot_mb = megabytes(job.slot_memory_kb());
  std::vector<std::string> lines = {
      std::format("time    {:.2f} s wall, {:.2f} s user, {:.2f} s system, {:.2f} s waiting for a core",
                  seconds(job.wall_us()), seconds(job.user_cpu_us()), seconds(job.system_cpu_us()),
                  seconds(job.wait_us())),
      std::format("CPUs    {} {:.1f} of {}", bar(cpus_used(job), cpus), cpus_used(job), request.cpus),
      std::format("threads {} {} busy at the peak", bar(job.peak_threads(), cpus), job.peak_threads()),
      job.slot_limit_mb() == 0
          ? std::format("memory  {} MB at the peak", megabytes(job.peak_memory_kb()))
          : std::format("memory  {} {} of {} MB{}",
                        bar(static_cast<double>(slot_mb), static_cast<double>(job.slot_limit_mb())), slot_mb,
                        job.slot_limit_mb(), request.slots > 1 ? " in the fullest slot" : "")};
  if (job.rank_count() > 1) draw_ranks(job, lines);
  for (const std::string& advice : advise(job, request)) lines.push_back("advice: " + advice);
  return lines;
}

}  // namespace muster::accounting
