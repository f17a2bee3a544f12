#include "launcher/relay/relay.hpp"

namespace muster::relay {
namespace {

/// A parent's kernel answers at once, unless a firewall drops the call. Giving up too soon only costs the leader work.
constexpr std::chrono::milliseconds kPatienceWithParent{500};

}  // namespace

void Relay::take(wire::ToAgent& message) {
  if (message.has_tree()) {
    if (!stopped_) take_order(*message.mutable_tree());
    return;
  }
  // The end of a job must not wait for a broadcast, since a lost relay may be its cause.
  if (message.has_end()) stop();
  if (message.has_stand_by() || (held_.empty() && !message.claims())) return deliver_(message);
  if (stopped_) return;
  held_.push_back(std::move(message));
  advance();
}

void Relay::take_order(wire::TreeDown& order) {
  if (order.has_place()) {
    host_ = order.place().host();
    if (!order.place().children().empty()) listen(order.place());
    return order.place().has_parent() ? call(order.place().parent()) : acknowledge();
  }
  if (order.has_slice()) branches_.add(std::move(*order.mutable_slice()));
  if (order.has_forget()) branches_.forget(order.forget());
  advance();
}

void Relay::listen(const wire::TreePlace& place) {
  for (const uint32_t child : place.children()) branches_.expect(child);
  os::Fd socket = os::listen_tcp(place.on_loopback() ? os::Reach::kLoopback : os::Reach::kAllNetworks);
  wire::ToLeader reply;
  reply.mutable_tree()->set_port(os::local_port(socket.get()));
  listener_.emplace(
      loop_, std::move(socket), place.key(), [this](std::unique_ptr<wire::Link> link) { adopt(std::move(link)); },
      place.children_size());
  leader_.send(reply);
}

void Relay::adopt(std::unique_ptr<wire::Link> link) {
  wire::Link& child = *children_.emplace_back(std::move(link));
  child.receive<wire::ToLeader>(
      [this, &child](wire::ToLeader& message) {
        branches_.take(message.tree().ack(), [&child](const wire::ToAgent& slice) { child.send(slice); });
        advance();
      },
      // Its slices are kept until the leader either takes it over or ends the job.
      [](const std::string&) {});
}

void Relay::call(const wire::Contact& parent) {
  connector_.emplace(
      loop_, std::vector(parent.addresses().begin(), parent.addresses().end()), parent.port(), parent.key(),
      [this](std::unique_ptr<wire::Link> link) { join(std::move(link)); },
      [this](const std::string&) { turn_to_leader(); }, kPatienceWithParent);
}

void Relay::join(std::unique_ptr<wire::Link> parent) {
  parent_ = std::move(parent);
  parent_->receive<wire::ToAgent>([this](wire::ToAgent& message) { take_order(*message.mutable_tree()); },
                                  [this](const std::string&) { turn_to_leader(); });
  acknowledge();
}

void Relay::turn_to_leader() {
  parent_.reset();
  acknowledge();
}

void Relay::acknowledge() {
  wire::ToLeader message;
  message.mutable_tree()->mutable_ack()->set_host(host_);
  message.mutable_tree()->mutable_ack()->set_number(branches_.last_removed());
  (parent_ ? *parent_ : leader_).send(message);
}

/// A slice is used here last of all, because starting ranks can keep this thread from its children for long.
void Relay::advance() {
  if (branches_.all_called()) listener_.reset();
  for (deliver_held(); !unclaimed_; deliver_held()) {
    const std::optional<wire::Slice> slice = branches_.remove_delivered();
    if (!slice) return;
    acknowledge();
    if (is_meant_for(*slice, host_)) assemble(*slice);
  }
}

void Relay::deliver_held() {
  for (; !held_.empty(); held_.pop_front()) {
    if (!held_.front().claims()) {
      deliver_(held_.front());
    } else if (unclaimed_) {
      unclaimed_->MergeFrom(held_.front());
      deliver_(*unclaimed_);
      unclaimed_.reset();
    } else {
      return;
    }
  }
}

void Relay::assemble(const wire::Slice& slice) {
  partial_ += slice.data();
  if (!slice.last()) return;
  wire::ToAgent whole;
  whole.ParseFromString(std::exchange(partial_, {}));
  if (!slice.claimed()) return deliver_(whole);
  unclaimed_ = std::move(whole);
}

void Relay::stop() {
  stopped_ = true;
  listener_.reset();
  connector_.reset();
  parent_.reset();
  branches_ = {};
  children_.clear();
  held_.remove_if([](const wire::ToAgent& message) { return message.claims(); });
  deliver_held();
}

}  // namespace muster::relay
