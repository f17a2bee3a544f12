// A scheduler without I/O: events and the time go in; changes to save and actions to take come out.
//
// A job runs only after its start has been saved, and is in line again only when every host of its last run has
// reported its agent gone or has outlived the agents' lease. So it never runs twice at once.
#pragma once

#include <span>

#include "launcher/scheduler/core/planner.hpp"
#include "launcher/wire/liveness.hpp"

namespace muster::scheduler {

/// An agent that is cut off from its leader has ended its job by then.
constexpr Time kAgentLease = (wire::kSilenceLimit.count() + 5) * kSecond;

/// For a job's user log.
struct Notice {
  enum class Kind { kEvicted, kHeld, kReleased, kRemoved };
  Kind kind;
  std::shared_ptr<const Cluster> cluster;
  classad::Ad job;
  std::string reason;
};

struct Actions {
  struct Stop {
    RunId run;
    std::string reason;
    /// The leader was asked before, and has not ended.
    bool force = false;
  };

  std::vector<RunId> launches;
  std::vector<Stop> stops;
  std::vector<std::pair<RunId, HostId>> agents_to_end;
  /// Node daemons that are no longer wanted.
  std::vector<HostId> dismissals;
  std::vector<Notice> notices;
  /// Clusters in which a job has left the queue or been held.
  std::set<int64_t> settled;
};

struct Finished {
  JobId id;
  std::string ad;
  /// As `muster wait` exits.
  int exit_code = 0;
  bool has_notes = false;
};

/// All of it must be saved at once. A job or run that is named here and no longer exists is to be deleted.
struct Changes {
  std::vector<std::shared_ptr<const Cluster>> clusters;
  std::set<JobId> jobs;
  std::vector<Finished> finished;
  std::set<RunId> runs;
  std::set<HostId> hosts;
};

class Core {
 public:
  Actions actions;
  Changes changes;

  const HostTable& hosts() const { return hosts_; }
  const wire::PoolSettings& settings() const { return settings_; }
  const std::map<JobId, Job>& jobs() const { return jobs_; }
  const std::map<RunId, Run>& runs() const { return runs_; }
  const Job* find(JobId id) const;
  Planner& planner() { return planner_; }
  const Planner& planner() const { return planner_; }
  RunId last_run() const { return last_run_; }
  /// Some run has ended and has yet to give its CPUs back.
  bool is_clearing_up() const { return clearing_up_ > 0; }
  bool has_policies() const { return !with_policy_.empty(); }

  // Settings, hosts and time: core.cpp.

  void configure(const wire::PoolSettings& settings, Time now);
  void restore_host(const std::string& name, const wire::HostRecord& record, Time now);
  void host_joined(HostId host, const wire::Join& join, Time now);
  void host_lost(HostId host, Time now);
  /// No reason: resume.
  void drain(HostId host, const std::optional<std::string>& reason, Time now);
  void forget(HostId host, Time now);

  /// Does what is due by `now`. Call it after events, and at `next_alarm`.
  void advance(Time now);
  /// Starts jobs. Returns false if it should be called again soon.
  bool schedule(Time now);
  Time next_alarm(Time now) const;

  // The queue: core_jobs.cpp. What is refused throws an InputError and changes nothing.

  /// Queues a cluster, whose jobs wait for `begin`. `cluster.ad` is made from `ad`. Returns notes for the submitter.
  std::vector<std::string> submit(Cluster cluster, classad::Ad ad, std::vector<std::string> procs, Time now);
  void begin(int64_t cluster, Time now);
  /// Takes back a submission that could not be saved.
  void withdraw(int64_t cluster);
  void restore_job(JobId id, std::shared_ptr<Cluster> cluster, std::vector<std::string> procs, Time now);

  // Each returns false if the job's state leaves nothing to do.
  bool remove(JobId id, const std::string& reason, Time now);
  bool hold(JobId id, const std::string& reason, int code, Time now, int64_t subcode = 0);
  bool release(JobId id, const std::string& reason, Time now);
  bool edit(JobId id, const classad::Ad& attributes, Time now);

  // Runs: core_runs.cpp.

  /// Runs come back before their jobs. Each is then owed a `leader_ended` or a `leader_adopted`.
  void restore_run(RunId id, const wire::RunRecord& record, Time now);
  void restore_last_run(RunId id) { last_run_ = id; }
  wire::RunRecord record_of(const Run& run) const;
  void leader_adopted(RunId id, Time now);
  void leader_ended(RunId id, const wire::Result& result, Time now);
  void agent_gone(RunId id, HostId host, Time now);
  /// Stops a run through no fault of its job, which goes back in line.
  void evict(RunId id, const std::string& reason, Time now);
  /// Takes back a start of which no leader or agent has been told.
  void cancel_launch(RunId id, Time now);

 private:
  User& user_of(const Cluster& cluster);
  void apply_limits(User& user) const;
  void dismiss_if_idle(HostId host);
  void apply_policies(Time now);
  void apply_policy(Job& job, Time now);

  std::shared_ptr<Shape> admit(const std::vector<classad::Ad>& procs, const Cluster& cluster, Time now,
                               std::set<std::shared_ptr<Shape>>& admitted, std::vector<std::string>& notes);
  Job& add_job(JobId id, std::shared_ptr<Cluster> cluster, std::vector<std::string> procs, const classad::Ad& ad);
  void note_policy(const Job& job, const classad::Ad& ad);
  void erase_job(Job& job);
  void line_up(Job& job, Time now);
  void set_status(Job& job, classad::Ad& ad, Status status, Time now);
  void notify(Notice::Kind kind, const Job& job, const classad::Ad& ad, const std::string& reason);
  void finish(Job& job, classad::Ad& ad, int exit_code);

  std::vector<Run::Hold> start(Job& job, std::vector<rank_mapper::Booking> slots, Time now);
  Run& add_run(Run run, Time now);
  Job* job_of(const Run& run);
  void stop(const Job& job, const std::string& reason, Time now);
  void set_alarm(Run& run, Time when);
  void ring(Run& run, Time now);
  void conclude(Job& job, const Run& run, const wire::Result& result, Time now);
  void requeue_lost(Job& job, classad::Ad& ad, const std::string& reason, Time now);
  void release_hold(Run& run, Run::Hold& hold, Time now);
  void retire_if_done(Run& run, Time now);

  wire::PoolSettings settings_;
  HostTable hosts_;
  Planner planner_{hosts_};
  ShapeBook shapes_;
  std::map<JobId, Job> jobs_;
  std::map<RunId, Run> runs_;
  std::map<JobId, RunId> restored_runs_;
  RunId last_run_ = 0;
  int64_t clearing_up_ = 0;
  std::set<std::pair<Time, RunId>> alarms_;
  /// Jobs with periodic expressions, which are gone through a slice at a time.
  std::set<JobId> with_policy_;
  JobId next_policy_job_;
  Time next_policy_check_ = 0;
};

/// Whether only the scheduler may set this attribute of a job.
bool is_protected(std::string_view attribute);

}  // namespace muster::scheduler
