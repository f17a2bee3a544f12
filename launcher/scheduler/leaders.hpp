// The leaders of running jobs: those that the scheduler forks, those of `muster run`, and those that it finds running.
//
// A leader is forked while its run is being saved. It and the agents get their orders only once both are done.
// One whose job has ended may offer itself again, and then serves its account's next job, if that comes soon.
#pragma once

#include <list>

#include "launcher/os/fork_server.hpp"
#include "launcher/os/process.hpp"
#include "launcher/scheduler/node_links.hpp"
#include "launcher/scheduler/result_files.hpp"
#include "launcher/scheduler/user_logs.hpp"

namespace muster::scheduler {

class Leaders {
 public:
  /// A `muster run` whose job has started.
  struct Attached {
    std::unique_ptr<wire::Link> link;
    pid_t pid = 0;
    wire::Contact contact;
  };

  Leaders(Service& service, NodeLinks& nodes);

  UserLogs& logs() { return logs_; }
  /// Starts the fork server, ahead of the first job.
  os::ForkServer& server();

  /// Finds out what became of the runs of an earlier scheduler.
  void adopt_all();
  /// Without `attached`, forks a leader.
  void prepare(RunId run, std::optional<Attached> attached);
  /// These runs' starts or ends are on disk.
  void saved(const std::set<RunId>& runs);
  void stop(const Actions::Stop& order);
  void report_agent(RunId run, HostId host, const std::string& what);
  bool any_running() const { return !leaders_.empty(); }

 private:
  struct Leader {
    std::unique_ptr<wire::Link> link;
    pid_t pid = 0;
    std::optional<os::ExitWatch> process;
    /// Only an attached leader comes with one.
    std::optional<wire::Contact> contact;
    os::Account account;
    bool saved = false;
    bool launched = false;
    bool signalled = false;
  };

  /// A forked leader between two jobs. It ends when its link closes.
  struct Resting {
    os::Account account;
    std::unique_ptr<wire::Link> link;
    /// Zero until it has offered itself.
    pid_t pid = 0;
    std::optional<os::Timer> patience;
  };

  void find_process(RunId run, const os::Account& account);
  void let_rest(Leader& leader);
  void watch(RunId run, pid_t pid);
  void launch_if_ready(RunId run);
  void launch(const Run& run, Leader& leader);
  wire::Grant grant_for(const Run& run, const Job& job) const;
  void order_agents(const Run& run, const Job& job, const wire::Contact& contact);
  void end(RunId run, const wire::Result& result);
  void fail(RunId run, const std::string& why);
  void cancel(RunId run, const std::string& why);

  Service& service_;
  NodeLinks& nodes_;
  ResultFiles files_;
  std::optional<os::ForkServer> server_;
  UserLogs logs_;
  std::map<RunId, Leader> leaders_;
  /// The latest first.
  std::list<Resting> resting_;
};

/// Tells a `muster run` that it will get no hosts.
void refuse_launch(wire::Link& link, const std::string& why, int exit_code);

}  // namespace muster::scheduler
