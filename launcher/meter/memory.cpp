#include "launcher/meter/memory.hpp"

#include <algorithm>
#include <format>

#include "launcher/hardware/limits.hpp"

namespace muster::meter {
namespace {

constexpr uint64_t kNoiseKb = 4096;
constexpr int kPausePerUrgentWalk = 20;

std::string job_used(uint64_t kilobytes) {
  return std::format("the job used {} MB of memory", (kilobytes + 1023) >> 10);
}

}  // namespace

void MemoryBounds::add(const Process& process) {
  // Only fork makes anonymous pages shared.
  if (!process.forked) unshared_kb_ += process.anonymous_kb;
  most_shared_kb_ = std::max(most_shared_kb_, process.shared_kb);
  largest_kb_ = std::max(largest_kb_, process.anonymous_kb + process.shared_kb);
  sum_kb_ += process.anonymous_kb + process.shared_kb;
}

uint64_t MemoryGauge::walk(std::span<const Process> processes) {
  uint64_t total_kb = 0;
  const auto cost = allowance_.spend([&] {
    for (const Process& process : processes) total_kb += read_proportional_kb(process);
  });
  next_urgent_walk_ = os::Clock::now() + cost * kPausePerUrgentWalk;
  return total_kb;
}

std::optional<std::string> MemoryGauge::take(std::span<const Process> processes, double core_share) {
  MemoryBounds bounds;
  for (const Process& process : processes) bounds.add(process);
  peak_kb_ = std::max(peak_kb_, bounds.least_kb());

  uint64_t limit_kb = share_ ? share_->megabytes() << 10 : UINT64_MAX;
  hardware::Memory host;
  if (bounds.most_kb() > limit_kb && !share_->requested()) {
    host = hardware::read_memory();
    if (!host.is_short()) limit_kb = UINT64_MAX;
  }
  const auto now = os::Clock::now();
  const uint64_t likely_kb = bounds.most_kb() - std::min(counted_twice_kb_, bounds.most_kb() - bounds.least_kb());
  const bool urgent = likely_kb > limit_kb && now >= next_urgent_walk_;
  const bool in_doubt = bounds.most_kb() > std::min(limit_kb, peak_kb_ + peak_kb_ / 20 + kNoiseKb);
  if (!urgent && !(in_doubt && now >= allowance_.covered_at(core_share))) return std::nullopt;

  uint64_t used_kb = walk(processes);
  // Pages count more than once if their sharers end during a walk, so a second walk must agree.
  if (used_kb > limit_kb) used_kb = std::min(used_kb, walk(processes));
  counted_twice_kb_ = bounds.most_kb() - std::min(used_kb, bounds.most_kb());
  peak_kb_ = std::max(peak_kb_, used_kb);
  if (used_kb <= limit_kb) return std::nullopt;
  if (share_->requested()) return over_request(used_kb);
  return std::format("{}, over its CPUs' share of {} MB, and the host had only {} MB left", job_used(used_kb),
                     share_->megabytes(), host.available_mb);
}

std::optional<std::string> MemoryGauge::ask_kernel() {
  const std::optional<uint64_t> reached_kb = kernel_.reached_kb();
  if (!reached_kb) return std::nullopt;
  peak_kb_ = std::max(peak_kb_, *reached_kb);
  return over_request(*reached_kb);
}

std::string MemoryGauge::over_request(uint64_t used_kb) const {
  return std::format("{}, over the {} MB that it requested{}", job_used(used_kb), share_->megabytes(),
                     share_->slots() > 1 ? std::format(" for its {} slots there", share_->slots()) : "");
}

}  // namespace muster::meter
