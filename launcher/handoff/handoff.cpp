#include "launcher/handoff/handoff.hpp"

#include <unistd.h>

#include <cstdio>
#include <format>
#include <print>

#include "launcher/os/fd.hpp"
#include "launcher/submit/job_draft.hpp"
#include "rank_mapper/text.hpp"

namespace muster::handoff {
namespace {

/// It is later replaced wherever it stands, so it must be a number that the user has not written.
int64_t cluster_stand_in(const Request& request) {
  std::string written = request.text + request.submitter.folder + join(request.submitter.assignments, " ");
  for (const auto& variable : request.submitter.environment) written += variable.second;
  int64_t number = submit::kTrialCluster;
  while (written.contains(std::to_string(number))) ++number;
  return number;
}

}  // namespace

int submit_to(const std::string& system, Request request) {
  const bool is_htcondor = equal_ignoring_case(system, "htcondor");
  if (!is_htcondor && !equal_ignoring_case(system, "slurm"))
    throw InputError(std::format("--to takes htcondor or slurm, but got '{}'", system));
  request.text = request.path == "-" ? os::read_all(STDIN_FILENO, "standard input", submit::kMaxFileBytes)
                                     : os::read_file(request.path, submit::kMaxFileBytes);
  request.submitter.new_cluster = [number = cluster_stand_in(request)] { return number; };
  return is_htcondor ? submit_to_htcondor(request) : submit_to_slurm(request);
}

void announce(const Request& request, std::string_view system, std::string_view job) {
  std::println("{}", request.terse ? std::string(job) : std::format("Submitted to {} as job {}.", system, job));
  std::fflush(stdout);
}

}  // namespace muster::handoff
