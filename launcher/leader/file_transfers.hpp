#pragma once

#include <optional>

#include "launcher/leader/tree.hpp"
#include "launcher/staging/inbound.hpp"

namespace muster::leader {

/// Holds a plan back until its hosts have the job's files, and fetches the outputs when the job is over.
class FileTransfers {
 public:
  struct Callbacks {
    /// The plan now runs each node where its files are.
    std::function<void(Plan)> on_ready;
    std::function<void(const std::string&)> on_failure;
    std::function<void(const std::string&)> on_notice;
    std::function<staging::Ending()> ending;
  };

  /// The plan must have a shipment.
  FileTransfers(os::EventLoop& loop, const Hosts& hosts, Tree& tree, Plan plan, const Settings& settings,
                Callbacks callbacks);

  void start() { outbound_.start(); }
  void take(size_t host, const wire::Transfer& message);
  void lose(size_t host);
  /// The job is ending, so no more inputs are sent. In a hurry, outputs stay where they are.
  void end(bool in_a_hurry);

  /// A job whose outputs are undelivered is held.
  void amend(wire::Result& result) const;

 private:
  void launch();

  Plan plan_;
  staging::Shipment shipment_;
  std::vector<staging::Peer> peers_;
  Callbacks callbacks_;
  staging::Progress::OnLine on_progress_;
  staging::Outbound outbound_;
  std::optional<staging::Inbound> inbound_;
};

}  // namespace muster::leader
