// The scheduler's side of its links with node daemons.
#pragma once

#include <list>

#include "launcher/scheduler/service.hpp"
#include "launcher/wire/secure_link.hpp"

namespace muster::scheduler {

/// Empty if the host has a CPU for each of its slots.
std::string objection_to_slots(const wire::HostSettings& settings, const wire::HostFacts& facts);

class NodeLinks {
 public:
  /// A run's agent on a host has ended or is out of reach.
  using OnAgentTrouble = std::function<void(RunId, HostId, const std::string& what)>;

  NodeLinks(Service& service, OnAgentTrouble on_agent_trouble);

  /// Listens where the settings need it, and tells the daemons of any change.
  void apply_settings();
  uint16_t port() const { return port_; }

  void order(HostId host, wire::RunOrder order);
  void end_run(HostId host, RunId run);
  void dismiss(HostId host);
  /// Also those that join later. Returns the names of the hosts that are not connected.
  std::vector<std::string> dismiss_all();
  bool any_connected() const { return !links_.empty(); }

 private:
  /// Hosts with one boot id share its real cores.
  struct Machine {
    std::map<HostId, int64_t> first_cpus;
    int64_t declared_cpus = 0;
  };

  void greet(std::unique_ptr<wire::Link> link);
  std::string objection_to(const wire::Join& join) const;
  void admit(std::unique_ptr<wire::Link> link, const wire::Join& join);
  void welcome(HostId host);
  void lose(HostId host, const std::string& why);
  void send(HostId host, const wire::ToNode& message);
  void listen_for_other_machines();

  Service& service_;
  OnAgentTrouble on_agent_trouble_;
  std::list<std::unique_ptr<wire::Link>> strangers_;
  std::map<HostId, std::unique_ptr<wire::Link>> links_;
  std::map<std::string, HostId> identities_;
  std::map<std::string, Machine> machines_;
  bool dismissing_ = false;
  std::optional<os::Acceptor> local_;
  std::optional<wire::SecureListener> remote_;
  uint16_t port_ = 0;
};

}  // namespace muster::scheduler
