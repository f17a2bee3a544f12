#include "launcher/scheduler/job_requests.hpp"

#include <algorithm>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/scheduler/core/explain.hpp"
#include "launcher/scheduler/core/wording.hpp"
#include "launcher/scheduler/listing.hpp"
#include "rank_mapper/text.hpp"

namespace muster::scheduler {
namespace {

using classad::Ad;

constexpr int kHeldByUser = 1;

const Job* first_selected(const Core& core, const wire::Selection& selection, std::optional<Status> status = {}) {
  const Job* first = nullptr;
  for_each_selected(core, selection, {}, [&](const Job& job) {
    if (status.value_or(job.status) == job.status) first = &job;
    return first == nullptr;
  });
  return first;
}

PastJob last_in_history(Service& service, const wire::Selection& selection) {
  std::vector<PastJob> jobs = service.store.history(selection, INT64_MAX, 1);
  if (jobs.empty() || selection.cluster() == 0) {
    throw InputError(
        std::format("there is no job {}; `muster queue` and `muster history` list them", selection_text(selection)));
  }
  return std::move(jobs[0]);
}

std::string state_name(const Ad& job) {
  switch (static_cast<Status>(job.integer("JobStatus").value_or(0))) {
    case Status::kIdle:
      return "idle";
    case Status::kRunning:
      return "running";
    case Status::kHeld:
      return "held";
    case Status::kRemoved:
      return "removed";
    default:
      return "completed";
  }
}

/// Of a job that is not idle.
std::string account_of(const Ad& job) {
  const std::string state = state_name(job);
  if (state == "held") return job.string("HoldReason").value_or("");
  if (state == "removed") return job.string("RemoveReason").value_or("");
  if (state == "completed") {
    return job.string("MusterEndReason")
        .value_or(std::format("it exited with code {}", job.integer("ExitCode").value_or(0)));
  }
  const Time running = current_time() - job.integer("JobCurrentStartDate").value_or(0) * kSecond;
  return std::format("it has run for {} on {}", duration_text(running), job.string("AllRemoteHosts").value_or(""));
}

bool apply(Core& core, JobId id, const wire::JobAction& action, const Ad& attributes, const std::string& reason) {
  switch (action.verb()) {
    case wire::JobAction::REMOVE:
      return core.remove(id, reason, current_time());
    case wire::JobAction::HOLD:
      return core.hold(id, reason, kHeldByUser, current_time());
    case wire::JobAction::RELEASE:
      return core.release(id, reason, current_time());
    default:
      return core.edit(id, attributes, current_time());
  }
}

[[noreturn]] void refuse_action(Service& service, const Caller& caller, const wire::JobAction& action,
                                const wire::Selection& selection) {
  const std::string name = selection_text(selection);
  const Job* job = first_selected(service.core, selection);
  if (job == nullptr) {
    const PastJob past = last_in_history(service, selection);
    throw Failure(std::format("job {} has left the queue; it was {}", name, state_name(past.ad)), exit_code::kFailed);
  }
  if (!caller.is_admin() && job->cluster->account.uid != caller.peer.account.uid) {
    throw Failure(std::format("job {} belongs to {}", name, job->cluster->owner), exit_code::kFailed);
  }
  std::string why = std::format("job {} is {}", name, state_name(job->ad()));
  if (job->cluster->attached && action.verb() != wire::JobAction::REMOVE) {
    why = std::format("job {} is a `muster run`, which can only be removed", name);
  } else if (action.verb() == wire::JobAction::EDIT) {
    why += "; hold it first";
  } else {
    why += action.verb() == wire::JobAction::RELEASE ? ", and not held" : " already";
  }
  throw Failure(why, exit_code::kFailed);
}

void add_notes(const PastJob& job, wire::Reply& reply) {
  const std::string notes = job.ad.string("MusterNotes").value_or("");
  for (const std::string_view note : words(notes, "\n"))
    reply.add_notes(std::format("job {}: {}", job.id.text(), note));
  if (job.exit_code == 0) return;
  reply.set_exit_code(job.exit_code);
  const bool removed = state_name(job.ad) == "removed";
  reply.add_notes(std::format("job {} {}: {}", job.id.text(), removed ? "was removed" : "failed", account_of(job.ad)));
}

}  // namespace

wire::Reply act_on_jobs(Service& service, const Caller& caller, const wire::JobAction& action) {
  const Ad attributes = Ad::parse(action.attributes());
  std::string reason = "by " + os::user_name(caller.peer.account.uid);
  if (!action.reason().empty()) reason = std::format("{} ({})", action.reason(), reason);
  wire::Reply reply;
  service.wake();
  for (const wire::Selection& selection : action.selections()) {
    try {
      const classad::Expression constraint = constraint_of(selection);
      const int64_t before = reply.count();
      for_each_selected(service.core, selection, {}, [&](const Job& job) {
        if (!caller.is_admin() && job.cluster->account.uid != caller.peer.account.uid) return true;
        if (!selection.constraint().empty() && !job.ad().evaluate(constraint).is_true()) return true;
        if (apply(service.core, job.id, action, attributes, reason)) reply.set_count(reply.count() + 1);
        return true;
      });
      if (reply.count() == before && selection.constraint().empty()) refuse_action(service, caller, action, selection);
    } catch (const std::exception& error) {
      reply.add_notes(error.what());
      reply.set_exit_code(exit_code_of(error));
    }
  }
  return reply;
}

wire::Reply act_on_hosts(Service& service, const wire::HostAction& action) {
  Core& core = service.core;
  std::vector<HostId> hosts;
  for (const std::string& name : action.hosts()) {
    const std::optional<HostId> host = core.hosts().find_by_alias(name);
    if (!host) throw InputError(std::format("the pool has no host called {}; `muster status` lists them", name));
    hosts.push_back(*host);
  }
  wire::Reply reply;
  for (const HostId host : hosts) {
    if (action.verb() == wire::HostAction::FORGET) {
      core.forget(host, current_time());
    } else {
      core.drain(host, action.verb() == wire::HostAction::DRAIN ? std::optional(action.reason()) : std::nullopt,
                 current_time());
    }
    reply.set_count(reply.count() + std::ssize(core.hosts()[host].leases));
  }
  return reply;
}

wire::Reply explain(Service& service, const Caller& caller, const wire::Selection& selection) {
  const Job* job = first_selected(service.core, selection, Status::kIdle);
  if (job == nullptr) job = first_selected(service.core, selection);
  PastJob subject =
      job != nullptr ? PastJob{job->id, 0, job->cluster->account.uid, job->ad()} : last_in_history(service, selection);
  censor(subject.ad, subject.uid, caller);
  wire::Reply reply;
  wire::Explanation& explanation = *reply.mutable_explanation();
  if (job != nullptr && job->status == Status::kIdle) {
    explanation = explain_idle(service.core, *job, current_time());
  } else {
    explanation.set_summary(account_of(subject.ad));
  }
  explanation.set_job(subject.id.text());
  explanation.set_state(state_name(subject.ad));
  return reply;
}

bool any_active(const Core& core, const wire::Selection& selection) {
  const Job* job = first_selected(core, selection);
  return job != nullptr && (selection.has_proc() ? job->status != Status::kHeld : job->cluster->active > 0);
}

wire::Reply outcome(Service& service, const Caller& caller, const wire::Selection& selection) {
  const Job* held = first_selected(service.core, selection);
  if (held == nullptr) last_in_history(service, selection);
  wire::Reply reply;
  std::vector<PastJob> jobs = service.store.remarkable(selection);
  // The failure, which comes first, is said last.
  std::stable_partition(jobs.begin(), jobs.end(), [](const PastJob& job) { return job.exit_code == 0; });
  for (PastJob& job : jobs) {
    censor(job.ad, job.uid, caller);
    add_notes(job, reply);
  }
  if (const int64_t others = selection.has_proc() ? 0 : service.store.failures(selection.cluster()) - 1; others > 0) {
    reply.add_notes(std::format("{} failed or went unfinished; `muster history {}` lists them",
                                count_of(others, "more job"), selection.cluster()));
  }
  if (held != nullptr) {
    reply.add_notes(std::format("job {} is held: {}", held->id.text(), account_of(held->ad())));
    if (reply.exit_code() == 0 || held->id < jobs.back().id) reply.set_exit_code(exit_code::kCouldNotRun);
  }
  return reply;
}

}  // namespace muster::scheduler
