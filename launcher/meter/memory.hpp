#pragma once

#include <optional>
#include <span>
#include <string>

#include "launcher/meter/allowance.hpp"
#include "launcher/meter/kernel_limit.hpp"
#include "launcher/meter/proc.hpp"
#include "launcher/wire/job.pb.h"

namespace muster::meter {

/// What the cheap counters say of a group of processes, in which a shared page is to count once.
class MemoryBounds {
 public:
  void add(const Process& process);
  uint64_t least_kb() const { return std::max(unshared_kb_ + most_shared_kb_, largest_kb_); }
  uint64_t most_kb() const { return sum_kb_; }

 private:
  uint64_t unshared_kb_ = 0;
  uint64_t most_shared_kb_ = 0;
  uint64_t largest_kb_ = 0;
  uint64_t sum_kb_ = 0;
};

/// A job's memory on this host: its peak, and whether the job must go. Page tables are walked only where the bounds
/// leave the answer open.
class MemoryGauge {
 public:
  explicit MemoryGauge(std::optional<wire::MemoryShare> share) : share_(std::move(share)), kernel_(share_) {}

  /// Returns the figures, in words, if the job is to be held.
  std::optional<std::string> take(std::span<const Process> processes, double core_share);

  /// The figures, in words, if the kernel has killed a process because the job outgrew its request.
  std::optional<std::string> ask_kernel();

  uint64_t peak_kb() const { return peak_kb_; }

 private:
  uint64_t walk(std::span<const Process> processes);
  std::string over_request(uint64_t used_kb) const;

  std::optional<wire::MemoryShare> share_;
  KernelLimit kernel_;
  uint64_t peak_kb_ = 0;
  /// By how much the upper bound was too high at the last walk.
  uint64_t counted_twice_kb_ = 0;
  Allowance allowance_;
  os::Clock::time_point next_urgent_walk_;
};

}  // namespace muster::meter
