// The HTCondor slot that this process runs in.
#pragma once

#include <string>
#include <vector>

#include "launcher/classad/ad.hpp"

namespace muster::htcondor {

// Attributes by which `submit --to htcondor` instructs the job's copies of Muster.
constexpr const char* kOwnOutput = "MusterOwnOutput";
constexpr const char* kOwnError = "MusterOwnError";
constexpr const char* kHasLineMarks = "MusterLineMarks";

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
  /// Where the job started: `scratch`, or its own folder.
  std::string folder;
  /// This process is the job's executable, and not called by a script.
  bool is_executable = false;

  bool sends_files_at_exit() const { return transfers_files && is_executable; }
};

Slot this_slot();

/// Reads "Name = expression" lines as HTCondor writes them, and leaves out those that Muster cannot parse.
classad::Ad parse_ad(std::string_view text);

/// HTCondor's queue takes no line ends, so they travel as marks in arguments and the environment.
std::string with_line_marks(std::string_view text);
std::string without_line_marks(std::string_view text);

/// The path of one of this process's open files. Empty unless it is a plain one.
std::string file_behind(int descriptor);

}  // namespace muster::htcondor
