#include "launcher/scheduler/core/core.hpp"

#include <algorithm>
#include <format>

namespace muster::scheduler {
namespace {

constexpr int kPolicyJobsPerSecond = 2000;

}  // namespace

const Job* Core::find(JobId id) const {
  const auto found = jobs_.find(id);
  return found != jobs_.end() ? &found->second : nullptr;
}

User& Core::user_of(const Cluster& cluster) {
  User& user = planner_.user(cluster.account.uid);
  if (user.name.empty()) {
    user.name = cluster.owner;
    apply_limits(user);
  }
  return user;
}

void Core::apply_limits(User& user) const {
  user.limits = settings_.everyone();
  for (const wire::UserLimits& own : settings_.users()) {
    if (own.name() == user.name) user.limits = own;
  }
}

void Core::configure(const wire::PoolSettings& settings, Time now) {
  const bool same = settings.SerializeAsString() == settings_.SerializeAsString();
  settings_ = settings;
  hosts_.configure(settings, now);
  for (const HostId host : hosts_.by_name()) dismiss_if_idle(host);
  if (same) return;
  for (auto& [uid, user] : planner_.users()) apply_limits(user);
  shapes_.clear();
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    Job& job = next++->second;
    planner_.dequeue(job);
    line_up(job, now);
  }
}

void Core::restore_host(const std::string& name, const wire::HostRecord& record, Time now) {
  if (const std::optional<HostId> host = hosts_.find(name)) hosts_.restore(*host, record, now);
}

void Core::host_joined(HostId host, const wire::Join& join, Time now) {
  hosts_.join(host, join.facts(), now);
  changes.hosts.insert(host);
  std::set<RunId> present(join.runs().begin(), join.runs().end());
  for (const Lease& lease : std::vector(hosts_[host].leases)) {
    if (present.contains(lease.run)) {
      if (!runs_.at(lease.run).leader_ended) present.erase(lease.run);
      continue;
    }
    if (lease.run > join.horizon() && std::ranges::find(join.arrived(), lease.run) == join.arrived().end()) {
      evict(lease.run, "its start did not reach " + hosts_[host].name(), now);
    }
    agent_gone(lease.run, host, now);
  }
  for (const RunId stray : present) actions.agents_to_end.emplace_back(stray, host);
}

void Core::host_lost(HostId host, Time now) {
  hosts_.lose(host, now);
  changes.hosts.insert(host);
}

void Core::drain(HostId host, const std::optional<std::string>& reason, Time now) {
  hosts_.drain(host, reason, now);
  changes.hosts.insert(host);
}

void Core::forget(HostId host, Time now) {
  hosts_.retire(host, now);
  changes.hosts.insert(host);
  dismiss_if_idle(host);
}

void Core::dismiss_if_idle(HostId host) {
  if (hosts_[host].retired && hosts_[host].up && hosts_[host].leases.empty()) actions.dismissals.push_back(host);
}

void Core::advance(Time now) {
  hosts_.advance(now, planner_.reads_clock());
  while (!alarms_.empty() && alarms_.begin()->first <= now) ring(runs_.at(alarms_.begin()->second), now);
  if (!with_policy_.empty() && now >= next_policy_check_) apply_policies(now);
}

bool Core::schedule(Time now) {
  return planner_.pass(
      now, [&](Job& job, std::vector<rank_mapper::Booking> slots) { return start(job, std::move(slots), now); });
}

Time Core::next_alarm(Time now) const {
  Time next = alarms_.empty() ? kNever : alarms_.begin()->first;
  if (!with_policy_.empty()) next = std::min(next, next_policy_check_);
  if (!planner_.has_waiting_jobs()) return next;
  if (planner_.reads_clock() || hosts_.reads_clock()) next = std::min(next, now + kMinute);
  return std::min(next, hosts_.next_expiry());
}

void Core::apply_policies(Time now) {
  next_policy_check_ = now + kSecond;
  for (int checked = 0; checked < kPolicyJobsPerSecond; ++checked) {
    const auto next = with_policy_.lower_bound(next_policy_job_);
    if (next == with_policy_.end()) {
      next_policy_job_ = {};
      return;
    }
    next_policy_job_ = {next->cluster, next->proc + 1};
    apply_policy(jobs_.at(*next), now);
  }
}

void Core::apply_policy(Job& job, Time now) {
  if (job.cluster->arriving) return;
  classad::Ad ad = job.ad();
  // The ad has the attempts that have ended, and policies count the present one too.
  const Time present = job.status == Status::kRunning ? now - runs_.at(job.run).started : 0;
  ad.set_real("RemoteWallClockTime",
              ad.real("RemoteWallClockTime").value_or(0) + static_cast<double>(present) / kSecond);
  const auto fires = [&](std::string_view name) { return ad.value(name, nullptr, now / kSecond).is_true(); };
  const auto because = [&](std::string_view command, std::string_view name) {
    return std::format("{} = {} became true", command, ad.find(name)->text());
  };
  if (job.status != Status::kHeld && fires("PeriodicHold")) {
    hold(job.id, ad.string("PeriodicHoldReason").value_or(because("periodic_hold", "PeriodicHold")),
         wire::Result::JOB_POLICY, now, ad.integer("PeriodicHoldSubCode").value_or(0));
  } else if (fires("PeriodicRemove")) {
    remove(job.id, because("periodic_remove", "PeriodicRemove"), now);
  } else if (job.status == Status::kHeld && ad.integer("HoldReasonCode") != 1 && fires("PeriodicRelease")) {
    // As in HTCondor, a hold that a person asked for is for a person to lift.
    release(job.id, because("periodic_release", "PeriodicRelease"), now);
  }
}

}  // namespace muster::scheduler
