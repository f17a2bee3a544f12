#pragma once

#include <list>
#include <map>

#include "launcher/agent/output_pipe.hpp"
#include "launcher/agent/rank_command.hpp"
#include "launcher/agent/rank_sockets.hpp"
#include "launcher/meter/meter.hpp"
#include "pmix_server/pmi1.hpp"

namespace muster::agent {

/// The ranks of a job on this host: starts them, carries their input and output, signals and reaps them.
/// Each is the leader of a session, by which its own children are known.
class Ranks {
 public:
  /// `on_output_end` is called when a stream ends.
  Ranks(os::EventLoop& loop, wire::Link& leader, pmix_server::Host& host, const JobContext& context,
        os::Callback on_output_end);

  wire::Started start(const wire::Launch& launch);

  void add_input(const wire::Input& input);
  OutputCredit& output_credit() { return credit_; }
  size_t open_streams() const { return open_streams_; }
  bool output_ended() const { return open_streams_ == 0; }
  void drain_output();
  meter::Meter& meter() { return meter_; }

  /// Reaps every child that has ended, and reports those that were ranks.
  void reap();

  /// To each live rank's process group.
  void forward_signal(int signal);

  /// The ends of the ranks that are alive now will be ours, not failures. One that is dying may be the very cause.
  void excuse_living();

  /// To the ranks and all that they started, but for what detached itself.
  void signal_to_end(int signal);

  /// The ranks of the first world by their process groups, whether or not they still live.
  std::map<pid_t, int> first_world() const;
  /// The command of each node's first rank, with the CPUs of all its ranks.
  const std::map<uint32_t, os::Command>& nodes() const { return nodes_; }

 private:
  struct Rank {
    mpi::Process process;
    bool running = true;
    bool ended_by_us = false;
    PmiSocket* pmi = nullptr;
  };
  using RankKey = std::pair<uint32_t, int>;

  void start_rank(const wire::Launch& launch, int local_rank, const PreparedProgram& program);
  void serve_pmi1(const wire::Launch& launch);

  os::EventLoop& loop_;
  wire::Link& leader_;
  pmix_server::Host& host_;
  const JobContext& context_;
  os::Callback on_output_end_;
  meter::Meter meter_;
  std::map<pid_t, Rank> ranks_;
  std::map<uint32_t, os::Command> nodes_;
  OutputCredit credit_;
  std::list<OutputPipe> outputs_;
  size_t open_streams_ = 0;
  std::map<int, InputPipe> inputs_;
  std::map<uint32_t, pmix_server::Pmi1Server> pmi_servers_;
  std::map<RankKey, PmiSocket> pmi_sockets_;
};

void send_event(wire::Link& leader, const mpi::Process& process, wire::RankEvent::Kind kind, int code = 0);

}  // namespace muster::agent
