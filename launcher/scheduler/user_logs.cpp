#include "launcher/scheduler/user_logs.hpp"

#include "launcher/submit/user_log.hpp"

namespace muster::scheduler {
namespace {

namespace user_log = submit::user_log;

constexpr std::chrono::seconds kPatience{5};

std::string event_text(const Notice& notice) {
  const user_log::Stamp stamp{notice.cluster->id, static_cast<int>(notice.job.integer("ProcId").value_or(0)),
                              current_time() / kSecond};
  switch (notice.kind) {
    case Notice::Kind::kEvicted:
      return user_log::evicted(stamp, {}) + user_log::note(stamp, "the attempt was lost: " + notice.reason);
    case Notice::Kind::kHeld:
      return user_log::held(stamp, notice.reason, static_cast<int>(notice.job.integer("HoldReasonCode").value_or(0)),
                            static_cast<int>(notice.job.integer("HoldReasonSubCode").value_or(0)));
    case Notice::Kind::kReleased:
      return user_log::released(stamp, notice.reason);
    default:
      return user_log::aborted(stamp, notice.reason);
  }
}

}  // namespace

void UserLogs::write(const std::vector<Notice>& notices) {
  for (const Notice& notice : notices) {
    const std::optional<std::string> path = notice.job.string("UserLog");
    if (!path) continue;
    Writer& writer = writers_.try_emplace(notice.cluster->account.uid, loop_).first->second;
    writer.account = notice.cluster->account;
    auto& entries = *writer.next.order.mutable_log()->mutable_entries();
    if (entries.empty() || entries.rbegin()->path() != *path) entries.Add()->set_path(*path);
    entries.rbegin()->mutable_text()->append(event_text(notice));
  }
  for (auto& [uid, writer] : writers_) {
    if (!writer.link) start(uid);
  }
}

void UserLogs::start(uid_t uid) {
  Writer& writer = writers_.at(uid);
  Batch batch = std::exchange(writer.next, {});
  writer.waiters = std::move(batch.waiters);
  writer.link = std::make_unique<wire::Link>(loop_, start_child_(writer.account));
  writer.link->send(batch.order);
  writer.link->receive<wire::ToBroker>([](wire::ToBroker&) {}, [this, uid](const std::string&) { finish(uid); });
  writer.deadline.start(kPatience, [this, uid] { finish(uid); });
}

void UserLogs::finish(uid_t uid) {
  Writer& writer = writers_.at(uid);
  const std::vector<os::Callback> waiters = std::move(writer.waiters);
  if (writer.next.order.has_log()) {
    start(uid);
  } else {
    writers_.erase(uid);
  }
  for (const os::Callback& waiter : waiters) waiter();
}

void UserLogs::when_written(uid_t uid, os::Callback callback) {
  const auto found = writers_.find(uid);
  if (found == writers_.end()) return callback();
  Writer& writer = found->second;
  (writer.next.order.has_log() ? writer.next.waiters : writer.waiters).push_back(std::move(callback));
}

void UserLogs::when_all_written(os::Callback callback) {
  if (writers_.empty()) return callback();
  when_written(writers_.begin()->first, [this, callback = std::move(callback)] { when_all_written(callback); });
}

}  // namespace muster::scheduler
