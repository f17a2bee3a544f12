// A host's agents: the spares that wait for a job, and those that have one, with the CPUs and GPUs that they hold.
#pragma once

#include <list>
#include <map>
#include <set>

#include "launcher/node/job_cgroups.hpp"
#include "launcher/node/ledger.hpp"
#include "launcher/os/fork_server.hpp"
#include "launcher/os/process.hpp"
#include "launcher/wire/link.hpp"
#include "launcher/wire/pool.pb.h"
#include "rank_mapper/core_book.hpp"

namespace muster::node {

class Agents {
 public:
  using OnEnded = std::function<void(uint64_t run, const std::string& failure)>;

  /// Takes over the agents that an earlier daemon left.
  Agents(os::EventLoop& loop, rank_mapper::Topology topology, const std::string& folder, OnEnded on_ended);

  void configure(const wire::Welcome& welcome);
  void start(wire::RunOrder order);
  void end(uint64_t run);
  /// Ends the spares, and the runs too if asked, and calls back when they are gone.
  void close(bool end_runs, os::Callback on_closed);

  std::vector<uint64_t> runs() const;
  /// Fills in what a join says of runs, and of how they are confined.
  void describe_runs(wire::Join& join) const;

 private:
  struct Agent {
    os::Account account;
    std::unique_ptr<wire::Link> link;
    pid_t keeper = 0;
    /// The keeper. An agent of an earlier daemon has no link, and ends with this.
    std::optional<os::ExitWatch> process;
    /// Its run is zero while it is a spare.
    LedgerEntry holding;
    /// Kept back until the keeper is known and is in the ledger.
    std::optional<wire::AgentOrder> order;
    /// It is between two jobs, and has no PMIx server.
    std::optional<os::Timer> resting;
    bool ending = false;
    std::string failure;
  };
  using Handle = std::list<Agent>::iterator;

  Handle fork(const os::Account& account);
  Handle spare_for(const os::Account& account, bool mpi);
  void prepare_spares();
  void hear(Handle agent, const wire::FromNewAgent& message);
  void pass_order(Agent& agent);
  void tell_to_end(Agent& agent);
  void let_rest(Handle agent);
  void release(const LedgerEntry& holding, const std::string& failure);
  void ended(Handle agent);
  void check_closed();

  os::EventLoop& loop_;
  rank_mapper::Topology topology_;
  rank_mapper::CoreBook cores_;
  std::vector<std::string> gpus_;
  std::set<std::string> taken_gpus_;
  JobCgroups cgroups_;
  Ledger ledger_;
  /// Every run above the horizon whose order has come.
  uint64_t horizon_ = ledger_.last_run();
  std::set<uint64_t> arrived_;
  OnEnded on_ended_;
  os::Account owner_;
  /// Other accounts that have run MPI jobs, the latest first.
  std::vector<os::Account> recent_;
  std::optional<os::ForkServer> server_;
  std::list<Agent> agents_;
  os::Timer refill_;
  os::Callback on_closed_;
  bool closing_ = false;
};

}  // namespace muster::node
