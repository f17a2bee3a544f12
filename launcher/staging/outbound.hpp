#pragma once

#include <map>
#include <span>

#include "launcher/staging/progress.hpp"
#include "launcher/staging/sender.hpp"
#include "launcher/staging/shipment.hpp"
#include "launcher/staging/sighting.hpp"
#include "launcher/wire/job.pb.h"

namespace muster::staging {

/// A host, as the leader's side of transfer.proto needs it.
struct Peer {
  std::string name;
  const wire::Hello& hello;
  std::function<void(wire::Transfer&)> send;
};

/// The way to many hosts at once. What is sent by it arrives in order.
struct Broadcaster {
  /// Whether it is worth using for so many.
  std::function<bool(size_t hosts)> suits;
  std::function<void(std::span<const size_t> hosts, const std::function<wire::Transfer(size_t host)>&)> send_each;
  std::function<void(std::span<const size_t> hosts, wire::Transfer&, os::Callback on_delivered)> send_all;
};

/// Where a node came to work.
struct Workplace {
  bool in_scratch = false;
  /// Empty unless something was sent.
  std::string scratch;
  std::vector<const Input*> sent;
};

/// Before the launch: finds out what each host lacks, and sends it.
class Outbound {
 public:
  struct Callbacks {
    os::Callback on_ready;
    std::function<void(const std::string&)> on_failure;
    Progress::OnLine on_progress;
  };

  Outbound(os::EventLoop& loop, const Shipment& shipment, const std::vector<Peer>& peers, Broadcaster broadcaster,
           Callbacks callbacks);

  /// If no host needs a message, it is ready within this call.
  void start();
  void take(size_t host, const wire::Transfer& message);
  /// No callback follows.
  void cancel();

  /// One for each node.
  const std::vector<Workplace>& workplaces() const { return workplaces_; }
  bool has_failed() const { return failed_; }
  uint64_t bytes() const { return progress_.bytes(); }

 private:
  struct Host {
    std::vector<uint32_t> nodes;
    /// Where the answer about each path will be.
    std::map<std::string, int> asked;
    std::vector<uint32_t> staged_nodes;
    /// For each of those, what is still to be sent.
    std::vector<std::vector<const Input*>> inputs;
    std::optional<Sender> sender;
  };

  bool ask(size_t host, bool same_machine);
  void take_seen(size_t host, const wire::Seen& seen);
  void supply_together();
  void supply(size_t host);
  wire::Transfer stage_order(size_t host) const;
  void send_common_parcel(wire::Transfer& message);
  void send_own_inputs(size_t host);
  void send_parcel(size_t host, wire::Transfer& message);
  void fail(size_t host, const std::string& why);
  void host_ready();

  os::EventLoop& loop_;
  const Shipment& shipment_;
  const std::vector<Peer>& peers_;
  Broadcaster broadcaster_;
  Callbacks callbacks_;
  std::vector<Host> hosts_;
  std::vector<Workplace> workplaces_;
  FolderTests folder_tests_;
  Progress progress_;
  /// In a large job, the hosts that lack something. They wait until all have answered.
  std::vector<size_t> lacking_;
  std::optional<Sender> common_sender_;
  size_t unanswered_;
  size_t unready_;
  bool cancelled_ = false;
  bool failed_ = false;
};

}  // namespace muster::staging
