#include "launcher/agent/other_launchers.hpp"

#include <format>

namespace muster::agent {
namespace {

/// An address kept for documentation, so no name server is asked. Nothing connects to it: the stand-in gets the call.
constexpr const char* kDecoyHost = "192.0.2.77";

std::string hydra_host_file(const Session& session) { return session.folder + "/hosts.hydra"; }
std::string decoy_host_file(const Session& session) { return session.folder + "/hosts.decoy"; }

}  // namespace

std::string host_file(const Session& session) { return session.folder + "/hosts"; }
std::string call_socket(const Session& session) { return session.folder + "/agent.sock"; }

void write_host_files(const Session& session, const wire::Job& job) {
  std::string open_mpi;
  std::string hydra;
  for (const wire::HostCpus& host : job.hosts()) {
    open_mpi += std::format("{} slots={}\n", host.name(), host.cpus());
    hydra += std::format("{}:{}\n", host.name(), host.cpus());
  }
  os::write_file(host_file(session), open_mpi);
  os::write_file(hydra_host_file(session), hydra);
  os::write_file(decoy_host_file(session), std::format("{}\n", kDecoyHost));
}

os::Environment other_launcher_variables(const Session& session, bool is_first_rank) {
  const std::string stand_in = os::installed_path("libexec/muster/muster-rsh");
  const std::string hosts = is_first_rank ? host_file(session) : decoy_host_file(session);
  return {
      {"OMPI_MCA_orte_default_hostfile", hosts},
      {"OMPI_MCA_plm_rsh_agent", stand_in},
      {"OMPI_MCA_plm_rsh_no_tree_spawn", "1"},
      // A daemon that detached itself would be taken for a leftover of the stand-in's command.
      {"OMPI_MCA_orte_leave_session_attached", "1"},
      {"OMPI_MCA_hwloc_base_binding_policy", "none"},
      {"PRTE_MCA_prte_default_hostfile", hosts},
      {"PRTE_MCA_plm_ssh_agent", stand_in},
      {"PRTE_MCA_plm_ssh_no_tree_spawn", "1"},
      {"PRTE_MCA_prte_leave_session_attached", "1"},
      {"PRTE_MCA_hwloc_default_binding_policy", "none"},
      {"HYDRA_HOST_FILE", is_first_rank ? hydra_host_file(session) : hosts},
      {"HYDRA_LAUNCHER", "ssh"},
      {"HYDRA_LAUNCHER_EXEC", stand_in},
  };
}

}  // namespace muster::agent
