#pragma once

#include <functional>
#include <map>

#include "launcher/leader/call_matcher.hpp"
#include "launcher/leader/hosts.hpp"
#include "launcher/os/socket.hpp"

namespace muster::leader {

/// Lends a job's CPUs to the mpirun calls of its own scripts, as a scheduler lends a pool's. broker.proto has the
/// protocol; the callers' agents relay it.
class CallBroker {
 public:
  struct Callbacks {
    /// End the job, for this reason.
    std::function<void(const std::string&)> fail;
    /// Count the nodes' idle time from now.
    os::Callback watch_activity;
    std::function<void(const std::string&)> notice;
  };

  CallBroker(os::EventLoop& loop, const Hosts& hosts, const Monitor& monitor, std::string job_name,
             Callbacks callbacks);

  void take(size_t host, const wire::CallMessage& message);
  void take(size_t host, const wire::GuestEnded& ended);

  /// Lets `muster exec` name nodes by number, and call from outside the job if there is a `socket_name`.
  void open(os::EventLoop& loop, const std::string& socket_name, std::map<uint32_t, size_t> host_of_node);

  /// After any change to the first world's ranks.
  void advance();

 private:
  using CallId = CallMatcher::CallId;
  struct Share {
    size_t host = 0;
    int cpus = 0;
    std::optional<uint32_t> node;
    int needed_cpus = 0;
  };
  struct Call {
    size_t host = 0;
    uint64_t caller = 0;
    wire::Reserve request;
    std::vector<Share> shares;
    bool waiting = false;
    /// It has waited so long that the call in its way may be waiting for it, as in a pipeline.
    bool overdue = false;
    bool caller_gone = false;
    size_t live_guests = 0;
  };

  void accept(os::EventLoop& loop, os::Fd connection);
  std::optional<Share> find_slot(const std::string& name) const;
  void offer(size_t host, const wire::CallMessage& message);
  void reserve(size_t host, const wire::CallMessage& message);
  void try_to_grant(CallId id, Call& call);
  bool find_room(Call& call);
  static bool fit(std::vector<Share>& shares, bool movable, std::span<const int> free_cpus);
  void fail_on_lasting_mismatch();
  void forget_if_over(CallId id);
  void reply(size_t host, uint64_t caller, wire::FromBroker reply);
  void reply(CallId id, wire::FromBroker reply);

  const Hosts& hosts_;
  const Monitor& monitor_;
  std::string job_name_;
  Callbacks callbacks_;
  CallMatcher matcher_;
  std::vector<int> free_cpus_;
  /// Those that no call's ranks need, although their threads may be on them.
  std::vector<int> unneeded_cpus_;
  std::map<CallId, Call> calls_;
  std::map<std::pair<size_t, uint64_t>, CallId> by_caller_;
  CallId next_call_ = 0;
  bool watching_ = false;
  os::Timer mismatch_timer_;
  os::Timer overdue_timer_;
  std::map<uint32_t, size_t> host_of_node_;
  std::map<uint64_t, wire::Link> outsiders_;
  uint64_t next_outsider_ = 0;
  std::optional<os::Acceptor> acceptor_;
};

}  // namespace muster::leader
