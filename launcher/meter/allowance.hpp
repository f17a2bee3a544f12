#pragma once

#include <ctime>

#include "launcher/os/event_loop.hpp"

namespace muster::meter {

/// Keeps some recurring work to a share of one core, by saying when the CPU time that it took is paid for.
class Allowance {
 public:
  /// Does the work, and returns its CPU time.
  std::chrono::nanoseconds spend(const os::Callback& work) {
    const std::chrono::nanoseconds before = thread_time();
    work();
    const std::chrono::nanoseconds cost = thread_time() - before;
    spent_ += cost;
    return cost;
  }

  os::Clock::time_point covered_at(double core_share) const {
    return since_ + std::chrono::duration_cast<os::Clock::duration>((spent_ - kAdvance) / core_share);
  }

 private:
  /// Lets a young job be looked at a few times, however small its share.
  static constexpr std::chrono::milliseconds kAdvance{3};

  static std::chrono::nanoseconds thread_time() {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  os::Clock::time_point since_ = os::Clock::now();
  std::chrono::nanoseconds spent_{};
};

}  // namespace muster::meter
