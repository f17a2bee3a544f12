#include "launcher/variables/outer_job.hpp"

#include <algorithm>

#include "launcher/variables/threads.hpp"
#include "rank_mapper/text.hpp"

namespace muster::variables {
namespace {

std::string value_in(const os::Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  return found != environment.end() ? found->second : "";
}

/// As it is written in one of HTCondor's ad files.
std::string attribute_in(const std::string& path, std::string_view name) {
  const std::string ad = path.empty() ? "" : os::read_file_or_empty(path);
  for (const std::string_view line : words(ad, "\r\n")) {
    const size_t equals = line.find('=');
    if (equal_ignoring_case(trim(line.substr(0, equals)), name)) return std::string(trim(line.substr(equals + 1)));
  }
  return "";
}

}  // namespace

void remove_slot_wide_thread_variables(os::Environment& environment) {
  // In Muster's own jobs, what is still there is the script's choice.
  if (environment.contains("MUSTER_SOCKET")) return;
  std::string slot_cpus = attribute_in(value_in(environment, "_CONDOR_MACHINE_AD"), "Cpus");
  if (slot_cpus.empty()) slot_cpus = value_in(environment, "SLURM_CPUS_ON_NODE");
  if (slot_cpus.empty()) return;
  const std::string submitted = attribute_in(value_in(environment, "_CONDOR_JOB_AD"), "Environment");
  const std::vector<std::string_view> settings = words(submitted, "\"' ");
  for (const std::string& name : thread_variable_names(environment)) {
    if (value_in(environment, name) == slot_cpus && !std::ranges::contains(settings, name + "=" + slot_cpus))
      environment.erase(name);
  }
}

}  // namespace muster::variables
