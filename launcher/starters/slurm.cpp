#include "launcher/starters/slurm.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "launcher/os/capture.hpp"
#include "launcher/os/process.hpp"
#include "launcher/starters/call_back.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::starters {
namespace {

using rank_mapper::MapHost;

constexpr const char* kNodeList = "SLURM_JOB_NODELIST";

/// "4(x2),1" is 4, 4 and 1.
std::vector<int> counts_in(const char* variable, size_t nodes) {
  const std::string text = os::environment_value(variable);
  std::vector<int> counts;
  for (const std::string_view run : words(text, ",")) {
    const std::vector<std::string_view> parts = words(run, "(x)");
    if (parts.empty() || counts.size() > nodes) break;
    counts.insert(counts.end(), parts.size() > 1 ? rank_mapper::parse_count(parts[1], variable) : 1,
                  rank_mapper::parse_count(parts[0], variable));
  }
  return counts;
}

/// Short, unless -H has changed it.
std::string node_list(std::span<const MapHost> hosts) {
  std::vector<std::string> names;
  for (const MapHost& host : hosts) names.push_back(host.name);
  const std::string whole = os::environment_value(kNodeList);
  const bool is_whole =
      std::ranges::equal(rank_mapper::parse_host_list(whole), names, {}, &rank_mapper::HostEntry::name);
  return is_whole ? whole : join(names, ",");
}

/// Without what describes the user's tasks, which would give an agent one task's share of its node.
os::Environment srun_environment() {
  os::Environment environment = os::current_environment();
  std::erase_if(environment, [](const auto& variable) {
    const std::string& name = variable.first;
    return (name.starts_with("SLURM_") || name.starts_with("SRUN_")) &&
           (name.ends_with("_PER_TASK") || name.starts_with("SLURM_NTASKS") || name.starts_with("SLURM_CPU_BIND") ||
            name == "SLURM_DISTRIBUTION" || name == "SLURM_HOSTFILE" || name == "SLURM_EXACT");
  });
  return environment;
}

std::string explain(const std::string& errors) {
  std::vector<std::string> lines;
  for (const std::string_view line : words(errors, "\n")) {
    if (lines.size() < 3 && line.find("cpu-bind") == std::string_view::npos) lines.emplace_back(line);
  }
  return fmt::format("srun could not start {} on every node: {}", agent_program(), join(lines, "; "));
}

}  // namespace

bool is_inside_slurm() {
  return !os::environment_value("SLURM_JOB_ID").empty() && !os::environment_value(kNodeList).empty();
}

std::vector<MapHost> slurm_allocation() {
  const std::vector<rank_mapper::HostEntry> nodes = rank_mapper::parse_host_list(os::environment_value(kNodeList));
  const std::vector<int> cpus = counts_in("SLURM_JOB_CPUS_PER_NODE", nodes.size());
  if (cpus.size() != nodes.size()) {
    throw InputError(fmt::format("SLURM_JOB_CPUS_PER_NODE describes {}, and {} names {}; leave both as Slurm set them",
                                 count_of(std::ssize(cpus), "node"), kNodeList, nodes.size()));
  }
  // Inside a step, as in `srun --pty bash`, the tasks are that step's, and say nothing of the job.
  const bool in_step = !os::environment_value("SLURM_STEP_NUM_TASKS").empty();
  const std::vector<int> tasks = counts_in("SLURM_TASKS_PER_NODE", nodes.size());
  std::vector<MapHost> hosts;
  for (const rank_mapper::HostEntry& node : nodes) {
    const size_t index = hosts.size();
    hosts.push_back({.name = node.name, .aliases = {node.name}, .slots = cpus[index], .reserved = true});
    if (!in_step && tasks.size() == nodes.size()) hosts.back().rank_limit = tasks[index];
  }
  return hosts;
}

wire::Result run_with_srun(os::EventLoop& loop, std::vector<MapHost> hosts, leader::Settings settings) {
  const size_t count = hosts.size();
  const std::string nodes = node_list(hosts);
  std::optional<leader::Leader> leader(std::in_place, loop, std::move(hosts), std::move(settings));
  std::optional<CallBack> call_back(std::in_place, loop, *leader);
  // srun copies its standard input to every task.
  const os::Fd order = os::memory_file(call_back->order());
  const os::Fd errors = os::memory_file();
  const pid_t srun = os::spawn(
      {.arguments = {"srun", fmt::format("--nodes={}", count), fmt::format("--ntasks={}", count), "--nodelist=" + nodes,
                     "--ntasks-per-node=1", "--whole", "--overlap", "--mpi=none", "--cpu-bind=none", "--input=all",
                     "--kill-on-bad-exit=1", "--chdir=/", "--job-name=muster", agent_program(), "srun", nodes},
       .environment = srun_environment(),
       .descriptors = {order.get(), -1, errors.get()}});
  const os::ExitWatch step(loop, srun, [&] {
    const std::string why = explain(os::read_memory_file(errors));
    for (size_t index = 0; leader && index < count; ++index) leader->agent_ended(index, why);
  });
  wire::Result result = leader->run();
  call_back.reset();
  leader.reset();
  if (!reap_soon(loop, srun)) step.send_signal(SIGTERM);
  return result;
}

}  // namespace muster::starters
