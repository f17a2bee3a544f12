#include "pmix_server/server.hpp"

#include <hwloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <format>
#include <memory>

#include "pmix_server/info_list.hpp"
#include "pmix_server/port_guard.hpp"
#include "pmix_server/upcalls.hpp"
#include "rank_mapper/text.hpp"

namespace muster::pmix_server {
namespace {

using Malloced = std::unique_ptr<char, decltype(&std::free)>;

/// libpmix takes settings, and even its identity, from the environment.
void set_own_environment() {
  std::vector<std::string> inherited;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with("PMIX_")) inherited.emplace_back(*entry, std::strcspn(*entry, "="));
  }
  for (const std::string& name : inherited) ::unsetenv(name.c_str());
  // That leaves hash, which clients of every version have, and one store in shared memory: ds21 or, from PMIx 5 on,
  // shmem2. It stays empty until a client asks for it.
  ::setenv("PMIX_MCA_gds", "^ds12", 1);
  ::setenv("PMIX_MCA_psec", "native", 1);
}

/// The hosts that have ranks of a world.
struct Layout {
  std::vector<std::string> names;
  /// With commas.
  std::vector<std::string> ranks;
};

Layout layout_of(const mpi::World& world, const std::vector<std::string>& node_names) {
  Layout layout{.ranks = std::vector<std::string>(node_names.size())};
  for (int rank = 0; rank < world.host_of_rank_size(); ++rank) {
    std::string& list = layout.ranks.at(world.host_of_rank(rank));
    list += (list.empty() ? "" : ",") + std::to_string(rank);
  }
  for (size_t host = 0; host < node_names.size(); ++host) {
    if (!layout.ranks[host].empty()) layout.names.push_back(node_names[host]);
  }
  std::erase(layout.ranks, "");
  return layout;
}

/// What libpmix would derive from the maps, but for its entry for each rank.
void add_hosts(const Layout& layout, InfoList& job) {
  job.add_count(PMIX_NUM_NODES, layout.names.size());
  job.add(PMIX_NODE_LIST, join(layout.names, ","));
  for (size_t index = 0; index < layout.names.size(); ++index) {
    const std::string& ranks = layout.ranks[index];
    const pmix_rank_t first = std::stoul(ranks);
    InfoList host;
    host.add(PMIX_HOSTNAME, layout.names[index]);
    host.add_count(PMIX_NODEID, index);
    host.add(PMIX_LOCAL_PEERS, ranks);
    host.add(PMIX_LOCALLDR, &first, PMIX_PROC_RANK);
    host.add_count(PMIX_LOCAL_SIZE, std::ranges::count(ranks, ',') + 1);
    job.add_list(PMIX_NODE_INFO_ARRAY, host);
  }
}

/// libpmix 4.2 fails a client's start if it knows nothing of the world's last rank.
void add_last_rank(const mpi::World& world, InfoList& job) {
  const pmix_rank_t last = world.host_of_rank_size() - 1;
  InfoList rank;
  rank.add(PMIX_RANK, &last, PMIX_PROC_RANK);
  rank.add_count(PMIX_APPNUM, world.program_sizes_size() - 1);
  job.add_list(PMIX_PROC_DATA, rank);
}

/// libpmix derives each rank's host and peers from these two.
void add_maps(const Layout& layout, InfoList& job) {
  char* nodes = nullptr;
  char* ranks = nullptr;
  require(PMIx_generate_regex(join(layout.names, ",").c_str(), &nodes), "encode the job's hosts");
  require(PMIx_generate_ppn(join(layout.ranks, ";").c_str(), &ranks), "encode the job's ranks");
  job.add(PMIX_NODE_MAP, Malloced(nodes, std::free).get(), PMIX_REGEX);
  job.add(PMIX_PROC_MAP, Malloced(ranks, std::free).get(), PMIX_REGEX);
}

void add_programs(const mpi::World& world, InfoList& job) {
  std::vector<std::string> sizes;
  std::vector<std::string> first_ranks;
  uint32_t first = 0;
  for (const uint32_t size : world.program_sizes()) {
    sizes.push_back(std::to_string(size));
    first_ranks.push_back(std::to_string(std::exchange(first, first + size)));
  }
  job.add_count(PMIX_JOB_NUM_APPS, sizes.size());
  job.add("OMPI_APP_SIZES", join(sizes, " "));
  job.add("OMPI_FIRST_RANKS", join(first_ranks, " "));
}

/// Tells the library that the rank is bound, and what it shares with its neighbours.
void add_binding(const rank_mapper::CpuList& cpus, InfoList& rank) {
  const std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> bits(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (const int cpu : cpus) hwloc_bitmap_set(bits.get(), cpu);
  const pmix_cpuset_t set{const_cast<char*>("hwloc"), bits.get()};
  char* locality = nullptr;
  require(PMIx_server_generate_locality_string(&set, &locality), "describe a rank's CPUs");
  if (locality != nullptr) rank.add(PMIX_LOCALITY_STRING, Malloced(locality, std::free).get(), PMIX_STRING);
  rank.add(PMIX_CPUSET, "hwloc:" + rank_mapper::format_cpu_list(cpus));
}

}  // namespace

Server::Server(Host& host, const std::string& node_name, std::string folder, hwloc_topology* topology)
    : folder_(std::move(folder)) {
  set_own_environment();
  upcall_context().host = &host;
  pmix_server_module_t module{};
  add_life_cycle_upcalls(module);
  add_exchange_upcalls(module);
  add_name_service_upcalls(module);
  add_spawn_upcall(module);

  InfoList settings;
  settings.add(PMIX_HOSTNAME, node_name);
  settings.add(PMIX_SERVER_TMPDIR, folder_);
  settings.add(PMIX_SYSTEM_TMPDIR, folder_);
  // Ranks then map our topology instead of each discovering it, which takes 5 ms.
  settings.add_flag(PMIX_SERVER_SHARE_TOPOLOGY);
  const pmix_topology_t shared{const_cast<char*>("hwloc"), topology};
  settings.add(PMIX_TOPOLOGY2, &shared, PMIX_TOPO);
  const GuardNewPorts guard;
  require(PMIx_server_init(&module, settings.array().data(), settings.array().size()), "start its server");
  // libpmix keeps pointing at the list's copy of the topology.
  settings.array().back().value.type = PMIX_UNDEF;
}

void Server::set_job(const std::string& tag, std::vector<std::string> node_names, bool lean) {
  lean_ = lean;
  // Open MPI 5 hashes what precedes the "@" to 16 bits, and takes the number after it as the rest of its job id.
  upcall_context().namespace_prefix = std::format("muster-{}@", tag);
  node_names_ = std::move(node_names);
}

void Server::add_world(const mpi::World& world, std::span<const LocalRank> local_ranks, bool crowded) {
  const pmix_proc_t whole = to_pmix(process_of(world.id(), kAllRanks));
  const std::string world_folder = std::format("{}/world-{}", folder_, world.id());
  ::mkdir(world_folder.c_str(), S_IRWXU);

  InfoList job;
  job.add(PMIX_JOBID, std::string(whole.nspace));
  job.add_count(PMIX_JOB_SIZE, world.host_of_rank_size());
  job.add_count(PMIX_MAX_PROCS, world.universe_size());
  job.add_count(PMIX_UNIV_SIZE, world.universe_size());
  job.add(PMIX_TMPDIR, folder_);
  job.add(PMIX_NSDIR, world_folder);
  job.add_flag(PMIX_TDIR_RMCLEAN);
  // Open MPI 5 yields if the key is there, whatever its value.
  if (crowded) job.add_flag(PMIX_NODE_OVERSUBSCRIBED);
  if (world.has_parent()) {
    const pmix_proc_t parent = to_pmix(world.parent());
    job.add(PMIX_PARENT_ID, &parent, PMIX_PROC);
    job.add_flag(PMIX_SPAWNED);
  }
  (lean_ ? add_hosts : add_maps)(layout_of(world, node_names_), job);
  if (lean_) add_last_rank(world, job);
  add_programs(world, job);

  // Listing only the local ranks is five times cheaper for a large job, and the maps cover the others.
  uint16_t local_rank = 0;
  for (const LocalRank& local : local_ranks) {
    InfoList rank;
    rank.add(PMIX_RANK, &local.rank, PMIX_PROC_RANK);
    rank.add(PMIX_LOCAL_RANK, &local_rank, PMIX_UINT16);
    rank.add(PMIX_NODE_RANK, &next_node_rank_, PMIX_UINT16);
    rank.add_count(PMIX_APPNUM, local.program);
    if (lean_) rank.add(PMIX_HOSTNAME, node_names_.at(world.host_of_rank(local.rank)));
    if (!local.cpus.empty()) add_binding(local.cpus, rank);
    job.add_list(PMIX_PROC_DATA, rank);
    ++local_rank;
    ++next_node_rank_;
  }
  require(PMIx_server_register_nspace(whole.nspace, static_cast<int>(local_ranks.size()), job.array().data(),
                                      job.array().size(), nullptr, nullptr),
          "register a world");
  for (const LocalRank& local : local_ranks) {
    const pmix_proc_t process = to_pmix(process_of(world.id(), local.rank));
    require(PMIx_server_register_client(&process, ::geteuid(), ::getegid(), nullptr, nullptr, nullptr),
            "register a rank");
  }
}

Variables Server::rank_variables(const mpi::Process& process, bool shared_store) {
  const pmix_proc_t rank = to_pmix(process);
  char** list = nullptr;
  require(PMIx_server_setup_fork(&rank, &list), "prepare a rank");
  Variables variables;
  for (char** entry = list; *entry != nullptr; ++entry) {
    const Malloced text(*entry, std::free);
    const size_t equals = std::strcspn(*entry, "=");
    variables.emplace(std::string(*entry, equals), *entry + equals + 1);
  }
  std::free(list);
  if (shared_store) return variables;
  variables["PMIX_GDS_MODULE"] = "hash";
  std::erase_if(variables, [](const auto& variable) { return variable.first.starts_with("PMIX_DSTORE_"); });
  return variables;
}

void Server::fetch(const mpi::Process& process, OnAnswer on_answer) {
  const auto reply = [](pmix_status_t status, char* data, size_t size, void* waiting) {
    const std::unique_ptr<OnAnswer> asker(static_cast<OnAnswer*>(waiting));
    mpi::Answer answer;
    answer.set_failed(status != PMIX_SUCCESS);
    answer.set_data(std::string(data, size));
    upcall_context().host->post([answer, send = std::move(*asker)] { send(answer); });
  };
  const pmix_proc_t owner = to_pmix(process);
  require(PMIx_server_dmodex_request(&owner, reply, new OnAnswer(std::move(on_answer))), "fetch a rank's data");
}

}  // namespace muster::pmix_server
