// What `muster run` or an mpirun command line asks for, whichever dialect it was said in.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rank_mapper/host_list.hpp"
#include "rank_mapper/rank_map.hpp"

namespace muster::usage {
struct Command;
}

namespace muster::command_line {

using Variables = std::map<std::string, std::string>;

struct Program {
  /// The program as it was named, then its arguments.
  std::vector<std::string> arguments;
  /// Absolute.
  std::string folder;
  /// Set for this program alone, over the request's.
  Variables environment;
};

struct LaunchRequest {
  /// Help or version text. If there is any, it is printed and nothing is launched.
  std::string reply;
  /// To be shown before the launch: options that were accepted and have no effect.
  std::vector<std::string> notes;

  /// One for each of `mapping.programs`.
  std::vector<Program> programs;
  rank_mapper::MapRequest mapping;
  /// From -H or a host file. Empty if the user named none.
  std::vector<rank_mapper::HostEntry> hosts;

  /// The ranks' whole environment: the caller's, with -x, -genv, --mca, --prefix and their kin applied.
  Variables environment;
  /// The names in `environment` that options set, and that were not merely inherited.
  std::vector<std::string> chosen_variables;
  /// The network interface that MPI's TCP must use.
  std::string interface;
  /// Unset: each rank sees all its slot's GPUs.
  std::optional<int> gpus_per_rank;

  /// The rank that gets standard input.
  std::optional<int> input_rank = 0;
  /// Put before each line of standard output and of standard error. "%r" is the rank.
  std::string output_label;
  std::string error_label;
  /// Files for the ranks' output, where "%r" is the rank. Their folders are made as needed.
  std::string output_file;
  std::string error_file;
  /// With files: output is shown as well.
  bool files_copy_output = false;

  /// Send the programs, the files that their arguments name, and `staged_files` to hosts that lack them.
  bool stage = false;
  std::vector<std::string> staged_files;

  std::optional<std::chrono::milliseconds> time_limit;
  /// `run` waits for a pool's busy cores; mpirun does not.
  bool may_queue = false;
  bool dry_run = false;
  bool json = false;
  bool report_bindings = false;
  bool report_usage = false;
  bool visible_cpus = false;
  bool verbose = false;
};

/// Where a command line was typed. Host files and app files are read from `folder`.
struct Caller {
  std::string folder;
  Variables environment;
  /// The name that mpirun was called by, such as "mpiexec.hydra". It settles the dialect if no option does.
  std::string starter;
  /// The line is a submit file's, whose hosts a scheduler gives.
  bool is_submitted = false;
};

const usage::Command& run_usage();
const usage::Command& mpirun_usage();

// Both throw an InputError that names the option.
LaunchRequest parse_run(std::span<const std::string> arguments, const Caller& caller);
LaunchRequest parse_mpirun(std::span<const std::string> arguments, const Caller& caller);

}  // namespace muster::command_line
