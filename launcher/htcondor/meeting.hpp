// How the copies of one command find each other, when HTCondor has started one on each node of a parallel job.
//
// They use files in the job's spool folder on the submit host, which no other account can read. Each other node
// writes one, and waits for node 0's answer. The names hold the job's attempt, because the folder outlives it, and the
// number of the call, because a script may make several.
#pragma once

#include <chrono>
#include <optional>

#include "launcher/htcondor/chirp.hpp"
#include "launcher/htcondor/slot.hpp"

namespace muster::htcondor {

class Meeting {
 public:
  /// A job of one node needs no Chirp.
  explicit Meeting(const Slot& slot);

  /// On node 0: what each of the others brought, in order. Throws if one does not come in time.
  std::vector<std::string> gather();
  void answer(std::string_view text);

  /// On any other node: returns node 0's answer.
  std::string join(std::string_view brought);

 private:
  std::string await(size_t node);
  std::string file_of(size_t node) const;

  const Slot& slot_;
  std::optional<Chirp> chirp_;
  std::string stem_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  bool told_of_wait_ = false;
};

}  // namespace muster::htcondor
