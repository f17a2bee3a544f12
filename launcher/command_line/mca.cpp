#include "launcher/command_line/mca.hpp"

#include <algorithm>
#include <array>
#include <format>

#include "launcher/os/fd.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/lines.hpp"
#include "rank_mapper/text.hpp"

namespace muster::command_line {
namespace {

bool is_on(const Setting& parameter) {
  const std::string word = lower_case(trim(parameter.value));
  if (const auto number = parse_integer(word)) return *number != 0;
  if (is_one_of(word, "true t yes y enabled")) return true;
  if (word.empty() || is_one_of(word, "false f no n disabled")) return false;
  throw InputError(std::format("'{}' is neither on nor off: write 1 or 0", parameter.value));
}

bool steer_placement(Draft& draft, const Setting& parameter, std::string_view name) {
  if (name == "rmaps_base_oversubscribe") {
    if (is_on(parameter)) draft.oversubscribe = true;
  } else if (name == "rmaps_base_no_oversubscribe") {
    if (is_on(parameter)) draft.oversubscribe = false;
  } else if (is_one_of(name, "rmaps_base_mapping_policy rmaps_default_mapping_policy")) {
    // This is how Open MPI 5 is told to oversubscribe, and a later --map-by must not undo that.
    if (lower_case(parameter.value).contains(":oversubscribe")) draft.oversubscribe = true;
    draft.map_by = parameter;
  } else if (is_one_of(name, "rmaps_base_ranking_policy rmaps_default_ranking_policy")) {
    draft.rank_by = parameter;
  } else if (is_one_of(name, "hwloc_base_binding_policy hwloc_default_binding_policy")) {
    draft.bind_to = parameter;
  } else if (name == "hwloc_base_use_hwthreads_as_cpus") {
    draft.request.mapping.hardware_threads = is_on(parameter);
  } else if (is_one_of(name, "orte_rankfile rmaps_rank_file_path")) {
    draft.rank_file = parameter;
  } else if (is_one_of(name, "orte_default_hostfile prte_default_hostfile")) {
    draft.default_host_file = parameter.value == "none" ? std::nullopt : std::optional(parameter);
  } else {
    return false;
  }
  return true;
}

bool steer(Draft& draft, const Setting& parameter, std::string_view name) {
  if (name == "hwloc_base_report_bindings") {
    draft.request.report_bindings = is_on(parameter);
  } else if (name == "mca_base_env_list") {
    for (const std::string_view item : words(parameter.value, ";")) draft.export_variable(draft.job, item);
  } else {
    return steer_placement(draft, parameter, name);
  }
  return true;
}

/// Whether a parameter is one of the frameworks', or selects one of them.
bool belongs_to(std::string_view name, std::string_view frameworks) {
  return is_one_of(name.substr(0, name.find('_')), frameworks);
}

/// Those that would move ranks or change how a job ends, and that Muster has no way to follow.
bool changes_job(const Setting& parameter, std::string_view name) {
  if (name.ends_with("_verbose") || name.contains("_display_")) return false;
  if (name == "orte_abort_on_non_zero_status") return !is_on(parameter);
  if (is_one_of(name, "orte_allowed_exit_without_sync orte_enable_recovery orte_tag_output orte_timestamp_output")) {
    return is_on(parameter);
  }
  return belongs_to(name, "rmaps") || is_one_of(name,
                                                "orte_fork_agent orte_set_default_slots orte_output_filename "
                                                "orte_default_dash_host hwloc_default_cpu_list hwloc_base_cpu_list "
                                                "hwloc_base_cpu_set hwloc_base_slot_list hwloc_base_bind_to_core "
                                                "hwloc_base_bind_to_socket");
}

/// Its hosts are then given, and a default host file is for other times.
bool has_allocation(const Caller& caller) {
  constexpr std::array kSigns = {"MUSTER_JOB", "_CONDOR_JOB_AD", "SLURM_JOB_ID", "PBS_NODEFILE", "PE_HOSTFILE"};
  return caller.is_submitted ||
         std::ranges::any_of(kSigns, [&](const char* name) { return caller.environment.contains(name); });
}

}  // namespace

void apply_mca(Draft& draft, const Setting& parameter, std::string_view name, std::string_view prefix) {
  if (name.empty() || name.starts_with('-') || name.contains('=')) {
    throw InputError("write a parameter's name, then its value, as in --mca btl self,tcp");
  }
  if (steer(draft, parameter, name)) return;
  if (changes_job(parameter, name)) {
    throw InputError("this parameter cannot be honoured: 'mpirun --help' lists the options that place ranks");
  }
  const bool for_launcher =
      prefix == "PRTE" || (prefix == "OMPI" && name != "orte_base_help_aggregate" &&
                           belongs_to(name, "plm ras rmaps routed oob odls iof ess schizo grpcomm orte prte pmix"));
  if (for_launcher) {
    draft.note_no_effect(parameter.source, "Muster starts the ranks itself");
  } else {
    draft.job.variables[std::format("{}_MCA_{}", prefix, name)] = parameter.value;
  }
}

std::map<std::string, Setting> users_mca_file(const Variables& environment) {
  const auto home = environment.find("HOME");
  std::map<std::string, Setting> parameters;
  if (home == environment.end()) return parameters;
  const std::string path = home->second + "/.openmpi/mca-params.conf";
  for (const auto& [name, value] : parse_settings(os::read_file_or_empty(path)))
    parameters[name] = {std::format("{} in {}", name, path), value};
  return parameters;
}

void apply_inherited_mca(Draft& draft, const Setting& parameter, std::string_view name) {
  // Inside a job Muster itself sets host files and binding policies, for a script that reaches a real mpirun.
  const bool in_job = draft.caller.environment.contains("MUSTER_JOB");
  if (parameter.value.empty() || (in_job && name.ends_with("_binding_policy"))) return;
  if (name.ends_with("_hostfile") && has_allocation(draft.caller)) return;
  blame(parameter.source, [&] {
    // A site's modules may have set it, so refusing would leave the user stuck.
    if (!steer(draft, parameter, name) && changes_job(parameter, name))
      draft.note_no_effect(parameter.source, "Muster cannot honour this parameter");
  });
}

void apply_steering_variables(Draft& draft) {
  const Variables& variables = draft.caller.environment;
  const bool in_job = variables.contains("MUSTER_JOB");
  for (const auto& [name, value] : variables) {
    if (value.empty()) continue;
    const Setting variable{name, value};
    if (name.starts_with("OMPI_MCA_") || name.starts_with("PRTE_MCA_")) {
      apply_inherited_mca(draft, variable, std::string_view(name).substr(std::string_view("OMPI_MCA_").size()));
    } else if (name == "HYDRA_HOST_FILE" && !in_job) {
      draft.default_host_file = variable;
    } else if (name == "HYDRA_IFACE") {
      draft.request.interface = value;
    } else if (name == "MPIEXEC_TIMEOUT") {
      blame(name, [&] { draft.set_time_limit(variable.value); });
    }
  }
}

}  // namespace muster::command_line
