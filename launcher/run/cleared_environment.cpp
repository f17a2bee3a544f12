#include "launcher/run/cleared_environment.hpp"

#include <unistd.h>

#include <format>

#include "launcher/meter/proc.hpp"
#include "launcher/os/process.hpp"
#include "rank_mapper/input_error.hpp"

namespace muster::run {

void refuse_if_environment_was_cleared() {
  if (!os::environment_value("MUSTER_JOB").empty()) return;
  for (pid_t above = ::getppid(); above > 1; above = meter::read_stat(above).parent) {
    if (os::read_file_or_empty(std::format("/proc/{}/comm", above)) != "muster-agent\n") continue;
    throw InputError(
        "this launch is inside a Muster job, but its environment was cleared, so it cannot reach the job's slots; pass "
        "the job's variables on, as in env={**os.environ, ...}");
  }
}

}  // namespace muster::run
