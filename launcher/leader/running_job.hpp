#pragma once

#include <map>
#include <set>

#include "launcher/leader/call_broker.hpp"
#include "launcher/leader/exchange.hpp"
#include "launcher/leader/stream_router.hpp"
#include "launcher/leader/worlds.hpp"

namespace muster::leader {

/// A job's worlds, from their launch until one of them fails or all are over. Ending the job is the Leader's work.
class RunningJob {
 public:
  struct Callbacks {
    /// The ranks are done, or one has failed. It may be called again.
    os::Callback on_over;
    /// The job cannot go on, through no fault of a rank.
    std::function<void(const std::string&)> on_fault;
    std::function<void(const std::string&)> on_notice;
    std::function<void(const std::string&)> on_step;
  };

  /// Opens the ranks' files, and throws a Failure if it cannot.
  RunningJob(os::EventLoop& loop, const Hosts& hosts, Tree& tree, Plan plan, const Settings& settings,
             streams::Outputs& outputs, Callbacks callbacks);

  void launch();
  void take(size_t host, wire::ToLeader& message);

  const Monitor& monitor() const { return monitor_; }

  /// Names the rank that failed first, its host, the cause and its last words.
  std::string failure_report() const;

  /// Says so if an MPI program ended without any of its ranks having joined the world.
  void warn_of_separate_worlds() const;

 private:
  struct Starting {
    size_t awaited_hosts = 0;
    /// For a spawned world, who waits to hear that it is there.
    std::optional<Asker> parent;
  };

  void start_world(WorldLaunch launch, std::optional<Asker> parent);
  void spawn(const Asker& asker, const mpi::Spawn& spawn);
  void take_started(size_t host, const wire::Started& started);
  void take_event(const wire::RankEvent& event);
  void watch_for_latecomers(uint32_t world);
  void watch_activity();
  bool others_may_be_left();

  os::EventLoop& loop_;
  const Hosts& hosts_;
  Tree& tree_;
  Plan plan_;
  Shutdown shutdown_;
  std::string leader_socket_;
  Callbacks callbacks_;
  wire::Job job_;
  Monitor monitor_;
  StreamRouter streams_;
  Exchange exchange_;
  std::optional<CallBroker> calls_;
  std::map<uint32_t, Starting> starting_;
  std::map<uint32_t, os::Timer> latecomer_timers_;
  std::string library_;
  std::set<std::string> hints_;
  /// How the latest mpirun call inside the job ended.
  wire::Result last_call_;
  bool watching_after_first_rank_ = false;
  bool over_ = false;
};

}  // namespace muster::leader
