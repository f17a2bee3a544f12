#pragma once

#include <deque>
#include <utility>

#include "launcher/os/event_loop.hpp"

namespace muster::ssh {

/// Lets a limited number in at once, in the order that they came.
class Turnstile {
 public:
  explicit Turnstile(size_t places) : free_places_(places) {}

  void enter(os::Callback admitted) {
    if (free_places_ == 0) return waiting_.push_back(std::move(admitted));
    --free_places_;
    admitted();
  }

  void leave() {
    ++free_places_;
    if (waiting_.empty()) return;
    os::Callback next = std::move(waiting_.front());
    waiting_.pop_front();
    enter(std::move(next));
  }

 private:
  size_t free_places_;
  std::deque<os::Callback> waiting_;
};

}  // namespace muster::ssh
