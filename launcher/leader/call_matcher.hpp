// A script that calls mpirun runs on every node, and one world must come of it. Node 0's call leads: it launches once
// each other node has made the same call, ended or gone idle. The others follow: they wait, and get its exit code.
//
// Calls are paired by their command lines rather than counted, since calls made in the background arrive in any order.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launcher/leader/monitor.hpp"

namespace muster::leader {

class CallMatcher {
 public:
  using CallId = uint64_t;

  struct Follower {
    CallId call = 0;
    int rank = 0;
    std::string signature;
  };
  struct Release {
    CallId follower = 0;
    int exit_code = 0;
  };
  struct Mismatch {
    Follower follower;
    std::string leading_signature;
  };

  explicit CallMatcher(size_t node_count) : unjoined_(node_count) {}

  void lead(CallId call, std::string signature);
  /// True if its leading call has launched already.
  bool follow(Follower follower);
  void launched(CallId leading_call) { leads_.at(leading_call).launched = true; }
  void finish(CallId leading_call, int exit_code);

  /// Followers whose leading call is over, each once.
  std::vector<Release> take_releases() { return std::exchange(releases_, {}); }

  bool may_launch(CallId leading_call, std::span<const RankState> nodes) const;

  /// A node that waits in one call while node 0 has made another. It may yet clear, if both make several at once.
  std::optional<Mismatch> mismatch() const;

  /// Followers that node 0 has not led yet, each once.
  std::vector<Follower> take_unmatched() { return std::exchange(unmatched_, {}); }

 private:
  struct Lead {
    std::string signature;
    std::vector<CallId> followers;
    bool launched = false;
    std::optional<int> exit_code;
  };

  /// Null if node 0 has not made that call.
  const Lead* join(const Follower& follower);

  std::map<CallId, Lead> leads_;
  /// For each node, the leading calls that it has not made.
  std::vector<std::vector<CallId>> unjoined_;
  std::vector<Follower> unmatched_;
  std::vector<Release> releases_;
};

}  // namespace muster::leader
