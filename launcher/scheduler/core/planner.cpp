#include "launcher/scheduler/core/planner.hpp"

#include <algorithm>
#include <cmath>
#include <queue>

namespace muster::scheduler {
namespace {

constexpr Time kUsageHalfLife = 60 * kMinute;
constexpr Time kPatience = 10 * kMinute;
constexpr int kClaimDepth = 4;
constexpr int kStartsPerPass = 64;

Turn turn_of(const Job& job) { return {-job.priority, job.id}; }

double usage_now(const User& user, Time now) {
  const double kept = std::exp2(-static_cast<double>(std::max<Time>(now - user.usage_at, 0)) / kUsageHalfLife);
  return user.usage * kept + static_cast<double>(user.cpus) * (1 - kept);
}

}  // namespace

double User::score(Time now) const {
  return (static_cast<double>(cpus) + usage_now(*this, now)) / (limits.share() > 0 ? limits.share() : 1);
}

void User::add_running(int64_t more_cpus, int64_t more_jobs, Time now) {
  usage = usage_now(*this, now);
  usage_at = now;
  cpus += more_cpus;
  running += more_jobs;
}

bool User::at_limit(int64_t more_cpus) const {
  return (limits.max_cpus() > 0 && cpus + more_cpus > limits.max_cpus()) ||
         (limits.max_running() > 0 && running >= limits.max_running());
}

void Planner::enqueue(Job& job, std::shared_ptr<Shape> shape) {
  User& owner = users_[shape->uid];
  const Turn turn = turn_of(job);
  if (shape->line.empty() || turn < shape->line.begin()->first) {
    if (!shape->line.empty()) owner.heads.erase(shape->line.begin()->first);
    owner.heads.emplace(turn, shape.get());
    // Its owner may put another job first.
    std::erase_if(front_, [&](const std::shared_ptr<Shape>& other) {
      return other->uid == shape->uid && other->line.begin()->first.negated_priority > turn.negated_priority;
    });
  }
  shape->line.emplace_hint(shape->line.end(), turn, &job);
  ++waiting_;
  clock_readers_ += shape->reading.clock ? 1 : 0;
  job.shape = std::move(shape);
}

void Planner::dequeue(Job& job) {
  const std::shared_ptr<Shape> shape = std::exchange(job.shape, nullptr);
  if (!shape) return;
  --waiting_;
  clock_readers_ -= shape->reading.clock ? 1 : 0;
  shape->line.erase(turn_of(job));
  std::map<Turn, Shape*>& heads = users_[shape->uid].heads;
  if (heads.erase(turn_of(job)) == 0) return;
  if (!shape->line.empty()) heads.emplace(shape->line.begin()->first, shape.get());
  shape->blocked_since = kNever;
  std::erase(front_, shape);
}

bool Planner::has_runnable_jobs(Time now) {
  return std::ranges::any_of(users_, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.heads, [&](const auto& head) {
      return head.second->reading.clock || head.second->standing(hosts_, now).runnable;
    });
  });
}

Resources Planner::room_on(HostId id, const Fit& fit, Time end, JobId self) const {
  const Host& host = hosts_[id];
  if (!host.in_service()) return {};
  const auto claim = claims_.find(id);
  return claim == claims_.end() || claim->second.job == self ? host.free : lendable(host, claim->second, fit, end);
}

rank_mapper::Reservation Planner::place(Shape& shape, Time now, JobId self) {
  const Time end = end_of(now, shape.limit);
  met_claim_ = false;
  const auto room = [&](HostId id, const Fit& fit) -> std::optional<Resources> {
    if (!hosts_[id].counts) return std::nullopt;
    const Resources free = room_on(id, fit, end, self);
    met_claim_ |= hosts_[id].in_service() && free != hosts_[id].free;
    return free;
  };
  return reserve(shape.open_candidates(hosts_, now, room), shape.placement(hosts_, now));
}

bool Planner::still_no_room(Shape& shape, Time now) {
  const std::optional<std::vector<HostId>> grown = hosts_.grown_since(shape.no_room_at);
  if (!grown) return false;
  for (const HostId id : *grown) {
    for (size_t kind = 0; kind < shape.kinds.size() && hosts_[id].known(); ++kind) {
      if (shape.kinds[kind].only_host.value_or(id) != id) continue;
      const Fit fit = shape.fit(kind, id, hosts_, now);
      if (fit.verdict == Fit::Verdict::kFits && hosts_[id].free.covers(fit.slot)) return false;
    }
  }
  shape.no_room_at = hosts_.growth();
  return true;
}

Planner::Attempt Planner::attempt(Shape& shape, Time now, const Start& start) {
  const User& owner = users_[shape.uid];
  // A job that could not start anyway must not stop its owner's line.
  const auto limited = [&](int64_t cpus) {
    const bool ever = owner.limits.max_cpus() == 0 || cpus <= owner.limits.max_cpus();
    return ever && shape.standing(hosts_, now).runnable ? Attempt::kAtLimit : Attempt::kBlocked;
  };
  shape.tried_in_pass = pass_;
  if (owner.at_limit(shape.least_cpus)) return limited(shape.least_cpus);
  if (!still_no_room(shape, now)) {
    rank_mapper::Reservation found = place(shape, now);
    if (!found.shortfall) {
      if (owner.at_limit(found.cpus())) return limited(found.cpus());
      const Time end = end_of(now, shape.limit);
      shape.tried_in_pass = 0;
      ++starts_;
      for (const Run::Hold& hold : start(*shape.line.begin()->second, std::move(found.slots))) {
        const auto claim = claims_.find(hold.host);
        if (claim != claims_.end() && !claim->second.outlasts(end)) claim->second.spare -= hold.resources;
      }
      return Attempt::kStarted;
    }
    shape.no_room_at = met_claim_ ? 0 : hosts_.growth();
  }
  block(shape, now);
  return Attempt::kBlocked;
}

void Planner::block(Shape& shape, Time now) {
  shape.blocked_since = std::min(shape.blocked_since, now);
  const bool overdue = now - shape.blocked_since >= kPatience;
  if (forecasts_ >= kClaimDepth && !overdue) return;
  // A job that waits for a host that is away holds nothing.
  if (!shape.standing(hosts_, now).runnable) return;
  const Job& job = *shape.line.begin()->second;
  const bool owner_in_front = std::ranges::any_of(front_, [&](const auto& other) { return other->uid == shape.uid; });
  if ((forecasts_ == 0 || overdue) && !owner_in_front) front_.push_back(job.shape);
  if (forecasts_++ >= kClaimDepth) return;
  if (const std::optional<Forecast> expected = forecast(shape, hosts_, claims_, now)) {
    stake_claims(job.id, *expected, hosts_, claims_);
  }
}

bool Planner::pass(Time now, const Start& start) {
  ++pass_;
  starts_ = forecasts_ = 0;
  claims_.clear();
  std::erase_if(front_, [&](const auto& shape) { return !shape->standing(hosts_, now).runnable; });
  for (const std::shared_ptr<Shape>& shape : std::vector(front_)) {
    if (hosts_.open().empty()) return true;
    if (attempt(*shape, now, start) != Attempt::kAtLimit) continue;
    std::erase(front_, shape);
    shape->tried_in_pass = 0;
  }
  return take_turns(now, start);
}

bool Planner::take_turns(Time now, const Start& start) {
  struct Place {
    double score;
    Turn turn;
    User* user;
    bool operator<(const Place& other) const {
      return std::tie(score, turn.job) > std::tie(other.score, other.turn.job);
    }
  };
  std::priority_queue<Place> places;
  for (auto& [uid, one] : users_) {
    if (!one.heads.empty()) places.push({one.score(now), one.heads.begin()->first, &one});
  }
  while (!places.empty() && !hosts_.open().empty()) {
    if (starts_ >= kStartsPerPass) return false;
    Place next = places.top();
    places.pop();
    Shape& shape = *next.user->heads.at(next.turn);
    const Attempt outcome = shape.tried_in_pass == pass_ ? Attempt::kBlocked : attempt(shape, now, start);
    // Were smaller jobs to pass one that is at its owner's limit, they could keep it there.
    if (outcome == Attempt::kAtLimit) continue;
    const auto following = next.user->heads.upper_bound(next.turn);
    if (following == next.user->heads.end()) continue;
    places.push({outcome == Attempt::kStarted ? next.user->score(now) : next.score, following->first, next.user});
  }
  return true;
}

void Planner::for_lines_ahead(const Job& job, Time now, const std::function<void(Shape&, const Turn&)>& visit) {
  const auto after = [](Turn turn) { return Turn{turn.negated_priority, {turn.job.cluster, turn.job.proc + 1}}; };
  const User& owner = users_[job.shape->uid];
  std::set<Shape*> seen;
  for (const std::shared_ptr<Shape>& shape : front_) {
    const auto& [turn, first] = *shape->line.begin();
    if (first == &job) return;
    visit(*shape, shape->uid == job.shape->uid ? std::max(after(turn), turn_of(job)) : after(turn));
    seen.insert(shape.get());
  }
  for (const auto& [uid, other] : users_) {
    // Another user's turns come between this one's, so only that user's next job is surely ahead.
    if (other.heads.empty() || &other == &owner || other.score(now) >= owner.score(now)) continue;
    const auto& [turn, shape] = *other.heads.begin();
    if (!seen.contains(shape)) visit(*shape, after(turn));
  }
  for (const auto& [turn, shape] : owner.heads) {
    if (turn >= turn_of(job)) break;
    if (!seen.contains(shape)) visit(*shape, turn_of(job));
  }
}

}  // namespace muster::scheduler
