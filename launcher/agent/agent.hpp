#pragma once

#include <memory>
#include <optional>

#include "launcher/agent/activity.hpp"
#include "launcher/agent/guests.hpp"
#include "launcher/agent/mpi_host.hpp"
#include "launcher/agent/prober.hpp"
#include "launcher/agent/ranks.hpp"
#include "launcher/relay/relay.hpp"
#include "launcher/staging/depot.hpp"

namespace muster::agent {

/// One job on one host, from the hello to the leader until nothing of it is left. job.proto has the protocol.
class Agent {
 public:
  Agent(os::EventLoop& loop, const Session& session, const hardware::Hardware& hardware, MpiHost& mpi,
        const wire::AgentOrder& order, std::unique_ptr<wire::Link> leader);

  void run();
  /// Afterwards: whether the job ended well, and this process is as it was before.
  bool left_no_trace() const { return done_ && end_order_.orderly() && !failed_ && !context_.order.mpi(); }

 private:
  enum class Phase {
    kRunning,
    kLingering,  ///< The ranks ended well, and a child of theirs may still be writing.
    kGrace,      ///< They have been signalled.
    kCleared,
  };

  void say_hello();
  /// An exception must not pass through a link, which would then be read no more.
  void guarded(const os::Callback& step);
  void take(wire::ToAgent& message);
  void take_job(wire::Job job);
  void take_launch(const wire::Launch& launch);
  void take_running_order(wire::ToAgent& message);
  void forward_signal(int signal);
  void fail(const std::string& why);

  void end(const wire::End& order);
  void linger(int ticks_left, uint64_t output_limit);
  void start_grace();
  void advance_ending();
  void clear();
  void leave();

  os::EventLoop& loop_;
  const hardware::Hardware& hardware_;
  MpiHost& mpi_;
  std::unique_ptr<wire::Link> leader_;
  relay::Relay relay_;
  rank_mapper::Topology cpus_;
  JobContext context_;
  os::Signals signals_;
  staging::Depot depot_;
  std::optional<Prober> prober_;
  std::optional<Ranks> ranks_;
  std::optional<Guests> guests_;
  std::optional<ActivityWatch> activity_;

  Phase phase_ = Phase::kRunning;
  wire::End end_order_;
  os::Timer end_timer_;
  bool leader_lost_ = false;
  bool failed_ = false;
  bool done_ = false;
};

}  // namespace muster::agent
