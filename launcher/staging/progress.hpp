#pragma once

#include <functional>
#include <map>
#include <string>

#include "launcher/os/event_loop.hpp"
#include "launcher/wire/transfer.pb.h"

namespace muster::staging {

/// Counts the bytes of one direction, and words a bar for them if they take long enough to be waited for.
class Progress {
 public:
  /// Gets a line, or nothing once the last is to be wiped. It may be unset.
  using OnLine = std::function<void(const std::string&)>;

  Progress(std::string verb, OnLine on_line) : verb_(std::move(verb)), on_line_(std::move(on_line)) {}

  /// `sender` is any number that tells its run of parcels from the others.
  void count(size_t sender, const wire::Parcel& parcel, size_t copies = 1);
  void end();
  uint64_t bytes() const { return done_; }

 private:
  std::string verb_;
  OnLine on_line_;
  std::map<size_t, uint64_t> totals_;
  uint64_t done_ = 0;
  os::Clock::time_point started_;
  os::Clock::time_point last_line_;
};

}  // namespace muster::staging
