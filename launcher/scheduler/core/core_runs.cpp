#include <algorithm>
#include <format>

#include "launcher/accounting/attributes.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/scheduler/core/core.hpp"
#include "launcher/scheduler/core/wording.hpp"
#include "rank_mapper/text.hpp"

namespace muster::scheduler {
namespace {

using classad::Ad;
using wire::Result;

constexpr int kDefaultRestarts = 3;
/// How long a leader may take to end its job.
constexpr Time kStopGrace = kMinute;
/// An attached leader can be suspended past its time limit. It gets this long to enforce the limit itself.
constexpr Time kLimitGrace = 2 * kSecond;

void add_to(Ad& ad, std::string_view name, int64_t more) { ad.set_integer(name, ad.integer(name).value_or(0) + more); }

void add_seconds(Ad& ad, std::string_view name, double more) { ad.set_real(name, ad.real(name).value_or(0) + more); }

void record_usage(Ad& ad, const Run& run, const Result& result, Time now) {
  add_seconds(ad, "RemoteWallClockTime", static_cast<double>(now - run.started) / kSecond);
  accounting::record_usage(result.usage(), ad);
  if (const classad::Expression* host = ad.find("RemoteHost")) ad.set("LastRemoteHost", *host);
  ad.erase("RemoteHost");
}

void record_exit(Ad& ad, const Result& result) {
  add_to(ad, "NumJobCompletions", 1);
  ad.set_integer("ExitCode", result.exit_code());
  ad.set_boolean("ExitBySignal", result.signal() != 0);
  ad.erase("ExitSignal");
  if (result.signal() != 0) ad.set_integer("ExitSignal", result.signal());
}

}  // namespace

Job* Core::job_of(const Run& run) {
  const auto found = jobs_.find(run.job);
  return found != jobs_.end() && found->second.run == run.id ? &found->second : nullptr;
}

std::vector<Run::Hold> Core::start(Job& job, std::vector<rank_mapper::Booking> slots, Time now) {
  Run run{++last_run_, job.id, job.cluster->account.uid, now, job.shape->limit};
  std::unordered_map<HostId, size_t> holds;
  std::string names;
  int64_t cpus = 0;
  for (rank_mapper::Booking& booking : slots) {
    const Host& host = hosts_[booking.host];
    if (booking.slot.memory_mb == 0) booking.slot.memory_mb = memory_share(host, booking.slot.cpus);
    const auto [entry, is_new] = holds.try_emplace(booking.host, run.holds.size());
    if (is_new) run.holds.push_back({booking.host});
    Resources& held = run.holds[entry->second].resources;
    held += booking.slot;
    held.memory_mb = std::clamp<int64_t>(host.free.memory_mb, 0, held.memory_mb);
    names.append(names.empty() ? "slot1@" : ",slot1@").append(host.name());
    cpus += booking.slot.cpus;
  }
  run.slots = std::move(slots);

  Ad ad = job.ad();
  add_to(ad, "NumJobStarts", 1);
  if (ad.find("JobStartDate") == nullptr) ad.set_integer("JobStartDate", now / kSecond);
  ad.set_integer("JobCurrentStartDate", now / kSecond);
  ad.set_string("RemoteHost", names.substr(0, names.find(',')));
  ad.set_string("AllRemoteHosts", names);
  ad.set_integer("MusterTotalCpus", cpus);
  if (run.limit != 0) ad.set_integer("AllowedExecuteDuration", run.limit / kSecond);
  set_status(job, ad, Status::kRunning, now);
  job.run = run.id;
  actions.launches.push_back(run.id);
  changes.runs.insert(run.id);

  Run& added = add_run(std::move(run), now);
  if (job.cluster->attached) set_alarm(added, end_of(now + kLimitGrace, added.limit));
  return added.holds;
}

Run& Core::add_run(Run run, Time now) {
  int64_t cpus = 0;
  for (const Run::Hold& hold : run.holds) {
    hosts_.book(hold.host, {run.id, hold.resources, end_of(run.started, run.limit)});
    cpus += hold.resources.cpus;
  }
  planner_.user(run.uid).add_running(cpus, 1, now);
  return runs_[run.id] = std::move(run);
}

wire::RunRecord Core::record_of(const Run& run) const {
  wire::RunRecord record;
  record.set_cluster(run.job.cluster);
  record.set_proc(run.job.proc);
  record.set_uid(run.uid);
  record.set_started_ms(run.started);
  record.set_limit_ms(run.limit);
  for (const Run::Hold& hold : run.holds) {
    wire::RunRecord::Hold& saved = *record.add_holds();
    saved.set_host(hosts_[hold.host].name());
    saved.set_cpus(hold.resources.cpus);
    saved.set_memory_mb(hold.resources.memory_mb);
    saved.set_gpus(hold.resources.gpus);
  }
  return record;
}

void Core::restore_run(RunId id, const wire::RunRecord& record, Time now) {
  Run run{id, {record.cluster(), record.proc()}, record.uid(), record.started_ms(), record.limit_ms()};
  for (const wire::RunRecord::Hold& hold : record.holds()) {
    run.holds.push_back({hosts_.find_or_add(hold.host()), {hold.cpus(), hold.memory_mb(), hold.gpus()}});
  }
  restored_runs_[run.job] = id;
  add_run(std::move(run), now);
}

void Core::leader_adopted(RunId id, Time now) {
  Run& run = runs_.at(id);
  const Job* job = job_of(run);
  if (job == nullptr) {
    // Its end was recorded, and it is on its way out.
    leader_ended(id, {}, now);
  } else if (job->status != Status::kRunning) {
    stop(*job, "the job was stopped", now);
  } else if (job->cluster->attached) {
    set_alarm(run, end_of(run.started + kLimitGrace, run.limit));
  }
}

void Core::stop(const Job& job, const std::string& reason, Time now) {
  if (job.run == 0) return;
  Run& run = runs_.at(job.run);
  if (run.leader_ended || std::exchange(run.stopping, true)) return;
  actions.stops.push_back({run.id, reason});
  set_alarm(run, now + kStopGrace);
}

void Core::evict(RunId id, const std::string& reason, Time now) {
  Job* job = job_of(runs_.at(id));
  if (job == nullptr || job->status != Status::kRunning) return;
  if (job->cluster->attached) {
    remove(job->id, reason, now);
    return;
  }
  Ad ad = job->ad();
  set_status(*job, ad, Status::kIdle, now);
  notify(Notice::Kind::kEvicted, *job, ad, reason);
  stop(*job, reason, now);
}

void Core::cancel_launch(RunId id, Time now) {
  Run& run = runs_.at(id);
  for (Run::Hold& hold : run.holds) {
    if (!hold.released) release_hold(run, hold, now);
  }
  if (Job* job = job_of(run); job != nullptr && job->status == Status::kRunning && !job->cluster->attached) {
    Ad ad = job->ad();
    add_to(ad, "NumJobStarts", -1);
    set_status(*job, ad, Status::kIdle, now);
  }
  evict(id, "it was stopped before it could start", now);
  Result result;
  result.set_outcome(Result::STOPPED);
  leader_ended(id, result, now);
}

void Core::set_alarm(Run& run, Time when) {
  alarms_.erase({std::exchange(run.alarm, when), run.id});
  if (when != kNever) alarms_.emplace(when, run.id);
}

void Core::ring(Run& run, Time now) {
  set_alarm(run, kNever);
  if (!run.leader_ended && run.stopping) return actions.stops.push_back({run.id, "", true});
  if (!run.leader_ended) {
    remove(run.job, std::format("it reached its time limit of {}", duration_text(run.limit)), now);
    return;
  }
  for (Run::Hold& hold : run.holds) {
    if (hold.released) continue;
    if (hosts_[hold.host].up) {
      actions.agents_to_end.emplace_back(run.id, hold.host);
      set_alarm(run, now + kAgentLease);
    } else {
      release_hold(run, hold, now);
    }
  }
  retire_if_done(run, now);
}

void Core::leader_ended(RunId id, const Result& result, Time now) {
  const auto found = runs_.find(id);
  if (found == runs_.end() || found->second.leader_ended) return;
  Run& run = found->second;
  restored_runs_.erase(run.job);
  run.leader_ended = true;
  ++clearing_up_;
  set_alarm(run, now + kAgentLease);
  // Such a leader may not have met all of its agents.
  if (result.outcome() == Result::LOST || result.outcome() == Result::STOPPED) {
    for (const Run::Hold& hold : run.holds) {
      if (!hold.released) actions.agents_to_end.emplace_back(id, hold.host);
    }
  }
  if (Job* job = job_of(run)) conclude(*job, run, result, now);
  retire_if_done(run, now);
}

void Core::conclude(Job& job, const Run& run, const Result& result, Time now) {
  Ad ad = job.ad();
  // After a restart the result may be read a second time.
  if (ad.find("RemoteHost") == nullptr) return;
  record_usage(ad, run, result, now);
  const bool interrupted = job.status != Status::kRunning;
  if (result.outcome() == Result::ENDED || (job.cluster->attached && !interrupted)) {
    record_exit(ad, result);
    ad.set_integer("CompletionDate", now / kSecond);
    if (!result.reason().empty()) ad.set_string("MusterEndReason", result.reason());
    const std::vector<std::string> notes(result.notes().begin(), result.notes().end());
    if (!notes.empty()) ad.set_string("MusterNotes", join(notes, "\n"));
    set_status(job, ad, Status::kCompleted, now);
    return finish(job, ad, result.exit_code());
  }
  if (job.status == Status::kRemoved) {
    notify(Notice::Kind::kRemoved, job, ad, ad.string("RemoveReason").value_or(""));
    return finish(job, ad, exit_code::kCouldNotRun);
  }
  if (result.outcome() == Result::RETRY || result.hold_code() == Result::JOB_POLICY) record_exit(ad, result);
  job.procs[0] = ad.own_text();
  changes.jobs.insert(job.id);
  if (interrupted) return;
  if (result.outcome() == Result::HOLD) {
    hold(job.id, result.reason(), result.hold_code(), now, result.hold_subcode());
  } else if (result.outcome() == Result::RETRY) {
    set_status(job, ad, Status::kIdle, now);
  } else {
    requeue_lost(job, ad, result.reason().empty() ? "its leader was stopped" : result.reason(), now);
  }
}

void Core::requeue_lost(Job& job, Ad& ad, const std::string& reason, Time now) {
  const int64_t usual = settings_.has_max_restarts() ? settings_.max_restarts() : kDefaultRestarts;
  const int64_t allowed = ad.integer("MusterMaxRestarts").value_or(usual);
  const int64_t lost = ad.integer("MusterLostRuns").value_or(0) + 1;
  ad.set_integer("MusterLostRuns", lost);
  ad.set_string("MusterLastLoss", reason);
  set_status(job, ad, Status::kIdle, now);
  notify(Notice::Kind::kEvicted, job, ad, reason);
  if (lost <= allowed) return;
  hold(job.id,
       std::format("{} (it may be restarted {}; `muster release {}` tries again)", reason, count_of(allowed, "time"),
                   job.id.text()),
       0, now);
}

void Core::agent_gone(RunId id, HostId host, Time now) {
  const auto found = runs_.find(id);
  if (found == runs_.end()) return;
  Run& run = found->second;
  const auto hold = std::ranges::find(run.holds, host, &Run::Hold::host);
  if (hold == run.holds.end() || hold->released) return;
  release_hold(run, *hold, now);
  retire_if_done(run, now);
}

void Core::release_hold(Run& run, Run::Hold& hold, Time now) {
  hold.released = true;
  hosts_.release(hold.host, run.id);
  planner_.user(run.uid).add_running(-hold.resources.cpus, 0, now);
  dismiss_if_idle(hold.host);
}

void Core::retire_if_done(Run& run, Time now) {
  if (!run.leader_ended || !std::ranges::all_of(run.holds, &Run::Hold::released)) return;
  Job* job = job_of(run);
  --clearing_up_;
  planner_.user(run.uid).add_running(0, -1, now);
  set_alarm(run, kNever);
  changes.runs.insert(run.id);
  runs_.erase(RunId(run.id));
  if (job == nullptr) return;
  job->run = 0;
  line_up(*job, now);
}

}  // namespace muster::scheduler
