#include "launcher/agent/site_slot.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "launcher/os/failure.hpp"
#include "rank_mapper/host_list.hpp"
#include "rank_mapper/text.hpp"

namespace muster::agent {
namespace {

/// The CPUs that the slot shares with other jobs, or kOwnCpus.
constexpr const char* kMark = "MUSTER_SLOT_CPUS";
constexpr std::string_view kOwnCpus = "own";

constexpr std::array kSlotVariables = {kMark,
                                       "SLURMD_NODENAME",
                                       "SLURM_CPUS_ON_NODE",
                                       "SLURM_GPUS_ON_NODE",
                                       "ROCR_VISIBLE_DEVICES",
                                       "GPU_DEVICE_ORDINAL",
                                       "_CONDOR_PROCNO",
                                       "_CONDOR_SLOT",
                                       "_CONDOR_JOB_AD",
                                       "_CONDOR_JOB_IWD",
                                       "_CONDOR_MACHINE_AD",
                                       "_CONDOR_CHIRP_CONFIG",
                                       "_CONDOR_AssignedGPUs"};
/// By these HTCondor tells which slot an orphaned process belongs to.
constexpr std::string_view kAncestors = "_CONDOR_ANCESTOR_";

os::Environment slot_variables() {
  os::Environment variables = os::current_environment();
  std::erase_if(variables, [](const auto& variable) {
    return !variable.first.starts_with(kAncestors) && !std::ranges::contains(kSlotVariables, variable.first);
  });
  return variables;
}

size_t place_in(const std::string& node_list) {
  const std::vector<rank_mapper::HostEntry> nodes = rank_mapper::parse_host_list(node_list);
  const std::string own = os::environment_value("SLURMD_NODENAME");
  const auto found = std::ranges::find(nodes, own, &rank_mapper::HostEntry::name);
  if (found == nodes.end()) throw Failure("srun started an agent on " + own + ", which was not asked for");
  return found - nodes.begin();
}

}  // namespace

void take_site_slot(std::span<const std::string> how, const hardware::Hardware& hardware, wire::AgentOrder& order) {
  const bool by_srun = how[0] == "srun";
  order.set_index(by_srun ? place_in(how[1]) : parse_integer(how[1]).value_or(0));
  const int count =
      rank_mapper::parse_count(by_srun ? os::environment_value("SLURM_CPUS_ON_NODE") : how[2], "the slot's CPU count");
  const rank_mapper::CpuList visible = rank_mapper::cpu_ids(hardware.cpus());
  const bool shared = std::ssize(visible) > count;
  if (shared) order.mutable_cpus()->Assign(visible.begin(), visible.begin() + count);
  ::setenv(kMark, shared ? rank_mapper::format_cpu_list(visible).c_str() : std::string(kOwnCpus).c_str(), 1);
  if (!by_srun) order.set_work_folder(os::environment_value("_CONDOR_JOB_IWD"));
  const std::string gpus = os::environment_value("CUDA_VISIBLE_DEVICES");
  for (const std::string_view gpu : words(gpus, ",")) order.add_gpus(std::string(gpu));
}

void fit_to_site_slot(os::Command& command) {
  static const std::string mark = os::environment_value(kMark);
  if (mark.empty()) return;
  static const os::Environment own = slot_variables();
  os::Environment& environment = *command.environment;
  std::erase_if(environment, [](const auto& variable) { return variable.first.starts_with(kAncestors); });
  for (const auto& [name, value] : own) environment[name] = value;
  if (mark == kOwnCpus) return;
  command.cpus.clear();
  environment["MUSTER_CPU_LIST"] = mark;
}

}  // namespace muster::agent
