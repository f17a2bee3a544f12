#pragma once

#include <functional>
#include <list>

#include "launcher/leader/hosts.hpp"

namespace muster::leader {

/// The start of a job: waits for each host's agent, makes one host of names that led to the same one, and finds the
/// networks between them.
class Gathering {
 public:
  struct Callbacks {
    /// It may destroy the gathering.
    std::function<void(Hosts)> on_ready;
    std::function<void(const std::string&)> on_failure;
    std::function<void(const std::string&)> on_notice;
  };

  /// With an `interface`, the networks are not probed.
  Gathering(os::EventLoop& loop, std::vector<rank_mapper::MapHost> expected, std::string interface,
            Callbacks callbacks);

  /// A link from any of the agents.
  void adopt(std::unique_ptr<wire::Link> link);

  /// The starter has seen an agent end. That matters only if it has not called.
  void agent_ended(size_t index, const std::string& why);

 private:
  void take_hello(wire::Hello hello, std::unique_ptr<wire::Link> link);
  void listen_to(size_t index);
  void merge_aliases();
  void choose_networks();
  void take_probed(size_t index, const wire::Probed& probed);
  std::string absent_hosts() const;

  Hosts hosts_;
  std::string interface_;
  Callbacks callbacks_;
  std::list<std::unique_ptr<wire::Link>> unnamed_;
  size_t awaited_;
  bool all_called_ = false;
  std::vector<wire::Probed> probed_;
  os::Timer patience_;
};

/// "lost node3: no answer for 11 s".
std::string describe_loss(const std::string& host, const std::string& fault);

}  // namespace muster::leader
