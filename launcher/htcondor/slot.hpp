// The HTCondor slot that this process runs in.
#pragma once

#include <string>
#include <vector>

#include "launcher/classad/ad.hpp"

namespace muster::htcondor {

bool is_inside_slot();

struct Slot {
  classad::Ad job;
  /// Its number in the job.
  size_t node = 0;
  /// Those that the job asked for. A static slot can have more.
  int cpus = 1;
  int all_cpus = 1;
  /// Every node's slot, as "slot1_2@node1". A job outside the parallel universe has one.
  std::vector<std::string> nodes;
  std::string scratch;
  /// HTCondor copied the job's files here, and will copy its results back.
  bool transfers_files = false;
};

Slot this_slot();

/// Reads "Name = expression" lines as HTCondor writes them, and leaves out those that Muster cannot parse.
classad::Ad parse_ad(std::string_view text);

}  // namespace muster::htcondor
