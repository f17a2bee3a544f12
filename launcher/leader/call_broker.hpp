#pragma once

#include <functional>
#include <map>

#include "launcher/leader/call_matcher.hpp"
#include "launcher/leader/hosts.hpp"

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
  };

  CallBroker(os::EventLoop& loop, const Hosts& hosts, const Monitor& monitor, std::string job_name,
             Callbacks callbacks);

  void take(size_t host, const wire::CallMessage& message);
  void take(size_t host, const wire::GuestEnded& ended);

  /// After any change to the first world's ranks.
  void advance();

 private:
  using CallId = CallMatcher::CallId;
  struct Share {
    size_t host = 0;
    int cpus = 0;
  };
  struct Call {
    size_t host = 0;
    uint64_t caller = 0;
    wire::Reserve request;
    std::vector<Share> shares;
    bool waiting = false;
    bool caller_gone = false;
    size_t live_guests = 0;
  };

  void offer(size_t host, const wire::CallMessage& message);
  void reserve(size_t host, const wire::CallMessage& message);
  void try_to_grant(CallId id, Call& call);
  bool fit(Call& call) const;
  void fail_on_lasting_mismatch();
  void forget_if_over(CallId id);
  void reply(size_t host, uint64_t caller, wire::FromBroker reply) const;
  void reply(CallId id, wire::FromBroker reply) const;

  const Hosts& hosts_;
  const Monitor& monitor_;
  std::string job_name_;
  Callbacks callbacks_;
  CallMatcher matcher_;
  std::vector<int> free_cpus_;
  std::map<CallId, Call> calls_;
  std::map<std::pair<size_t, uint64_t>, CallId> by_caller_;
  CallId next_call_ = 0;
  bool watching_ = false;
  os::Timer mismatch_timer_;
};

}  // namespace muster::leader
