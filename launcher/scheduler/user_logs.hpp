// The scheduler opens no user's file. Its events go to user logs through short-lived processes with the user's rights,
// one at a time for each user, so that they stay in order.
#pragma once

#include "launcher/scheduler/service.hpp"
#include "launcher/wire/link.hpp"

namespace muster::scheduler {

class UserLogs {
 public:
  using StartChild = std::function<os::Fd(const os::Account&)>;

  UserLogs(os::EventLoop& loop, StartChild start_child) : loop_(loop), start_child_(std::move(start_child)) {}

  void write(const std::vector<Notice>& notices);
  /// Calls back, perhaps at once, when the user's events so far have been written or have taken too long.
  void when_written(uid_t uid, os::Callback callback);
  /// The same for every user.
  void when_all_written(os::Callback callback);

 private:
  struct Batch {
    wire::FromBroker order;
    std::vector<os::Callback> waiters;
  };

  struct Writer {
    explicit Writer(os::EventLoop& loop) : deadline(loop) {}
    os::Account account;
    std::unique_ptr<wire::Link> link;
    os::Timer deadline;
    std::vector<os::Callback> waiters;
    Batch next;
  };

  void start(uid_t uid);
  void finish(uid_t uid);

  os::EventLoop& loop_;
  StartChild start_child_;
  std::map<uid_t, Writer> writers_;
};

}  // namespace muster::scheduler
