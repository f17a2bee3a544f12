#pragma once

#include <set>

#include "launcher/staging/delivery.hpp"
#include "launcher/staging/outbound.hpp"

namespace muster::staging {

struct Ending {
  /// It was stopped from outside, or lost a host.
  bool evicted = false;
  int exit_code = 0;
};

/// After the job: brings the outputs home, and tells each host whether it may then remove them.
class Inbound {
 public:
  struct Callbacks {
    std::function<Ending()> ending;
    std::function<void(const std::string&)> on_notice;
    Progress::OnLine on_progress;
  };

  /// Made as the job is launched.
  Inbound(const Shipment& shipment, const std::vector<Peer>& peers, const std::vector<Workplace>& workplaces,
          Callbacks callbacks);

  void take(size_t host, const wire::Transfer& message);
  /// Its link has closed.
  void lose(size_t host);
  /// Waits for no more outputs. The hosts keep those that have not come.
  void give_up();

  /// Why outputs are undelivered, and where they are.
  const std::string& failure() const { return failure_; }
  uint64_t bytes() const { return progress_.bytes(); }

 private:
  enum class Step { kRunning, kSending, kSent, kCutOff };
  struct Host {
    std::vector<uint32_t> nodes;
    Step step = Step::kRunning;
    std::set<std::string> found;
  };

  bool wants_outputs();
  void collect(size_t host);
  void settle_if_complete();
  void settle(size_t host, bool keep) const;
  std::optional<std::string> missing_output() const;

  const Shipment& shipment_;
  const std::vector<Peer>& peers_;
  const std::vector<Workplace>& workplaces_;
  Callbacks callbacks_;
  /// Those with nodes in scratch, until they are settled.
  std::map<size_t, Host> hosts_;
  bool given_up_ = false;
  bool told_of_folders_ = false;
  std::optional<timespec> in_place_since_;
  std::optional<Ending> ending_;
  std::optional<Delivery> delivery_;
  Progress progress_;
  std::string failure_;
};

}  // namespace muster::staging
