#include "launcher/scheduler/core/explain.hpp"

#include <format>

#include "launcher/scheduler/core/wording.hpp"
#include "rank_mapper/text.hpp"

namespace muster::scheduler {
namespace {

constexpr int kMostAheadShown = 5;
/// Hosts times jobs that a forecast may go through.
constexpr size_t kForecastBudget = 200'000;
constexpr size_t kMostValueGroups = 8;

struct Diagnosis {
  std::string brief;
  std::string full;
  /// The kind of slot that is short.
  int kind = 0;
};

std::optional<JobId> claimant(Core& core, Shape& shape, JobId self, Time now) {
  const HostTable& hosts = core.hosts();
  const auto unclaimed = shape.open_candidates(hosts, now, [&](HostId id, const Fit&) -> std::optional<Resources> {
    if (!hosts[id].counts) return std::nullopt;
    return hosts[id].in_service() ? hosts[id].free : Resources();
  });
  for (const rank_mapper::Booking& booking : reserve(unclaimed, shape.placement(hosts, now)).slots) {
    const auto claim = core.planner().claims().find(booking.host);
    if (claim != core.planner().claims().end() && claim->second.job != self) return claim->second.job;
  }
  return std::nullopt;
}

std::optional<Diagnosis> diagnose_limit(const User& user, int64_t cpus) {
  if (!user.at_limit(cpus)) return std::nullopt;
  if (user.limits.max_running() > 0 && user.running >= user.limits.max_running()) {
    return Diagnosis{"user's job limit", std::format("{} has {} running, and the pool's limit is {}", user.name,
                                                     count_of(user.running, "job"), user.limits.max_running())};
  }
  return Diagnosis{"user's CPU limit",
                   std::format("{} has {} in use, it needs {} more, and the pool's limit is {}", user.name,
                               count_of(user.cpus, "CPU"), cpus, user.limits.max_cpus())};
}

Diagnosis diagnose(Core& core, const Job& job, Time now) {
  if (job.run != 0) return {"last attempt is ending", "its last attempt has yet to be cleared from every host"};
  if (!job.shape) return {"being submitted", "its submitter has not finished queueing it"};
  Shape& shape = *job.shape;
  const HostTable& hosts = core.hosts();
  if (!shape.standing(hosts, now).runnable) {
    if (const auto never = shape.best_case(hosts, now).impossible) {
      return {"too big, or no host suits it", shortfall_text(shape, *never, hosts, "in all"), never->kind};
    }
    return {"hosts are down or drained", "it needs hosts that are down or drained, and holds nothing meanwhile"};
  }
  const User& user = core.planner().user(shape.uid);
  if (std::optional<Diagnosis> limited = diagnose_limit(user, shape.least_cpus)) return *limited;

  const JobId first = shape.line.begin()->second->id;
  const rank_mapper::Reservation found = core.planner().place(shape, now, first);
  const std::optional<rank_mapper::Shortfall>& shortfall = found.shortfall;
  if (!shortfall) {
    if (std::optional<Diagnosis> limited = diagnose_limit(user, found.cpus())) return *limited;
    for (const auto& [turn, other] : user.heads) {
      if (other == &shape) break;
      if (!user.at_limit(other->least_cpus) || !other->standing(hosts, now).runnable) continue;
      return {"behind job " + turn.job.text(), std::format("job {} goes first, and waits because {}", turn.job.text(),
                                                           diagnose_limit(user, other->least_cpus)->full)};
    }
    return {"about to start", "there is room for it, and the scheduler is working through the queue"};
  }
  if (const std::optional<JobId> other = claimant(core, shape, first, now)) {
    return {"CPUs kept for job " + other->text(),
            std::format("the free CPUs are kept for job {}, which is ahead and which it could delay", other->text()),
            shortfall->kind};
  }
  return {"needs " + demand_text(shape, shortfall->kind), shortfall_text(shape, *shortfall, hosts, "free"),
          shortfall->kind};
}

Mismatch verdict_on(Core& core, const Job& job, size_t kind, HostId id, Time now) {
  const Host& host = core.hosts()[id];
  Shape& shape = *job.shape;
  if (!host.known()) return {"never joined the pool", ""};
  if (const std::optional<HostId> only = shape.kinds[kind].only_host) {
    const auto own = std::ranges::find(shape.kinds, std::optional(id), &Shape::Kind::only_host);
    if (own == shape.kinds.end()) return {"not named by the job", ""};
    kind = own - shape.kinds.begin();
  }
  const Fit fit = shape.fit(kind, id, core.hosts(), now);
  if (fit.verdict != Fit::Verdict::kFits) return mismatch_of(shape.kinds[kind].ad, host, fit, now);
  if (!host.up) return {"down", ""};
  if (host.record.drained()) return {"drained", host.record.drain_reason()};
  if (!host.free.covers(fit.slot)) {
    std::string free = count_of(std::max<int64_t>(host.free.cpus, 0), "CPU");
    if (fit.slot.memory_mb > 0) free += std::format(", {} MB", host.free.memory_mb);
    if (fit.slot.gpus > 0) free += ", " + count_of(host.free.gpus, "GPU");
    return {"busy", std::format("{} free, and a slot takes {}", free, resources_text(fit.slot))};
  }
  const Resources room = core.planner().room_on(id, fit, end_of(now, shape.limit), job.id);
  if (!room.covers(fit.slot)) return {"kept for job " + core.planner().claims().at(id).job.text(), ""};
  return {"ready", "room for " + count_of(slots_in(room, fit.slot), "slot")};
}

void account_for_hosts(Core& core, const Job& job, size_t kind, Time now, wire::Explanation& explanation) {
  std::map<std::string, wire::Explanation::HostGroup*> groups;
  std::map<std::string, size_t> variants;
  for (const HostId id : core.hosts().by_name()) {
    if (core.hosts()[id].retired) continue;
    const Mismatch verdict = verdict_on(core, job, kind, id, now);
    std::string text = verdict.values.empty() ? verdict.rule : verdict.rule + ": " + verdict.values;
    if (!groups.contains(text) && ++variants[verdict.rule] > kMostValueGroups) text = verdict.rule + ", likewise";
    wire::Explanation::HostGroup*& group = groups[text];
    if (group == nullptr) (group = explanation.add_host_groups())->set_verdict(text);
    group->add_hosts(core.hosts()[id].name());
  }
}

/// One user's jobs as they end, against that user's limits.
class LimitForecast {
 public:
  LimitForecast(Core& core, uid_t uid) {
    user_.limits = core.planner().user(uid).limits;
    for (const auto& [id, run] : core.runs()) {
      if (run.uid != uid) continue;
      int64_t cpus = 0;
      for (const Run::Hold& hold : run.holds) cpus += hold.released ? 0 : hold.resources.cpus;
      add(cpus, end_of(run.started, run.limit));
    }
  }

  void add(int64_t cpus, Time end) {
    ends_.emplace(end, cpus);
    user_.cpus += cpus;
    ++user_.running;
  }

  /// When, from `now` on, the limits let a job of so many CPUs start.
  Time room_for(int64_t cpus, Time now) {
    for (; user_.at_limit(cpus); ends_.erase(ends_.begin())) {
      if (ends_.empty()) return kNever;
      now = std::max(now, ends_.begin()->first);
      user_.cpus -= ends_.begin()->second;
      --user_.running;
    }
    return now;
  }

 private:
  User user_;
  std::multimap<Time, int64_t> ends_;
};

/// Plays the queue forward to its last job, with every job running to its time limit.
Time expected_start(Core& core, const std::vector<Shape*>& queue, Time now) {
  HostTable hosts = core.hosts();
  const uid_t owner = queue.back()->uid;
  LimitForecast limits(core, owner);
  RunId run = UINT64_MAX;
  for (Shape* shape : queue) {
    if (shape->uid == owner) now = limits.room_for(shape->least_cpus, now);
    if (now == kNever) return kNever;
    const std::optional<Forecast> expected = forecast(*shape, hosts, {}, now);
    if (!expected || expected->start == kNever) return kNever;
    now = expected->start;
    if (shape->uid == owner) limits.add(shape->least_cpus, end_of(now, shape->limit));
    for (const rank_mapper::Booking& booking : expected->slots) {
      const std::vector<Lease>& leases = hosts[booking.host].leases;
      while (!leases.empty() && leases[0].end <= now) hosts.release(booking.host, leases[0].run);
      hosts.book(booking.host, {run--, booking.slot, end_of(now, shape->limit)});
    }
  }
  return now;
}

void look_ahead(Core& core, const Job& job, Time now, wire::Explanation& explanation) {
  const size_t budget = kForecastBudget / (core.hosts().size() + 100);
  std::vector<Shape*> queue;
  core.planner().for_lines_ahead(job, now, [&](Shape& shape, const Turn& until) {
    if (!shape.standing(core.hosts(), now).runnable) return;
    for (auto next = shape.line.begin(); next != shape.line.end() && next->first < until; ++next) {
      explanation.set_jobs_ahead(explanation.jobs_ahead() + 1);
      if (queue.size() < budget) queue.push_back(&shape);
      if (explanation.ahead_size() == kMostAheadShown) continue;
      explanation.add_ahead(std::format("{} of {} ({})", next->second->id.text(), next->second->cluster->owner,
                                        count_of(shape.least_cpus, "CPU")));
    }
  });
  if (queue.size() >= budget) return;
  queue.push_back(job.shape.get());
  const Time start = expected_start(core, queue, now);
  if (start != kNever) explanation.set_expected_start(start / kSecond);
}

}  // namespace

std::string short_reason(Core& core, const Job& job, Time now) { return diagnose(core, job, now).brief; }
std::string waiting_reason(Core& core, const Job& job, Time now) { return diagnose(core, job, now).full; }

wire::Explanation explain_idle(Core& core, const Job& job, Time now) {
  const Diagnosis diagnosis = diagnose(core, job, now);
  wire::Explanation explanation;
  explanation.set_summary(diagnosis.full);
  if (!job.shape) return explanation;
  account_for_hosts(core, job, diagnosis.kind, now, explanation);
  if (job.shape->standing(core.hosts(), now).runnable) look_ahead(core, job, now, explanation);
  for (const std::string& change : remedies(core, job, now)) explanation.add_changes(change);
  return explanation;
}

}  // namespace muster::scheduler
