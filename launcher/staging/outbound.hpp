#pragma once

#include <map>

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

  Outbound(os::EventLoop& loop, const Shipment& shipment, const std::vector<Peer>& peers, Callbacks callbacks);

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
    std::optional<Sender> sender;
  };

  bool ask(size_t host, bool same_machine);
  void supply(size_t host, const wire::Seen& seen);
  std::vector<Source> sources_for(const Host& host) const;
  void send_parcel(size_t host, wire::Transfer& message);
  void fail(size_t host, const std::string& why);
  void host_ready();

  os::EventLoop& loop_;
  const Shipment& shipment_;
  const std::vector<Peer>& peers_;
  Callbacks callbacks_;
  std::vector<Host> hosts_;
  std::vector<Workplace> workplaces_;
  FolderTests folder_tests_;
  Progress progress_;
  size_t unanswered_ = 0;
  size_t unready_;
  bool cancelled_ = false;
  bool failed_ = false;
};

}  // namespace muster::staging
