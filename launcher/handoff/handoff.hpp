// `muster submit --to`: a submit file goes to the scheduler that a site already has.
#pragma once

#include "launcher/submit/submit_file.hpp"

namespace muster::handoff {

struct Request {
  /// A file, or "-".
  std::string path;
  submit::Submitter submitter;
  bool dry_run = false;
  bool wait = false;
  bool terse = false;
  /// What the file holds.
  std::string text;
};

/// `system` is "htcondor" or "slurm". Returns the command's exit code.
int submit_to(const std::string& system, Request request);

// Their submitter gives a stand-in for the cluster number, since the job has none until the other system has taken it.
int submit_to_htcondor(const Request& request);
int submit_to_slurm(const Request& request);

/// Prints the number of a job that `system` has taken.
void announce(const Request& request, std::string_view system, std::string_view job);

}  // namespace muster::handoff
