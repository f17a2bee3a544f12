// Who goes next, and where.
//
// Users take turns by fair share, and a user's jobs by priority and then age. The first few that do not fit claim
// hosts (backfill.hpp). The very first also keeps its place at the front until it starts, whatever becomes of its
// owner's share, and so does any that has been passed over for long.
#pragma once

#include "launcher/scheduler/core/backfill.hpp"

namespace muster::scheduler {

struct User {
  std::string name;
  wire::UserLimits limits;
  int64_t cpus = 0;
  int64_t running = 0;
  int64_t queued = 0;
  /// CPUs in use, averaged over the last hours.
  double usage = 0;
  Time usage_at = 0;
  /// The first job of each of its lines.
  std::map<Turn, Shape*> heads;

  /// The lowest goes first.
  double score(Time now) const;
  void add_running(int64_t more_cpus, int64_t more_jobs, Time now);
  /// Whether a limit keeps it from starting a job of so many CPUs.
  bool at_limit(int64_t more_cpus) const;
};

class Planner {
 public:
  /// It must book the slots and take the job out of line. It returns what it booked.
  using Start = std::function<std::vector<Run::Hold>(Job&, std::vector<rank_mapper::Booking>)>;

  explicit Planner(const HostTable& hosts) : hosts_(hosts) {}

  User& user(uid_t uid) { return users_[uid]; }
  std::map<uid_t, User>& users() { return users_; }
  const std::map<uid_t, User>& users() const { return users_; }

  void enqueue(Job& job, std::shared_ptr<Shape> shape);
  void dequeue(Job& job);
  bool has_waiting_jobs() const { return waiting_ > 0; }
  /// Whether any waiting job could start on the hosts in service, once they are idle.
  bool has_runnable_jobs(Time now);
  bool reads_clock() const { return clock_readers_ > 0; }

  /// Starts what can start. Returns false if it broke off to let other work in, and should be called again.
  bool pass(Time now, const Start& start);

  /// What a pass would give the shape now, under the claims of jobs other than `self`.
  rank_mapper::Reservation place(Shape& shape, Time now, JobId self = {});
  /// What the same call finds on one host.
  Resources room_on(HostId id, const Fit& fit, Time end, JobId self) const;
  const Claims& claims() const { return claims_; }

  /// Calls `visit` with the lines that have a turn before `job`, and the turn at which each stops being ahead.
  void for_lines_ahead(const Job& job, Time now, const std::function<void(Shape&, const Turn& until)>& visit);

 private:
  enum class Attempt { kStarted, kBlocked, kAtLimit };

  Attempt attempt(Shape& shape, Time now, const Start& start);
  bool still_no_room(Shape& shape, Time now);
  void block(Shape& shape, Time now);
  bool take_turns(Time now, const Start& start);

  const HostTable& hosts_;
  std::map<uid_t, User> users_;
  int64_t waiting_ = 0;
  int64_t clock_readers_ = 0;
  /// Shapes whose first jobs go before all others, in order.
  std::vector<std::shared_ptr<Shape>> front_;
  Claims claims_;

  // Of the present pass.
  uint64_t pass_ = 0;
  int starts_ = 0;
  int forecasts_ = 0;
  bool met_claim_ = false;
};

}  // namespace muster::scheduler
