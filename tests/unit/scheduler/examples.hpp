// Hosts and jobs for the scheduling core, in a line each.
#pragma once

#include <algorithm>

#include "launcher/scheduler/core/core.hpp"

namespace muster::scheduler {

constexpr Time kDawn = 1'000'000 * kSecond;

/// node1, node2, ... with these CPUs.
inline wire::PoolSettings settings_with(const std::vector<int>& cpus) {
  wire::PoolSettings settings;
  for (const int count : cpus) {
    wire::HostSettings& host = *settings.add_hosts();
    host.set_name("node" + std::to_string(settings.hosts_size()));
    host.set_cpus(count);
  }
  return settings;
}

inline wire::Join example_join() {
  wire::Join join;
  join.mutable_facts()->set_cpus(1);
  join.mutable_facts()->set_memory_mb(8000);
  return join;
}

/// `attributes` are ClassAd lines, which may end in ';'. Returns the notes.
inline std::vector<std::string> submit_to(Core& core, int64_t cluster, uid_t user, std::string attributes, Time now,
                                          std::vector<std::string> procs = {""}) {
  std::ranges::replace(attributes, ';', '\n');
  classad::Ad ad = classad::Ad::parse(attributes);
  if (ad.find("MinHosts") != nullptr) ad.set_integer("JobUniverse", kParallelUniverse);
  std::vector<std::string> notes = core.submit(
      {.id = cluster, .account = {user}, .owner = "user" + std::to_string(user)}, std::move(ad), std::move(procs), now);
  core.begin(cluster, now);
  return notes;
}

/// Its leader ends with `result`, and then its agents.
inline void end_run(Core& core, RunId run, Time now, const wire::Result& result = {}) {
  const std::vector<Run::Hold> holds = core.runs().at(run).holds;
  core.leader_ended(run, result, now);
  for (const Run::Hold& hold : holds) core.agent_gone(run, hold.host, now);
}

}  // namespace muster::scheduler
