#include <format>

#include "launcher/os/machine.hpp"
#include "launcher/pool/admin/settings.hpp"
#include "rank_mapper/text.hpp"

namespace muster::pool {

wire::HostSettings settings_for_host(const rank_mapper::HostEntry& entry, bool simulated) {
  static const std::string own_name = os::host_name();
  const bool is_this_host = entry.name == "localhost" || equal_ignoring_case(entry.name, own_name) ||
                            equal_ignoring_case(entry.name, own_name.substr(0, own_name.find('.')));
  wire::HostSettings host;
  host.set_name(entry.name);
  host.set_user(entry.user);
  host.set_cpus(entry.bare ? 0 : entry.slots.value_or(0));
  host.set_simulated(simulated);
  host.set_local(simulated || (is_this_host && entry.user.empty()));
  return host;
}

wire::PoolSettings settings_for_hosts(std::string_view list, bool simulated) {
  wire::PoolSettings settings;
  for (const rank_mapper::HostEntry& entry : rank_mapper::parse_host_list(list)) {
    *settings.add_hosts() = settings_for_host(entry, simulated);
  }
  return settings;
}

std::string commented_settings(std::string_view hosts) {
  return std::format(
      R"(# A Muster pool. `muster pool up` starts it, and `muster pool reload` applies a change without harming jobs.

# placement = "spread"        # or "distinct" or "pack", for jobs that do not say
# default_run_time = "12h"    # for jobs that do not say; limits let short jobs fill the gaps
# max_run_time = "7d"
# max_restarts = 3            # of a job that loses a host, before it is held
# thread_variables = ["APP_THREADS"]  # set to each rank's CPU count, like OMP_NUM_THREADS
# port = 9620                 # where hosts call; `muster pool join` needs a fixed one

[[hosts]]                     # repeat this block for hosts that differ
names = "{}"
# cpus = 64                   # these three are detected unless declared
# memory = "256G"
# gpus = 4                    # or their ids: ["0", "2"]
# slots = 8                   # equal static slots, in place of one partitionable slot
# start = 'Owner != "guest"'  # a ClassAd expression, with the job as TARGET
# parallel_only = true
# group = "switch1"           # a parallel job stays within one group
# attributes = {{ Rack = 3, HasScratch = true }}
# gpu_attributes = {{ Capability = 8.0, GlobalMemoryMb = 81920 }}

# [limits]                    # for each user
# max_cpus = 128
# max_running = 100
# max_queued = 10000

# [users.NAME]                # for one user, over those
# max_cpus = 512
# share = 2                   # twice the usual fair share
)",
      hosts);
}

}  // namespace muster::pool
