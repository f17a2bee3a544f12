// What a job's ad says to run.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launcher/classad/ad.hpp"

namespace muster::submit {

/// Paths are absolute. A file that the job does not have is empty.
struct NodeCommand {
  /// The executable, then its arguments.
  std::vector<std::string> arguments;
  /// All of the job's own: PATH, HOME and USER, what `getenv` took, and `environment`.
  std::map<std::string, std::string> environment;
  /// The names that `environment` set, and that were not merely inherited.
  std::vector<std::string> chosen_variables;
  std::string folder;
  std::string input;
  std::string output;
  std::string error;
  /// As the submit file has them.
  std::string transfer_input;
  std::optional<std::string> transfer_output;
  std::string output_remaps;
};

/// `text` with the node's number wherever the submit file said $(Node).
std::string with_node(std::string text, int64_t node);

/// Fills in $(Node), and $$() from `host` where one is given. A $$() that the host cannot fill is an InputError.
NodeCommand node_command(const classad::Ad& proc, int node, const classad::Ad* host = nullptr);

/// A job whose executable is mpirun or one of its kin. The executable itself is never run.
struct StarterCall {
  /// An mpirun command line, without the first word.
  std::vector<std::string> arguments;
  /// The MPI installation whose bin and lib folders the ranks get, if one is known.
  std::string prefix;
  /// From +MusterRanksPerSlot or openmpiscript's USE_OPENMP. Unset: one rank for each reserved CPU.
  std::optional<int> ranks_per_slot;
};

/// `host` is node 0's, for $$().
std::optional<StarterCall> starter_call(const classad::Ad& proc, const classad::Ad* host = nullptr);

}  // namespace muster::submit
