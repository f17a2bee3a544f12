#include "launcher/relay/branches.hpp"

#include <algorithm>

namespace muster::relay {

std::string audience_of(std::span<const size_t> hosts) {
  std::string bits(*std::ranges::max_element(hosts) / 8 + 1, '\0');
  for (const size_t host : hosts) bits[host / 8] = static_cast<char>(bits[host / 8] | 1 << host % 8);
  return bits;
}

bool is_meant_for(const wire::Slice& slice, uint32_t host) {
  return host / 8 < slice.audience().size() && (slice.audience()[host / 8] & 1 << host % 8) != 0;
}

void Branches::expect(uint32_t host, uint64_t acked) {
  children_[host] = {.acked = acked, .sent = acked};
  ++absent_;
  for (uint64_t number = acked + 1; number <= last_number(); ++number) ++kept(number).awaited_acks;
}

void Branches::forget(uint32_t host) {
  const auto child = children_.extract(host);
  if (!child) return;
  if (!child.mapped().send) --absent_;
  count_acks(child.mapped(), last_number());
}

void Branches::take(const wire::SliceAck& ack, const Send& send) {
  const auto found = children_.find(ack.host());
  if (found == children_.end()) return;
  Child& child = found->second;
  if (!child.send) {
    child.send = send;
    --absent_;
  }
  count_acks(child, ack.number());
  feed(child);
}

void Branches::count_acks(Child& child, uint64_t number) {
  while (child.acked < number) --kept(++child.acked).awaited_acks;
}

void Branches::add(wire::Slice slice) {
  if (slice.number() <= last_number()) return;
  Kept& added = kept_.emplace_back();
  *added.message.mutable_tree()->mutable_slice() = std::move(slice);
  added.awaited_acks = children_.size();
  for (auto& [host, child] : children_) feed(child);
}

void Branches::feed(Child& child) {
  // Enough to keep a fast link busy. Behind a firewall the leader has every host as a child, and each gets less.
  const uint64_t window = std::clamp<size_t>(128 / children_.size(), 2, 16);
  while (child.send && child.sent < std::min(last_number(), child.acked + window))
    child.send(kept(++child.sent).message);
}

std::optional<wire::Slice> Branches::remove_delivered() {
  if (kept_.empty() || kept_.front().awaited_acks > 0) return std::nullopt;
  wire::Slice slice = std::move(*kept_.front().message.mutable_tree()->mutable_slice());
  kept_.pop_front();
  ++removed_;
  return slice;
}

}  // namespace muster::relay
