// Which of the job's nodes have ended and sent their files back. HTCondor tells that to the job's log and to no node.
#pragma once

#include <set>

#include "launcher/htcondor/chirp.hpp"
#include "launcher/htcondor/slot.hpp"

namespace muster::htcondor {

class EndedNodes {
 public:
  /// After a restart the log holds the ends of earlier attempts, so only those that come after this call count.
  EndedNodes(const Slot& slot, Chirp& chirp);

  /// Nothing if the job has no log in the text format, or the log has been removed or emptied.
  std::optional<bool> has(size_t node);

 private:
  void read_more();
  void take(std::string_view line);

  Chirp& chirp_;
  /// Empty if it cannot be used.
  std::string path_;
  /// How the job's events go on after their number.
  std::string job_;
  int64_t offset_ = 0;
  std::set<size_t> ended_;
};

}  // namespace muster::htcondor
