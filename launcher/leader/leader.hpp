#pragma once

#include <optional>

#include "launcher/leader/file_transfers.hpp"
#include "launcher/leader/gathering.hpp"
#include "launcher/leader/running_job.hpp"

namespace muster::leader {

/// Sees one job through: gathers its agents, runs it, ends it everywhere, and says how it ended.
/// A starter makes the agents exist, and tells the leader of them.
class Leader {
 public:
  Leader(os::EventLoop& loop, std::vector<rank_mapper::MapHost> hosts, Settings settings);

  size_t expected_agents() const { return expected_agents_; }
  void adopt(std::unique_ptr<wire::Link> link);
  /// `why` is a whole message, which names the host.
  void agent_ended(size_t index, const std::string& why);
  void stop(const std::string& reason);

  /// Returns when the job's processes are gone and its output is written.
  wire::Result run();

 private:
  enum class Phase { kGathering, kRunning, kStandingBy, kEnding, kFlushing, kReporting };
  enum class AgentPhase { kRunning, kEnding, kDone };

  void take_hosts(Hosts hosts);
  void send_files(Plan plan);
  void launch(Plan plan);
  void take(size_t host, wire::ToLeader& message);
  void take_close(size_t host, const std::string& fault);
  void take_loss(size_t host, const std::string& why, bool sudden);
  void forget_agent(size_t host);
  void take_end_of_ranks();
  void take_signal(int signal);
  void take_output_error(const std::string& destination, int error);
  void send_signal(int signal);
  void notice(const std::string& text);
  void step(const std::string& text);
  void tell(const std::string& text);

  /// Ends the job for a cause other than its ranks. Only the first cause counts.
  void abandon(wire::Result::Outcome outcome, int exit_code, const std::string& reason);
  void end_for(wire::Result::Outcome outcome, int exit_code, const std::string& reason);
  bool has_failed_rank() const { return job_ && job_->monitor().failure(); }
  void end_everywhere(std::chrono::milliseconds grace);
  void set_end_deadline(std::chrono::milliseconds grace);
  void drop_agents(AgentPhase stuck_in);
  void finish();
  void report();
  /// Someone waits for the end, so silent hosts and a stuck reader get little time.
  void hurry();

  os::EventLoop& loop_;
  Settings settings_;
  size_t expected_agents_;
  os::Clock::time_point started_ = os::Clock::now();
  os::Signals signals_;
  Hosts hosts_;
  std::vector<AgentPhase> agents_;
  size_t linked_agents_ = 0;
  size_t agents_standing_by_ = 0;
  streams::Outputs outputs_;
  std::optional<Gathering> gathering_;
  std::optional<Tree> tree_;
  std::optional<FileTransfers> files_;
  std::optional<RunningJob> job_;
  Phase phase_ = Phase::kGathering;
  bool abandoned_ = false;
  bool interrupted_ = false;
  bool hurried_ = false;
  wire::Result result_;
  /// Of the mpirun calls of the job's scripts.
  wire::Usage costliest_call_;
  os::Timer time_limit_;
  os::Timer answer_deadline_;
  os::Timer end_deadline_;
  os::Timer flush_deadline_;
};

}  // namespace muster::leader
