#include "launcher/handoff/handoff.hpp"

#include <cstdio>

#include <fmt/core.h>

#include "launcher/submit/job_draft.hpp"
#include "rank_mapper/text.hpp"

namespace muster::handoff {

int submit_to(const std::string& system, Request request) {
  request.submitter.new_cluster = [] { return submit::kTrialCluster; };
  if (equal_ignoring_case(system, "htcondor")) return submit_to_htcondor(request);
  if (equal_ignoring_case(system, "slurm")) return submit_to_slurm(request);
  throw InputError(fmt::format("--to takes htcondor or slurm, but got '{}'", system));
}

void announce(const Request& request, std::string_view system, std::string_view job) {
  fmt::print("{}\n", request.terse ? std::string(job) : fmt::format("Submitted to {} as job {}.", system, job));
  std::fflush(stdout);
}

}  // namespace muster::handoff
