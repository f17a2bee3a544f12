#pragma once

#include <span>
#include <string>
#include <vector>

#include "pmix_server/host.hpp"
#include "rank_mapper/topology.hpp"

struct hwloc_topology;

namespace muster::pmix_server {

struct LocalRank {
  int rank = 0;
  uint32_t program = 0;
  /// Empty if it is not bound.
  rank_mapper::CpuList cpus;
};

/// The embedded PMIx server. A process has at most one, for one job, and ends without finalizing it.
class Server {
 public:
  /// This is the slow part, and needs to know nothing of the job. `node_name` must differ from that of every other
  /// server of the job. `folder` is private and on tmpfs. The process must still have one thread.
  Server(Host& host, const std::string& node_name, std::string folder, hwloc_topology* topology);

  /// `tag` is unique to the job. `node_names` has one for each of its hosts. In a `lean` job, a rank can ask
  /// which ranks a host has, but not which host another rank is on.
  void set_job(const std::string& tag, std::vector<std::string> node_names, bool lean);

  /// Every host is told of every world, also one that has no ranks there.
  void add_world(const mpi::World& world, std::span<const LocalRank> local_ranks, bool crowded);

  /// What leads a local rank's MPI library to this server. With `shared_store`, a library that has the server's kind of
  /// shared memory finds the job's data there, in the folder. Otherwise it is sent a copy.
  static Variables rank_variables(const mpi::Process& process, bool shared_store);

  /// Serves another host's on-demand modex, once the local `process` has committed its data.
  static void fetch(const mpi::Process& process, OnAnswer on_answer);

 private:
  std::string folder_;
  std::vector<std::string> node_names_;
  bool lean_ = false;
  uint16_t next_node_rank_ = 0;
};

}  // namespace muster::pmix_server
