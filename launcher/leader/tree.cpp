#include "launcher/leader/tree.hpp"

#include <algorithm>
#include <format>
#include <numeric>

#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/wire/tls.hpp"
#include "rank_mapper/text.hpp"

namespace muster::leader {
namespace {

constexpr size_t kSliceBytes = size_t{128} << 10;

}  // namespace

Tree::Tree(const Hosts& hosts, const Plan& plan, std::function<void(const std::string&)> on_step)
    : hosts_(hosts), on_step_(std::move(on_step)), everyone_(hosts.size()) {
  std::iota(everyone_.begin(), everyone_.end(), 0);
  const std::string chosen = job_variable(plan, "MUSTER_FAN_OUT");
  if (chosen.empty()) return;
  const int64_t number = parse_integer(chosen).value_or(0);
  if (number < 1) {
    throw Failure(std::format("MUSTER_FAN_OUT is '{}'; give a number of hosts from 1 up, or unset it", chosen),
                  exit_code::kBadInput);
  }
  fan_out_ = most_direct_hosts_ = number;
  most_direct_bytes_ = 0;
}

/// Every host relays every broadcast, so one for a small part of them would mostly be waste.
bool Tree::suits(size_t audience_size) const {
  return audience_size > most_direct_hosts_ && audience_size >= hosts_.size() / 4;
}

void Tree::send(std::span<const size_t> audience, wire::ToAgent common, const AddOwnPart& add_own_part) {
  if (suits(audience.size()) && common.ByteSizeLong() * audience.size() > most_direct_bytes_)
    return broadcast(audience, common, add_own_part);
  const auto complete = [&](size_t index, wire::ToAgent message) {
    add_own_part(index, message);
    hosts_[audience[index]].send(message);
  };
  for (size_t index = 0; index + 1 < audience.size(); ++index) complete(index, common);
  complete(audience.size() - 1, std::move(common));
}

void Tree::broadcast(std::span<const size_t> audience, const wire::ToAgent& common, const AddOwnPart& add_own_part,
                     os::Callback on_delivered) {
  if (stopped_) return;
  if (branches_.last_number() == 0) grow();
  const std::string bytes = common.SerializeAsString();
  wire::Slice slice;
  slice.set_audience(relay::audience_of(audience));
  slice.set_claimed(add_own_part != nullptr);
  for (size_t start = 0; !slice.last(); start += kSliceBytes) {
    slice.set_number(branches_.last_number() + 1);
    slice.set_data(bytes.substr(start, kSliceBytes));
    slice.set_last(start + kSliceBytes >= bytes.size());
    branches_.add(slice);
  }
  if (on_delivered) on_delivered_[slice.number()] = std::move(on_delivered);
  for (size_t index = 0; add_own_part && index < audience.size(); ++index) {
    wire::ToAgent own;
    own.set_claims(true);
    add_own_part(index, own);
    hosts_[audience[index]].send(own);
  }
}

std::span<const size_t> Tree::children_from(size_t first) const {
  const std::span rest = std::span(everyone_).subspan(std::min(first, everyone_.size()));
  return rest.first(std::min(fan_out_, rest.size()));
}

void Tree::grow() {
  on_step_("agents relay as a tree");
  on_loopback_ = share_one_network(hosts_);
  for (const size_t host : children_from(0)) {
    branches_.expect(host);
    place(host, nullptr);
  }
}

void Tree::place(size_t host, const wire::Contact* parent) {
  wire::ToAgent message;
  wire::TreePlace& place = *message.mutable_tree()->mutable_place();
  place.set_host(host);
  if (parent != nullptr) *place.mutable_parent() = *parent;
  for (const size_t child : children_of(host)) place.add_children(child);
  if (!place.children().empty()) place.set_key(keys_[host] = os::random_bytes(wire::kKeyBytes));
  place.set_on_loopback(on_loopback_);
  hosts_[host].send(message);
}

void Tree::place_children(size_t parent, uint32_t port) {
  wire::Contact contact;
  contact.set_port(port);
  contact.set_key(keys_.at(parent));
  if (on_loopback_) {
    contact.add_addresses("127.0.0.1");
  } else {
    for (const wire::Hello::Interface& interface : hosts_[parent].hello.interfaces())
      contact.add_addresses(interface.address());
  }
  for (const size_t child : children_of(parent)) place(child, &contact);
}

void Tree::take(size_t host, const wire::TreeUp& message) {
  if (stopped_) return;
  if (message.has_port()) return place_children(host, message.port());
  if (!branches_.has(host)) take_over(host, message.ack().number());
  branches_.take(message.ack(), [this, host](const wire::ToAgent& slice) { hosts_[host].send(slice); });
  while (const std::optional<wire::Slice> slice = branches_.remove_delivered()) {
    if (const auto waiting = on_delivered_.extract(slice->number())) waiting.mapped()();
  }
}

void Tree::take_over(size_t host, uint64_t acked) {
  const Host& parent = hosts_.at(host / fan_out_ - 1);
  on_step_(std::format("{} has no link to its relay {}, and is served directly", hosts_[host].facts.name,
                       parent.facts.name));
  branches_.expect(host, acked);
  wire::ToAgent message;
  message.mutable_tree()->set_forget(host);
  parent.send(message);
}

}  // namespace muster::leader
