#pragma once

#include "launcher/leader/hosts.hpp"
#include "launcher/leader/plan.hpp"
#include "launcher/relay/branches.hpp"

namespace muster::leader {

/// The leader's side of tree.proto: says one thing to many hosts, through their agents where that saves work.
class Tree {
 public:
  /// Adds what only one host gets. Its argument is an index into the audience.
  using AddOwnPart = std::function<void(size_t, wire::ToAgent&)>;

  /// Throws a Failure if the job's MUSTER_FAN_OUT is no number.
  Tree(const Hosts& hosts, const Plan& plan, std::function<void(const std::string&)> on_step);

  const std::vector<size_t>& everyone() const { return everyone_; }

  /// Whether so many hosts are better reached through the tree, given enough to say.
  bool suits(size_t audience_size) const;

  /// Each host gets `common` and its own part as one message, in order with those sent to it directly.
  void send(std::span<const size_t> audience, wire::ToAgent common, const AddOwnPart& add_own_part);

  /// The same, but always through the tree. Without own parts it costs nothing for each host, and keeps its order only
  /// among broadcasts. `on_delivered` is called when all hosts have it.
  void broadcast(std::span<const size_t> audience, const wire::ToAgent& common, const AddOwnPart& add_own_part,
                 os::Callback on_delivered = nullptr);

  void take(size_t host, const wire::TreeUp& message);

  /// The job is ending, and its agents drop what is under way.
  void stop() { stopped_ = true; }

 private:
  /// The hosts form a heap in which the leader comes before the first.
  std::span<const size_t> children_from(size_t first) const;
  std::span<const size_t> children_of(size_t host) const { return children_from((host + 1) * fan_out_); }
  void grow();
  void place(size_t host, const wire::Contact* parent);
  void place_children(size_t parent, uint32_t port);
  void take_over(size_t host, uint64_t acked);

  const Hosts& hosts_;
  std::function<void(const std::string&)> on_step_;
  size_t fan_out_ = 8;
  /// Up to these, sending to each host is faster than growing a tree.
  size_t most_direct_hosts_ = 32;
  size_t most_direct_bytes_ = size_t{1} << 20;
  std::vector<size_t> everyone_;
  bool on_loopback_ = false;
  std::map<size_t, std::string> keys_;
  relay::Branches branches_;
  /// By the number of a broadcast's last slice.
  std::map<uint64_t, os::Callback> on_delivered_;
  bool stopped_ = false;
};

}  // namespace muster::leader
