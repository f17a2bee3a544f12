#include "launcher/scheduler/scheduler.hpp"

#include <malloc.h>
#include <sys/stat.h>

#include <csignal>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/pool/daemon/log.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "rank_mapper/text.hpp"

namespace muster::scheduler {
namespace {

using std::chrono::seconds;

constexpr seconds kEmbeddedIdleTime{5};
/// For leaders, and then for node daemons, to end at shutdown.
constexpr seconds kShutdownPatience{12};
/// For `pool up` to call after it has started the scheduler.
constexpr seconds kStarterPatience{10};
/// There is no event for a deletion on another host of a shared file system.
constexpr seconds kFolderCheckPause{2};
constexpr size_t kJobsWorthTrimming = 1000;

/// Zero if there is no such file, and nothing if that cannot be told.
std::optional<ino_t> inode_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) return status.st_ino;
  return errno == ENOENT ? std::optional<ino_t>(0) : std::nullopt;
}

}  // namespace

Scheduler::Scheduler(const std::string& folder, Mode mode, const wire::PoolSettings& settings)
    : service_(folder, mode),
      nodes_(service_,
             [this](RunId run, HostId host, const std::string& what) { leaders_.report_agent(run, host, what); }),
      leaders_(service_, nodes_),
      broker_(service_),
      control_(service_, leaders_.logs(),
               {[this](const wire::PoolSettings& changed) { return configure(changed); }, [this] { shut_down(); }}),
      turn_(service_.loop),
      alarm_(service_.loop),
      save_later_(service_.loop),
      idle_(service_.loop),
      deadline_(service_.loop),
      folder_check_(service_.loop),
      queue_inode_(inode_of(pool::queue_file(folder)).value_or(0)) {
  service_.wake = [this] {
    if (!turn_.running()) turn_.start({}, [this] { turn(); });
  };
  service_.show_progress = [this](const JobId& job, const std::string& line) { control_.show_progress(job, line); };
  // Before the limit on open files is raised, which leaders have no need of.
  if (mode != Mode::kInspecting) leaders_.server();
  os::allow_open_files(size_t{1} << 20);
  service_.core.configure(settings, current_time());
  service_.store.load(service_.core, current_time());
  if (mode == Mode::kStarting && settings.embedded()) refuse_parked_jobs();
  leaders_.adopt_all();
  service_.wake();
  if (mode == Mode::kInspecting) return;
  nodes_.apply_settings();
  broker_.listen();
  control_.listen();
  watch_folder();
  if (mode == Mode::kForeground) return;
  if (mode == Mode::kStarting) service_.assembling_since = current_time();
  deadline_.start(kStarterPatience, [this] {
    if (service_.mode == Mode::kClosing) return shut_down();
    service_.assembling_since = 0;
    service_.wake();
  });
}

Scheduler::~Scheduler() {
  // The sockets there may be another pool's by now.
  if (folder_is_gone()) return;
  for (const auto socket : {pool::control_socket, pool::broker_socket, pool::nodes_socket}) {
    ::unlink(socket(service_.folder).c_str());
  }
}

void Scheduler::refuse_parked_jobs() const {
  const std::string mark = pool::parked_file(service_.folder);
  if (const int64_t jobs = std::ssize(service_.core.jobs()); jobs > 0 && ::access(mark.c_str(), F_OK) == 0) {
    throw Failure(
        std::format("the pool is down, with {} queued for its hosts; `muster pool up` starts it again, and "
                    "`muster rm -all` empties the queue",
                    count_of(jobs, "job")));
  }
  ::unlink(mark.c_str());
}

bool Scheduler::folder_is_gone() const {
  return inode_of(pool::queue_file(service_.folder)).value_or(queue_inode_) != queue_inode_;
}

void Scheduler::watch_folder() {
  folder_check_.start(kFolderCheckPause, [this] { folder_is_gone() ? shut_down() : watch_folder(); });
}

void Scheduler::run() {
  const os::Signals stop(service_.loop, {SIGTERM, SIGINT}, [this](int) { service_.loop.stop(); });
  service_.loop.run();
  // A submission that has not been answered is left out, as it would be by a crash.
  if (service_.save_waiters.empty()) save();
}

void Scheduler::turn() {
  Core& core = service_.core;
  const bool assembling = service_.is_assembling();
  if (!assembling) {
    for (const os::Callback& waiter : std::exchange(service_.assembly_waiters, {})) waiter();
  }
  const Time now = current_time();
  core.advance(now);
  const bool paused =
      assembling || save_failed_ || service_.mode == Mode::kClosing || service_.mode == Mode::kInspecting;
  const bool passed = paused || core.schedule(now);
  if (!passed) service_.wake();
  for (const RunId run : std::exchange(core.actions.launches, {})) {
    leaders_.prepare(run, broker_.hand_over(core.runs().at(run).job));
  }
  Time alarm = passed && !assembling ? broker_.review(now) : kNever;
  if (assembling && now < service_.assembling_since + kRestartPause) alarm = service_.assembling_since + kRestartPause;

  act(std::exchange(core.actions, {}));
  const Changes& changes = core.changes;
  // The end of a run that has been accounted for can wait for company, and so can a host that comes or goes.
  const bool urgent =
      !changes.jobs.empty() || !changes.clusters.empty() || (!changes.hosts.empty() && !service_.save_waiters.empty());
  const std::string failure = urgent ? save() : "";
  if ((!failure.empty() || !changes.runs.empty() || !changes.hosts.empty()) && !save_later_.running()) {
    save_later_.start(seconds(1), [this] {
      save();
      service_.wake();
    });
  }
  for (const Service::OnSaved& waiter : std::exchange(service_.save_waiters, {})) waiter(failure);
  if (failure.empty()) control_.settled(std::exchange(settled_, {}));
  set_alarm(std::min(alarm, core.next_alarm(now)), now);
  give_back_memory();
  continue_shutdown();
  end_if_unused();
}

std::string Scheduler::save() {
  try {
    service_.store.save(service_.core);
  } catch (const Failure& failure) {
    if (!std::exchange(save_failed_, true))
      pool::log_warning(std::string(failure.what()) + "; no job starts meanwhile");
    return failure.what();
  }
  if (std::exchange(save_failed_, false)) service_.wake();
  leaders_.saved(std::exchange(service_.core.changes, {}).runs);
  return {};
}

void Scheduler::act(const Actions& actions) {
  leaders_.logs().write(actions.notices);
  for (const Actions::Stop& stop : actions.stops) leaders_.stop(stop);
  for (const auto& [run, host] : actions.agents_to_end) nodes_.end_run(host, run);
  // A `pool up` that fails puts the earlier hosts back, so they are kept until it is over.
  unwanted_.insert(actions.dismissals.begin(), actions.dismissals.end());
  for (const HostId host : service_.assembling_since == 0 ? std::exchange(unwanted_, {}) : std::set<HostId>()) {
    if (service_.core.hosts()[host].retired) nodes_.dismiss(host);
  }
  settled_.insert(actions.settled.begin(), actions.settled.end());
}

void Scheduler::set_alarm(Time when, Time now) {
  if (when == kNever) return alarm_.cancel();
  alarm_.start(std::chrono::milliseconds(std::clamp<Time>(when - now, 0, 60 * kMinute)), service_.wake);
}

void Scheduler::give_back_memory() {
  const size_t jobs = service_.core.jobs().size();
  most_jobs_ = std::max(most_jobs_, jobs);
  if (most_jobs_ < kJobsWorthTrimming || jobs > most_jobs_ / 8) return;
  most_jobs_ = jobs;
  ::malloc_trim(0);
}

void Scheduler::end_if_unused() {
  if (service_.mode == Mode::kInspecting && control_.idle()) {
    return leaders_.logs().when_all_written([this] { service_.loop.stop(); });
  }
  const auto unused = [this] {
    Core& core = service_.core;
    return core.settings().embedded() && control_.idle() && broker_.idle() && core.runs().empty() &&
           !core.has_policies() && !core.planner().has_runnable_jobs(current_time());
  };
  if (!unused()) return idle_.cancel();
  idle_.start(kEmbeddedIdleTime, [this, unused] {
    if (unused()) service_.loop.stop();
  });
}

wire::Reply Scheduler::configure(const wire::PoolSettings& settings) {
  if (service_.mode == Mode::kClosing) throw Failure("the pool is shutting down");
  Core& core = service_.core;
  for (const wire::HostSettings& wanted : settings.hosts()) {
    // Any other host is checked as it joins.
    const std::optional<HostId> id = core.hosts().find(wanted.name());
    if (!id || !core.hosts()[*id].up) continue;
    const std::string objection = objection_to_slots(wanted, core.hosts()[*id].record.facts());
    if (!objection.empty()) throw InputError(objection);
  }
  const wire::PoolSettings earlier = core.settings();
  service_.wake();
  core.configure(settings, current_time());
  try {
    nodes_.apply_settings();
  } catch (const std::exception&) {
    core.configure(earlier, current_time());
    throw;
  }
  deadline_.cancel();
  service_.assembling_since = current_time();
  wire::Reply reply;
  reply.set_port(nodes_.port());
  for (const HostId id : core.hosts().by_name()) {
    if (!core.hosts()[id].retired && !core.hosts()[id].up) reply.add_hosts(core.hosts()[id].name());
  }
  return reply;
}

void Scheduler::shut_down() {
  if (shutdown_ != Shutdown::kNone) return;
  Core& core = service_.core;
  pool::log_info("shutting down");
  service_.mode = Mode::kClosing;
  service_.assembling_since = 0;
  shutdown_ = Shutdown::kLeaders;
  std::vector<JobId> attached;
  for (const auto& [id, job] : core.jobs()) {
    if (job.cluster->attached) attached.push_back(id);
  }
  for (const JobId id : attached) core.remove(id, "the pool was shut down", current_time());
  for (const auto& [id, run] : core.runs()) core.evict(id, "the pool was shut down", current_time());
  deadline_.start(kShutdownPatience, [this] {
    for (const auto& [id, run] : service_.core.runs()) service_.core.actions.stops.push_back({id, "", true});
    service_.wake();
  });
  service_.wake();
}

void Scheduler::continue_shutdown() {
  if (shutdown_ == Shutdown::kLeaders && !leaders_.any_running()) {
    shutdown_ = Shutdown::kNodes;
    hosts_not_told_ = nodes_.dismiss_all();
    deadline_.start(kShutdownPatience, service_.wake);
  }
  if (shutdown_ != Shutdown::kNodes || (nodes_.any_connected() && deadline_.running())) return;
  shutdown_ = Shutdown::kLogs;
  for (const HostId id : service_.core.hosts().by_name()) {
    if (service_.core.hosts()[id].up) hosts_not_told_.push_back(service_.core.hosts()[id].name());
  }
  leaders_.logs().when_all_written([this] {
    control_.say_goodbye(hosts_not_told_);
    service_.loop.stop();
  });
}

}  // namespace muster::scheduler
