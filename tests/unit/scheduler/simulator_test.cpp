// The real core among made-up disks, hosts and leaders, through seeded histories with crashes and partitions.
// The checks look at what the made-up hosts are running, and not at the core's own books.
#include <gtest/gtest.h>

#include <random>

#include "tests/unit/scheduler/examples.hpp"

namespace muster::scheduler {
namespace {

constexpr Time kSilence = wire::kSilenceLimit.count() * kSecond;

struct Disk {
  std::map<int64_t, Cluster> clusters;
  std::map<JobId, std::vector<std::string>> jobs;
  std::map<RunId, wire::RunRecord> runs;
  std::map<std::string, wire::HostRecord> hosts;
  std::multiset<JobId> history;
  RunId last_run = 0;

  void save(Core& core) {
    const Changes changes = std::exchange(core.changes, {});
    for (const auto& cluster : changes.clusters) clusters[cluster->id] = *cluster;
    for (const JobId id : changes.jobs) {
      jobs.erase(id);
      if (const Job* job = core.find(id)) jobs[id] = job->procs;
    }
    for (const Finished& job : changes.finished) history.insert(job.id);
    for (const RunId id : changes.runs) {
      runs.erase(id);
      if (core.runs().contains(id)) runs[id] = core.record_of(core.runs().at(id));
    }
    for (const HostId id : changes.hosts) hosts[core.hosts()[id].name()] = core.hosts()[id].record;
    last_run = core.last_run();
  }

  void load(Core& core, Time now) const {
    core.restore_last_run(last_run);
    for (const auto& [name, record] : hosts) core.restore_host(name, record, now);
    for (const auto& [id, record] : runs) core.restore_run(id, record, now);
    std::shared_ptr<Cluster> cluster;
    for (const auto& [id, procs] : jobs) {
      if (!cluster || cluster->id != id.cluster) {
        cluster = std::make_shared<Cluster>(clusters.at(id.cluster));
        cluster->arriving = false;
        cluster->active = 0;
      }
      core.restore_job(id, cluster, procs, now);
    }
  }
};

struct Leader {
  JobId job;
  std::vector<HostId> hosts;
  Time ends = 0;
  wire::Result result;
  bool alive = true;
};

struct Node {
  struct Agent {
    int64_t cpus;
    Time ends = kNever;
  };
  std::map<RunId, Agent> agents;
  RunId last_run = 0;
  Time cut_until = 0;
};

class History {
 public:
  explicit History(unsigned seed) : random_(seed) {
    std::vector<int> cpus(roll(2, 5));
    for (int& count : cpus) count = roll(1, 4);
    settings_ = settings_with(cpus);
    nodes_.resize(cpus.size());
    restart();
    rejoin_hosts();
  }

  void play() {
    constexpr int kStormySteps = 40;
    constexpr int kMostSteps = 2000;
    for (int step = 0; step < kStormySteps || !core_->jobs().empty() || !core_->runs().empty(); ++step) {
      ASSERT_LT(step, kMostSteps) << "a job never ended";
      stormy_ = step < kStormySteps;
      now_ += roll(0, stormy_ ? 3 : 8) * kSecond;
      if (stormy_) disturb();
      if (!stormy_) release_held();
      run_world();
      turn();
      check();
      if (::testing::Test::HasFailure()) return;
    }
    for (const JobId job : acknowledged_) ASSERT_EQ(disk_.history.count(job), 1) << job.text();
    for (const JobId job : acknowledged_) ASSERT_TRUE(completed_.contains(job) || removed_.contains(job)) << job.text();
  }

  int crashes = 0;
  int losses = 0;

 private:
  int roll(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }
  bool crashes_here() { return stormy_ && roll(0, 40) == 0 && (restart(), true); }
  bool is_cut(HostId host) const { return now_ < nodes_[host].cut_until; }

  void restart() {
    ++crashes;
    core_ = std::make_unique<Core>();
    core_->configure(settings_, now_);
    disk_.load(*core_, now_);
    for (const auto& [id, record] : disk_.runs) {
      if (!leaders_.contains(id)) {
        core_->cancel_launch(id, now_);
      } else if (leaders_[id].alive) {
        core_->leader_adopted(id, now_);
      } else {
        core_->leader_ended(id, leaders_[id].result, now_);
      }
    }
  }

  void submit() {
    std::string ad = "RequestCpus = " + std::to_string(roll(1, 2)) + "; JobPrio = " + std::to_string(roll(0, 2));
    if (roll(0, 1) == 0) ad += "; AllowedExecuteDuration = 30";
    if (roll(0, 3) == 0) ad += "; RequestMemory = 3000";
    if (roll(0, 1) == 0) ad += "; MinHosts = " + std::to_string(roll(1, 4));
    if (roll(0, 2) == 0) ad += roll(0, 1) == 0 ? "; MusterPlacement = \"pack\"" : "; MusterPlacement = \"distinct\"";
    try {
      submit_to(*core_, ++clusters_, roll(1, 3), ad, now_, {"", roll(0, 1) == 0 ? "" : "RequestCpus = 1"});
    } catch (const InputError&) {
      return;
    }
  }

  void disturb() {
    const HostId host = roll(0, static_cast<int>(nodes_.size()) - 1);
    const JobId job{roll(1, clusters_ + 1), roll(0, 1)};
    const int event = roll(0, 24);
    if (event < 6) submit();
    if (event == 6) cut(host);
    if (event == 7 && core_->hosts()[host].up) core_->host_lost(host, now_);  // Its daemon restarts.
    if (event == 8) core_->drain(host, roll(0, 1) == 0 ? std::optional<std::string>("") : std::nullopt, now_);
    if (core_->find(job) == nullptr) return;
    if (event == 9 && core_->remove(job, "", now_)) removed_.insert(job);
    if (event == 10 || event == 11) core_->hold(job, "", 1, now_);
    if (event == 12 || event == 13) core_->release(job, "", now_);
    if (event == 14 && leaders_.contains(core_->find(job)->run)) doom(leaders_[core_->find(job)->run], now_);
  }

  void doom(Leader& leader, Time when, wire::Result::Outcome outcome = wire::Result::LOST) {
    if (!leader.alive) return;
    leader.result.set_outcome(outcome);
    leader.ends = when;
    losses += outcome == wire::Result::LOST ? 1 : 0;
  }

  void cut(HostId host) {
    nodes_[host].cut_until = now_ + kSilence + roll(1, 40) * kSecond;
    for (auto& [run, agent] : nodes_[host].agents) {
      agent.ends = std::min(agent.ends, now_ + kSilence);
      doom(leaders_[run], now_ + roll(0, 11) * kSecond);
    }
    if (core_->hosts()[host].up) core_->host_lost(host, now_);
  }

  void release_held() {
    for (const auto& [id, job] : core_->jobs()) core_->release(id, "", now_);
    for (const HostId host : core_->hosts().by_name()) {
      if (core_->hosts()[host].record.drained()) core_->drain(host, std::nullopt, now_);
    }
  }

  void rejoin_hosts() {
    for (HostId host = 0; host < std::ssize(nodes_); ++host) {
      if (core_->hosts()[host].up || is_cut(host) || (stormy_ && roll(0, 2) == 0)) continue;
      wire::Join join = example_join();
      for (const auto& [run, agent] : nodes_[host].agents) join.add_runs(run);
      join.set_horizon(nodes_[host].last_run);
      core_->host_joined(host, join, now_);
    }
  }

  void run_world() {
    for (auto& [id, leader] : leaders_) {
      if (!leader.alive || leader.ends > now_) continue;
      leader.alive = false;
      if (leader.result.outcome() == wire::Result::ENDED) {
        EXPECT_TRUE(completed_.insert(leader.job).second) << leader.job.text() << " ran to its end twice";
      }
      for (const HostId host : leader.hosts) end_agent(id, host, now_ + roll(0, 4) * kSecond);
      core_->leader_ended(id, leader.result, now_);
    }
    for (HostId host = 0; host < std::ssize(nodes_); ++host) {
      std::erase_if(nodes_[host].agents, [&](const auto& entry) {
        if (entry.second.ends <= now_ && core_->hosts()[host].up) core_->agent_gone(entry.first, host, now_);
        return entry.second.ends <= now_;
      });
    }
    rejoin_hosts();
  }

  void end_agent(RunId run, HostId host, Time when) {
    const auto agent = nodes_[host].agents.find(run);
    if (agent != nodes_[host].agents.end() && !is_cut(host)) agent->second.ends = std::min(agent->second.ends, when);
  }

  void turn() {
    core_->advance(now_);
    core_->schedule(now_);
    const Actions actions = std::exchange(core_->actions, {});
    for (const Actions::Stop& stop : actions.stops) {
      if (leaders_.contains(stop.run)) doom(leaders_[stop.run], now_ + roll(0, 3) * kSecond, wire::Result::STOPPED);
    }
    for (const auto& [run, host] : actions.agents_to_end) end_agent(run, host, now_ + kSecond);
    if (crashes_here()) return;
    disk_.save(*core_);
    for (const auto& [id, procs] : disk_.jobs) acknowledged_.insert(id);
    for (const RunId run : actions.launches) {
      if (crashes_here() || !launch(core_->runs().at(run))) return;
    }
  }

  /// False if the scheduler crashed on the way.
  bool launch(const Run& run) {
    const std::vector<classad::Ad> procs = core_->find(run.job)->ads();
    const int64_t slots = procs[0].integer("MinHosts").value_or(1) * std::ssize(procs);
    EXPECT_EQ(std::ssize(run.slots), slots) << "a gang is partly placed";
    if (procs[0].string("MusterPlacement") == "distinct") {
      EXPECT_EQ(std::ssize(run.holds), slots);
    }
    // Until it has met all of its agents, it can only give up.
    Leader& leader = leaders_[run.id] = {run.job, {}, now_ + kMinute};
    leader.result.set_outcome(wire::Result::LOST);
    for (const Run::Hold& hold : run.holds) {
      if (crashes_here()) return false;
      leader.hosts.push_back(hold.host);
      nodes_[hold.host].agents[run.id] = {hold.resources.cpus};
      nodes_[hold.host].last_run = run.id;
    }
    doom(leader, now_ + roll(0, 20) * kSecond, wire::Result::ENDED);
    return true;
  }

  void check() {
    std::map<JobId, RunId> attempts;
    for (HostId host = 0; host < std::ssize(nodes_); ++host) {
      int64_t cpus = 0;
      for (const auto& [run, agent] : nodes_[host].agents) {
        cpus += agent.cpus;
        EXPECT_EQ(attempts.try_emplace(leaders_[run].job, run).first->second, run) << "a job runs twice at once";
      }
      EXPECT_LE(cpus, settings_.hosts(host).cpus()) << "a core is booked twice";
      // Until a host has joined again, a restarted scheduler also counts what has ended there.
      EXPECT_TRUE(core_->hosts()[host].free.memory_mb >= 0 || !core_->hosts()[host].up) << "memory is booked twice";
    }
  }

  std::mt19937 random_;
  Time now_ = kDawn;
  bool stormy_ = false;
  wire::PoolSettings settings_;
  std::unique_ptr<Core> core_;
  Disk disk_;
  std::vector<Node> nodes_;
  std::map<RunId, Leader> leaders_;
  int clusters_ = 0;
  std::set<JobId> acknowledged_;
  std::set<JobId> completed_;
  std::set<JobId> removed_;
};

class Simulator : public ::testing::TestWithParam<unsigned> {};

constexpr unsigned kHistoriesPerTest = 250;

TEST_P(Simulator, NothingIsBookedTwiceAndEveryJobEnds) {
  int crashes = 0;
  int losses = 0;
  for (unsigned seed = GetParam(); seed < GetParam() + kHistoriesPerTest && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    History history(seed);
    history.play();
    crashes += history.crashes - 1;
    losses += history.losses;
  }
  EXPECT_GT(crashes, kHistoriesPerTest);
  EXPECT_GT(losses, kHistoriesPerTest / 2);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Simulator, ::testing::Range(0U, 2000U, kHistoriesPerTest));

}  // namespace
}  // namespace muster::scheduler
