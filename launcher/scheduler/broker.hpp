// Serves `muster run`, whose request is a job in the queue like any other until it is granted.
//
// A `reserve` with no leader reserves nothing. It is answered with the grant that it would get, whose `job` is empty if
// it would have to wait. If it names neither hosts nor a number of slots, the answer is an offer of the hosts that
// would take such slots, with the CPUs that each would lend, and an entry with no name after each host group. With
// named hosts, `cpus_per_slot` and `gpus_per_slot` are those of one rank.
#pragma once

#include "launcher/scheduler/callers.hpp"
#include "launcher/scheduler/leaders.hpp"

namespace muster::scheduler {

class Broker {
 public:
  explicit Broker(Service& service) : service_(service) {}

  void listen();
  /// The caller whose job this is, if it is an attached one.
  std::optional<Leaders::Attached> hand_over(JobId job);
  /// After a pass: tells those that have to wait why, or refuses them. Returns when it should be called again.
  Time review(Time now);
  bool idle() { return clients_.all().empty(); }

 private:
  struct Client : Caller {
    std::optional<JobId> job;
    wire::Contact contact;
    bool may_queue = false;
    Time asked = 0;
    bool told = false;
  };

  void accept(os::Fd socket);
  void serve(CallerId id, const wire::ToBroker& message);
  void offer(Client& client, const wire::ListHosts& request);
  void reserve(CallerId id, Client& client, const wire::Reserve& request);
  void drop(CallerId id);

  Service& service_;
  Callers<Client> clients_;
  std::map<JobId, CallerId> waiting_;
  std::optional<os::Acceptor> acceptor_;
};

}  // namespace muster::scheduler
