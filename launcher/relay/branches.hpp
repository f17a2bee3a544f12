#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>

#include "launcher/wire/job.pb.h"

namespace muster::relay {

/// A Slice's audience.
std::string audience_of(std::span<const size_t> hosts);
bool is_meant_for(const wire::Slice& slice, uint32_t host);

/// The children of the leader, or of an agent, in tree.proto's tree. It keeps each slice until they all have it, and
/// sends none of them more than a few ahead. It does no I/O.
class Branches {
 public:
  using Send = std::function<void(const wire::ToAgent&)>;

  /// A child that has yet to call. It has the slices up to `acked`, and those after it must still be kept here.
  void expect(uint32_t host, uint64_t acked = 0);
  void forget(uint32_t host);
  bool has(uint32_t host) const { return children_.contains(host); }
  bool all_called() const { return absent_ == 0; }

  /// A child's first ack opens the way to it, by `send`. Acks of other hosts are ignored.
  void take(const wire::SliceAck& ack, const Send& send);

  /// One that was added before is ignored.
  void add(wire::Slice slice);
  uint64_t last_number() const { return removed_ + kept_.size(); }

  /// The oldest slice, if every child has it.
  std::optional<wire::Slice> remove_delivered();
  uint64_t last_removed() const { return removed_; }

 private:
  struct Child {
    Send send;
    uint64_t acked = 0;
    uint64_t sent = 0;
  };
  struct Kept {
    wire::ToAgent message;
    size_t awaited_acks = 0;
  };

  Kept& kept(uint64_t number) { return kept_.at(number - removed_ - 1); }
  void count_acks(Child& child, uint64_t number);
  void feed(Child& child);

  std::map<uint32_t, Child> children_;
  size_t absent_ = 0;
  std::deque<Kept> kept_;
  uint64_t removed_ = 0;
};

}  // namespace muster::relay
