#include "launcher/staging/progress.hpp"

#include <algorithm>
#include <format>

#include "launcher/staging/sender.hpp"

namespace muster::staging {

void Progress::count(size_t sender, const wire::Parcel& parcel, size_t copies) {
  constexpr std::chrono::milliseconds kPause{200};
  constexpr uint64_t kBarWidth = 20;
  const os::Clock::time_point now = os::Clock::now();
  if (totals_.empty()) started_ = last_line_ = now;
  totals_[sender] = parcel.total_bytes() * copies;
  done_ += payload_of(parcel) * copies;
  if (!on_line_ || now - last_line_ < kPause) return;
  last_line_ = now;
  uint64_t total = 0;
  for (const auto& [each, bytes] : totals_) total += bytes;
  total = std::max({total, done_, uint64_t{1}});
  const auto megabytes = [](uint64_t bytes) { return static_cast<double>(bytes) / 1e6; };
  on_line_(std::format("{} [{:<{}}] {:3}%  {:.0f}/{:.0f} MB  {:.0f} MB/s", verb_,
                       std::string(done_ * kBarWidth / total, '#'), kBarWidth, done_ * 100 / total, megabytes(done_),
                       megabytes(total), megabytes(done_) / std::chrono::duration<double>(now - started_).count()));
}

void Progress::end() {
  if (std::exchange(last_line_, started_) != started_) on_line_("");
  on_line_ = nullptr;
}

}  // namespace muster::staging
