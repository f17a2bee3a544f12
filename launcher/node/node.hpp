// A node daemon's link with its scheduler. Jobs go on whether or not the link is there.
#pragma once

#include "launcher/node/agents.hpp"
#include "launcher/wire/secure_link.hpp"

namespace muster::node {

class Node {
 public:
  Node(wire::NodeSetup setup, const rank_mapper::Topology& topology, const std::string& folder);

  /// Serves until it is told to stop or gets SIGTERM, which leaves the jobs running. With `on_joined`, it is a
  /// Failure not to get in at the first try. Returns whether it was told to stop, and has ended every job.
  bool serve(os::Callback on_joined);
  /// Ends all that an earlier daemon left.
  void clear();

 private:
  void call();
  void join(std::unique_ptr<wire::Link> link, std::string address);
  void hear(wire::ToNode& message);
  void lose(const std::string& why);
  void report(uint64_t run, const std::string& failure);
  void leave(bool end_runs);
  void leave_if_abandoned();

  wire::NodeSetup setup_;
  std::string folder_;
  wire::HostFacts facts_;
  os::EventLoop loop_;
  Agents agents_;
  std::unique_ptr<wire::SecureConnector> connector_;
  std::unique_ptr<wire::Link> link_;
  /// How this host reaches the scheduler's, where the leaders are.
  std::string scheduler_address_;
  os::Timer retry_;
  std::chrono::milliseconds pause_{};
  os::Callback on_joined_;
  std::string failure_;
  bool embedded_ = false;
  bool leaving_ = false;
  bool dismissed_ = false;
};

}  // namespace muster::node
