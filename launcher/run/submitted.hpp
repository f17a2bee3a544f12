#pragma once

#include "launcher/os/fd.hpp"

namespace muster::run {

/// A child of the scheduler's fork server, running as the job's owner: leads one attempt of a job, or writes its log.
int serve_scheduler(os::Fd socket);

}  // namespace muster::run
