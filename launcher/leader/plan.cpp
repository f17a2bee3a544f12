#include "launcher/leader/plan.hpp"

namespace muster::leader {

std::string job_variable(const Plan& plan, std::string_view name) {
  for (const auto* entries : {&plan.programs.at(0).environment(), &plan.job.environment()}) {
    for (const mpi::Entry& entry : *entries) {
      if (entry.name() == name) return entry.value();
    }
  }
  return "";
}

}  // namespace muster::leader
