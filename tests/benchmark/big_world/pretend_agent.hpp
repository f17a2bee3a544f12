#pragma once

#include "launcher/wire/job.pb.h"

namespace muster::benchmark {

constexpr int kRanksPerHost = 128;

/// Plays the agents of hosts 1 to `last` until the leader hangs up on them. Each joins every fence, the first with 100
/// bytes for each rank, and reports its ranks' lives. They take what their parents send, and relay nothing.
void play_agents(const wire::Contact& leader, int last);

}  // namespace muster::benchmark
