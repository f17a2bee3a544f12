#include <algorithm>
#include <array>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/scheduler/core/core.hpp"
#include "launcher/scheduler/core/wording.hpp"
#include "rank_mapper/text.hpp"

namespace muster::scheduler {
namespace {

using classad::Ad;

constexpr int64_t kDefaultMostQueued = 1'000'000;
constexpr size_t kMostGangProcs = 1000;
constexpr std::array<std::string_view, 18> kProtected = {"Owner",           "ClusterId",         "ProcId",
                                                         "QDate",           "JobStatus",         "EnteredCurrentStatus",
                                                         "NumJobStarts",    "NumJobCompletions", "MusterLostRuns",
                                                         "MusterAttached",  "MusterHosts",       "MusterNotes",
                                                         "MusterEndReason", "CompletionDate",    "ExitCode",
                                                         "RemoteHost",      "AllRemoteHosts",    "JobUniverse"};

void stamp_cluster(Ad& ad, const Cluster& cluster, Time now) {
  const bool held = ad.integer("JobStatus") == static_cast<int>(Status::kHeld);
  ad.set_string("Owner", cluster.owner);
  ad.set_integer("ClusterId", cluster.id);
  ad.set_integer("JobStatus", static_cast<int>(held ? Status::kHeld : Status::kIdle));
  ad.set_integer("QDate", now / kSecond);
  ad.set_integer("EnteredCurrentStatus", now / kSecond);
  ad.set_integer("NumJobStarts", 0);
  ad.set_integer("NumJobCompletions", 0);
}

/// Whatever a submitter says, a proc has its cluster's owner, its own number, and is idle or held.
void stamp_proc(Ad& ad, int64_t proc) {
  for (const char* name : {"Owner", "ClusterId", "QDate", "JobUniverse"}) ad.erase(name);
  ad.set_integer("ProcId", proc);
  const bool held = ad.integer("JobStatus") == static_cast<int>(Status::kHeld);
  if (ad.find("JobStatus") != ad.parent()->find("JobStatus")) {
    ad.set_integer("JobStatus", static_cast<int>(held ? Status::kHeld : Status::kIdle));
  }
  if (held && ad.find("HoldReason") == nullptr) {
    ad.set_string("HoldReason", "submitted on hold");
    ad.set_integer("HoldReasonCode", kSubmittedOnHold);
  }
}

int64_t priority_of(const Ad& ad) {
  return std::clamp<int64_t>(ad.integer("JobPrio").value_or(0), INT32_MIN, INT32_MAX);
}

}  // namespace

bool is_protected(std::string_view attribute) {
  return std::ranges::any_of(kProtected, [&](std::string_view name) { return equal_ignoring_case(name, attribute); });
}

std::shared_ptr<Shape> Core::admit(const std::vector<Ad>& procs, const Cluster& cluster, Time now,
                                   std::set<std::shared_ptr<Shape>>& admitted, std::vector<std::string>& notes) {
  std::shared_ptr<Shape> shape = shapes_.shape_of(procs, cluster.account.uid, hosts_, settings_);
  if (!admitted.insert(shape).second) return shape;
  const int64_t asked_s = asked_run_seconds(procs[0]);
  if (const int64_t most_s = settings_.max_run_time_s(); most_s > 0 && asked_s > most_s) {
    throw InputError(std::format("the job asks to run for {}, and the pool allows {}; ask for less",
                                 duration_text(asked_s * kSecond), duration_text(most_s * kSecond)));
  }
  if (const int64_t most = user_of(cluster).limits.max_cpus(); most > 0) {
    if (const int64_t needed = shape->least_booked_cpus(hosts_, now); needed > most) {
      throw InputError(std::format("the job needs {}{}, and the pool lets {} use {} at once; ask for fewer",
                                   count_of(needed, "CPU"), needed > shape->least_cpus ? " in whole slots" : "",
                                   cluster.owner, most));
    }
  }
  const rank_mapper::PlacementPlan plan = shape->best_case(hosts_, now);
  if (plan.impossible && !shape->reading.clock && !hosts_.reads_clock()) {
    throw InputError("the job can never run here: " + impossibility_text(*shape, *plan.impossible, hosts_, now));
  }
  const Shape::Standing* standing = shape->slots > 1 ? &shape->standing(hosts_, now) : nullptr;
  if (standing != nullptr && !standing->plan.impossible && standing->plan.hosts < shape->slots &&
      shape->wish != rank_mapper::Placement::kPack) {
    notes.push_back(std::format("the pool has too few hosts for {} on one each, so they are spread over {}",
                                count_of(shape->slots, "slot"), count_of(standing->plan.hosts, "host")));
  }
  return shape;
}

std::vector<std::string> Core::submit(Cluster submitted, Ad ad, std::vector<std::string> procs, Time now) {
  stamp_cluster(ad, submitted, now);
  const bool gang = is_parallel(ad);
  if (procs.empty()) throw InputError("there is no job to queue");
  if (gang && procs.size() > kMostGangProcs) {
    throw InputError(std::format("a parallel job has {} procs, and the limit is {}; use machine_count for equal nodes",
                                 procs.size(), kMostGangProcs));
  }
  const User& user = user_of(submitted);
  const int64_t most = user.limits.max_queued() > 0 ? user.limits.max_queued() : kDefaultMostQueued;
  if (const int64_t total = user.queued + (gang ? 1 : std::ssize(procs)); total > most) {
    throw InputError(std::format("{} would have {} in the queue, and the pool allows {}; let some finish first",
                                 user.name, count_of(total, "job"), most));
  }
  submitted.text = ad.own_text();
  submitted.ad = std::make_shared<const Ad>(std::move(ad));
  submitted.arriving = true;
  const auto cluster = std::make_shared<Cluster>(std::move(submitted));

  std::vector<std::string> notes;
  std::set<std::shared_ptr<Shape>> admitted;
  try {
    for (size_t proc = 0; proc < procs.size();) {
      const JobId id{cluster->id, static_cast<int64_t>(proc)};
      std::vector<Ad> ads;
      std::vector<std::string> texts;
      do {
        stamp_proc(ads.emplace_back(Ad::parse(procs[proc], cluster->ad)), static_cast<int64_t>(proc));
        texts.push_back(ads.back().own_text());
        texts.back().shrink_to_fit();
      } while (++proc < procs.size() && gang);
      std::shared_ptr<Shape> shape = admit(ads, *cluster, now, admitted, notes);
      add_job(id, cluster, std::move(texts), ads[0]).admitted_shape = std::move(shape);
      changes.jobs.insert(changes.jobs.end(), id);
    }
  } catch (const InputError&) {
    withdraw(cluster->id);
    throw;
  }
  changes.clusters.push_back(cluster);
  return notes;
}

void Core::begin(int64_t cluster, Time now) {
  for (auto next = jobs_.lower_bound({cluster, 0}); next != jobs_.end() && next->first.cluster == cluster;) {
    Job& job = next++->second;
    job.cluster->arriving = false;
    line_up(job, now);
  }
}

void Core::withdraw(int64_t cluster) {
  for (auto next = jobs_.lower_bound({cluster, 0}); next != jobs_.end() && next->first.cluster == cluster;) {
    changes.jobs.erase(next->first);
    erase_job(next++->second);
  }
  std::erase_if(changes.clusters, [&](const auto& one) { return one->id == cluster; });
  std::erase_if(changes.finished, [&](const Finished& one) { return one.id.cluster == cluster; });
}

void Core::restore_job(JobId id, std::shared_ptr<Cluster> cluster, std::vector<std::string> procs, Time now) {
  const Ad ad = Ad::parse(procs.at(0), cluster->ad);
  Job& job = add_job(id, std::move(cluster), std::move(procs), ad);
  if (const auto run = restored_runs_.extract(id)) {
    job.run = run.mapped();
  } else if (job.cluster->attached) {
    remove(id, "the scheduler stopped while it waited", now);
  } else {
    line_up(job, now);
  }
}

Job& Core::add_job(JobId id, std::shared_ptr<Cluster> cluster, std::vector<std::string> procs, const Ad& ad) {
  const auto status = static_cast<Status>(ad.integer("JobStatus").value_or(1));
  ++user_of(*cluster).queued;
  cluster->active += status != Status::kHeld ? 1 : 0;
  Job& job =
      jobs_.emplace_hint(jobs_.end(), id, Job{id, std::move(cluster), std::move(procs), status, priority_of(ad)})
          ->second;
  note_policy(job, ad);
  return job;
}

void Core::note_policy(const Job& job, const Ad& ad) {
  for (const char* name : {"PeriodicHold", "PeriodicRelease", "PeriodicRemove"}) {
    const classad::Expression* policy = ad.find(name);
    if (policy != nullptr && (policy->literal() == nullptr || policy->literal()->is_true()))
      with_policy_.insert(job.id);
  }
}

void Core::erase_job(Job& job) {
  planner_.dequeue(job);
  --user_of(*job.cluster).queued;
  job.cluster->active -= job.status != Status::kHeld ? 1 : 0;
  with_policy_.erase(job.id);
  jobs_.erase(JobId(job.id));
}

void Core::line_up(Job& job, Time now) {
  std::shared_ptr<Shape> shape = std::exchange(job.admitted_shape, nullptr);
  if (job.status != Status::kIdle || job.run != 0 || job.shape || job.cluster->arriving) return;
  try {
    planner_.enqueue(job, shape ? shape : shapes_.shape_of(job.ads(), job.cluster->account.uid, hosts_, settings_));
  } catch (const InputError& error) {
    job.cluster->attached ? remove(job.id, error.what(), now) : hold(job.id, error.what(), 0, now);
  }
}

void Core::set_status(Job& job, Ad& ad, Status status, Time now) {
  planner_.dequeue(job);
  job.cluster->active += (job.status == Status::kHeld ? 1 : 0) - (status == Status::kHeld ? 1 : 0);
  ad.set_integer("LastJobStatus", static_cast<int>(job.status));
  ad.set_integer("JobStatus", static_cast<int>(status));
  ad.set_integer("EnteredCurrentStatus", now / kSecond);
  job.status = status;
  job.procs[0] = ad.own_text();
  changes.jobs.insert(job.id);
}

void Core::notify(Notice::Kind kind, const Job& job, const Ad& ad, const std::string& reason) {
  actions.notices.push_back({kind, job.cluster, ad, reason});
}

void Core::finish(Job& job, Ad& ad, int exit_code) {
  changes.finished.push_back({job.id, ad.own_text(), exit_code, ad.find("MusterNotes") != nullptr});
  changes.jobs.insert(job.id);
  actions.settled.insert(job.id.cluster);
  erase_job(job);
}

bool Core::remove(JobId id, const std::string& reason, Time now) {
  Job& job = jobs_.at(id);
  if (job.status == Status::kRemoved) return false;
  Ad ad = job.ad();
  ad.set_string("RemoveReason", reason);
  set_status(job, ad, Status::kRemoved, now);
  if (job.run != 0 && !runs_.at(job.run).leader_ended) {
    stop(job, "the job was removed: " + reason, now);
  } else {
    notify(Notice::Kind::kRemoved, job, ad, reason);
    finish(job, ad, exit_code::kCouldNotRun);
  }
  return true;
}

bool Core::hold(JobId id, const std::string& reason, int code, Time now, int64_t subcode) {
  Job& job = jobs_.at(id);
  if (job.status == Status::kHeld || job.status == Status::kRemoved || job.cluster->attached) return false;
  Ad ad = job.ad();
  ad.set_string("HoldReason", reason);
  ad.set_integer("HoldReasonCode", code);
  ad.set_integer("HoldReasonSubCode", subcode);
  ad.set_integer("NumHolds", ad.integer("NumHolds").value_or(0) + 1);
  set_status(job, ad, Status::kHeld, now);
  stop(job, "the job was held: " + reason, now);
  notify(Notice::Kind::kHeld, job, ad, reason);
  actions.settled.insert(id.cluster);
  return true;
}

bool Core::release(JobId id, const std::string& reason, Time now) {
  Job& job = jobs_.at(id);
  if (job.status != Status::kHeld) return false;
  Ad ad = job.ad();
  ad.set_string("LastHoldReason", ad.string("HoldReason").value_or(""));
  ad.set_string("ReleaseReason", reason);
  // Set, and not erased, since the cluster's ad may have them.
  ad.set("HoldReason", {});
  ad.set("HoldReasonCode", {});
  ad.set("HoldReasonSubCode", {});
  ad.erase("MusterLostRuns");
  set_status(job, ad, Status::kIdle, now);
  notify(Notice::Kind::kReleased, job, ad, reason);
  line_up(job, now);
  return true;
}

bool Core::edit(JobId id, const Ad& attributes, Time now) {
  Job& job = jobs_.at(id);
  if ((job.status != Status::kIdle && job.status != Status::kHeld) || job.cluster->attached) return false;
  std::vector<Ad> ads = job.ads();
  if (!is_parallel(ads[0]) && attributes.integer("MinHosts").value_or(1) != 1) {
    throw InputError("machine_count has no effect without universe = parallel; submit the job again with both");
  }
  attributes.for_each([&](std::string_view name, const classad::Expression& value) {
    if (is_protected(name)) throw InputError(std::format("{} is the scheduler's to set, and cannot be edited", name));
    for (Ad& ad : ads) ad.set(name, value);
  });
  std::vector<std::string> notes;
  std::set<std::shared_ptr<Shape>> admitted;
  job.admitted_shape = admit(ads, *job.cluster, now, admitted, notes);
  planner_.dequeue(job);
  for (size_t proc = 0; proc < ads.size(); ++proc) job.procs[proc] = ads[proc].own_text();
  job.priority = priority_of(ads[0]);
  note_policy(job, ads[0]);
  changes.jobs.insert(id);
  line_up(job, now);
  return true;
}

}  // namespace muster::scheduler
