#pragma once

#include <list>

#include "launcher/relay/branches.hpp"
#include "launcher/wire/secure_link.hpp"

namespace muster::relay {

/// An agent's side of tree.proto. It passes broadcasts on, and makes one stream of them and the leader's own messages.
/// In a job without a tree it only hands those through.
class Relay {
 public:
  using Deliver = std::function<void(wire::ToAgent&)>;

  Relay(os::EventLoop& loop, wire::Link& leader, Deliver deliver)
      : loop_(loop), leader_(leader), deliver_(std::move(deliver)) {}

  /// Each message of the leader's link.
  void take(wire::ToAgent& message);

 private:
  void take_order(wire::TreeDown& order);
  void listen(const wire::TreePlace& place);
  void adopt(std::unique_ptr<wire::Link> link);
  void call(const wire::Contact& parent);
  void join(std::unique_ptr<wire::Link> parent);
  void turn_to_leader();
  void acknowledge();
  void advance();
  void deliver_held();
  void assemble(const wire::Slice& slice);
  void stop();

  os::EventLoop& loop_;
  wire::Link& leader_;
  Deliver deliver_;
  uint32_t host_ = 0;
  std::optional<wire::SecureListener> listener_;
  std::list<std::unique_ptr<wire::Link>> children_;
  Branches branches_;
  std::optional<wire::SecureConnector> connector_;
  /// Null if slices come from the leader.
  std::unique_ptr<wire::Link> parent_;
  std::string partial_;
  /// A whole broadcast whose claim has not come.
  std::optional<wire::ToAgent> unclaimed_;
  /// A claim whose broadcast has not come, and the messages behind it.
  std::list<wire::ToAgent> held_;
  bool stopped_ = false;
};

}  // namespace muster::relay
