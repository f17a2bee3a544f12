// HTCondor ends a job when node 0 exits, and cuts short the files that other nodes are still sending back. And of
// nodes that share an output file, the last to send it wins. So node 0 must go last, and only the job's log tells when
// another node's files have arrived.
#pragma once

#include <optional>

#include "launcher/htcondor/chirp.hpp"
#include "launcher/htcondor/slot.hpp"

namespace muster::htcondor {

/// The job's files are sent back when this process exits.
bool sends_files_at_exit(const Slot& slot);

class Departures {
 public:
  /// On node 0, before any other node can exit.
  explicit Departures(const Slot& slot);

  void await();

 private:
  const Slot& slot_;
  std::optional<Chirp> chirp_;
  std::optional<int64_t> log_;
};

}  // namespace muster::htcondor
