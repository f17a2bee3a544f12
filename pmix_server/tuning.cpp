#include "pmix_server/tuning.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "rank_mapper/lines.hpp"
#include "rank_mapper/text.hpp"

namespace muster::pmix_server {
namespace {

namespace fs = std::filesystem;

/// Components that only serve fabrics. With none there they can still take a second to find that out.
struct Exclusion {
  const char* framework;
  const char* components;
};
constexpr std::array kFabricComponents = {
    Exclusion{"mtl", "psm,psm2,ofi"}, Exclusion{"btl", "ofi,openib,uct,usnic"}, Exclusion{"pml", "ucx"},
    Exclusion{"osc", "ucx"},          Exclusion{"coll", "ucc,hcoll"},
};

constexpr std::array kNeedingFabric = {"cm", "hcoll", "ofi", "openib", "psm", "psm2", "ucc", "uct", "ucx", "usnic"};

std::string value_of(const Variables& variables, const std::string& name) {
  const auto found = variables.find(name);
  return found != variables.end() ? found->second : "";
}

/// Adds a file's "name = value" lines, under `prefix`, to settings that do not have them yet.
void read_settings(const fs::path& path, const std::string& prefix, Variables& settings) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  for (const auto& [name, value] : parse_settings(text.view())) settings.emplace(prefix + name, value);
}

/// The user's and the site's files, as the variables that would replace them.
Variables settings_in_files(const std::string& library, const Variables& environment) {
  const fs::path home = value_of(environment, "HOME");
  fs::path prefix = value_of(environment, "OPAL_PREFIX");
  const fs::path folder = fs::path(library).parent_path().lexically_normal();
  if (prefix.empty()) prefix = folder.parent_path();
  const bool from_distribution = library.empty() || prefix == "/lib" || prefix == "/usr" ||
                                 prefix.string().starts_with("/usr/lib") || prefix == "/";
  const std::string mca = "OMPI_MCA_";
  Variables settings;
  read_settings(home / ".openmpi/mca-params.conf", mca, settings);
  read_settings(prefix / "etc/openmpi-mca-params.conf", mca, settings);
  if (from_distribution) {
    read_settings("/etc/openmpi/openmpi-mca-params.conf", mca, settings);
    read_settings("/etc/openmpi-x86_64/openmpi-mca-params.conf", mca, settings);
  }
  for (const fs::path& ucx : {home / "ucx.conf", prefix / "etc/ucx/ucx.conf", fs::path("/etc/ucx/ucx.conf")}) {
    read_settings(ucx, "", settings);
  }
  return settings;
}

bool names_own_settings_files(const Variables& environment) {
  constexpr std::array kNames = {"OMPI_MCA_mca_base_param_files", "OMPI_MCA_mca_param_files", "OPAL_SYSCONFDIR",
                                 "OMPI_MCA_mca_base_param_file_prefix", "OMPI_MCA_mca_base_envar_file_prefix"};
  return std::any_of(kNames.begin(), kNames.end(), [&](const char* name) { return environment.contains(name); });
}

/// A variable replaces a file's value, so the file's exclusions are repeated. A list of components to use is left
/// alone, and if it names one for fabrics, that may rest on any of the others.
Variables fabric_exclusions(const Variables& environment, const Variables& in_files) {
  Variables exclusions;
  for (const auto& [framework, components] : kFabricComponents) {
    const std::string name = std::string("OMPI_MCA_") + framework;
    const std::string chosen = value_of(environment.contains(name) ? environment : in_files, name);
    if (!chosen.empty() && !chosen.starts_with('^')) {
      for (const std::string_view component : words(chosen, ", ")) {
        if (std::ranges::contains(kNeedingFabric, component)) return {};
      }
    } else if (!environment.contains(name)) {
      exclusions[name] = (chosen.empty() ? "^" : chosen + ",") + components;
    }
  }
  return exclusions;
}

}  // namespace

Variables default_variables(const Surroundings& surroundings, const Variables& environment) {
  const Variables in_files = settings_in_files(surroundings.library, environment);
  const auto is_set = [&](const std::string& name) { return environment.contains(name) || in_files.contains(name); };
  Variables added;
  const auto suggest = [&](const std::string& name, const std::string& value) {
    if (!is_set(name)) added[name] = value;
  };

  // Segments are named by a short hash of the job, so two jobs in /dev/shm itself could meet.
  for (const char* user : {"btl_vader", "btl_sm", "osc_sm", "osc_rdma"}) {
    suggest(std::string("OMPI_MCA_") + user + "_backing_directory", surroundings.folder);
  }
  if (surroundings.crowded) {
    suggest("OMPI_MCA_mpi_oversubscribe", "1");
    suggest("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1");
  }
  if (!surroundings.has_fabric && !surroundings.has_gpu) {
    // UCX otherwise spends 400 ms in each rank patching mmap, for a cache that only those devices use.
    suggest("UCX_MEM_EVENTS", "n");
    if (!surroundings.library.empty() && !names_own_settings_files(environment)) {
      added.merge(fabric_exclusions(environment, in_files));
    }
  }
  if (!surroundings.interfaces.empty()) {
    const std::string list = join(surroundings.interfaces, ",");
    // Open MPI refuses to have both a list to include and one to exclude.
    const std::string include = "OMPI_MCA_btl_tcp_if_include";
    const std::string exclude = "OMPI_MCA_btl_tcp_if_exclude";
    if (!surroundings.interfaces_chosen) {
      if (!is_set(exclude)) suggest(include, list);
    } else if (is_set(exclude)) {
      added[exclude] = join(surroundings.other_interfaces, ",");
    } else {
      added[include] = list;
    }
    if (!surroundings.has_fabric) suggest("UCX_NET_DEVICES", list);
    suggest("FI_TCP_IFACE", surroundings.interfaces[0]);
    suggest("FI_SOCKETS_IFACE", surroundings.interfaces[0]);
  }
  return added;
}

Variables identity_variables(const RankIdentity& identity) {
  const std::string rank = std::to_string(identity.rank);
  const std::string size = std::to_string(identity.size);
  const std::string local_rank = std::to_string(identity.local_rank);
  const std::string local_size = std::to_string(identity.local_size);
  Variables variables = {
      // Without this, Open MPI 4 takes a launcher that is not its own for none, and each rank is a world of one.
      {"OMPI_MCA_schizo", "ompi"},
      // Without this, MPICH 5 aborts on seeing both PMIx and PMI-1.
      {"MPIR_CVAR_PMI_VERSION", "1"},
      {"PMI_FD", std::to_string(identity.pmi1_descriptor)},
      {"PMI_RANK", rank},
      {"PMI_SIZE", size},
      {"MPI_LOCALRANKID", local_rank},
      {"MPI_LOCALNRANKS", local_size},
      {"OMPI_COMM_WORLD_RANK", rank},
      {"OMPI_COMM_WORLD_SIZE", size},
      {"OMPI_COMM_WORLD_LOCAL_RANK", local_rank},
      {"OMPI_COMM_WORLD_NODE_RANK", local_rank},
      {"OMPI_COMM_WORLD_LOCAL_SIZE", local_size},
  };
  if (identity.spawned) variables["PMI_SPAWNED"] = "1";
  if (identity.bound) variables["OMPI_MCA_orte_bound_at_launch"] = "1";
  return variables;
}

bool is_launcher_variable(const std::string& name) {
  if (name.starts_with("PMIX_MCA_")) return name == "PMIX_MCA_gds" || name == "PMIX_MCA_psec";
  if (name.starts_with("PMIX_")) return name != "PMIX_PREFIX" && name != "PMIX_INSTALL_PREFIX";
  constexpr std::array kPrefixes = {"PMI_",
                                    "OMPI_COMM_WORLD_",
                                    "MPI_LOCAL",
                                    "OMPI_UNIVERSE_SIZE",
                                    "OMPI_MCA_ess",
                                    "OMPI_MCA_schizo",
                                    "OMPI_MCA_orte_bound",
                                    "OMPI_MCA_orte_ess_",
                                    "OMPI_APP_CTX",
                                    "OMPI_MCA_orte_launch",
                                    "OMPI_MCA_orte_precondition"};
  return name == "OMPI_MCA_pmix" ||
         std::any_of(kPrefixes.begin(), kPrefixes.end(), [&](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace muster::pmix_server
