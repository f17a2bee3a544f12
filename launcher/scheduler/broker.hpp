// Serves `muster run`, whose request is a job in the queue like any other until it is granted.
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
