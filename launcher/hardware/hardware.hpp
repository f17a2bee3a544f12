// This host's CPUs and devices.
#pragma once

#include <memory>
#include <string>

#include "rank_mapper/topology.hpp"

struct hwloc_topology;

namespace muster::hardware {

class Hardware {
 public:
  /// Looks the host over with hwloc. The process must still have one thread.
  Hardware();

  /// The CPUs that this process could use when it looked: inside its affinity mask and its cgroup.
  const rank_mapper::Topology& cpus() const { return cpus_; }

  /// RDMA or a vendor's fabric, which MPI libraries must be left to find.
  bool has_fabric() const { return has_fabric_; }
  bool has_gpu() const { return has_gpu_; }

  hwloc_topology* hwloc() const { return hwloc_.get(); }
  /// As XML. False if it cannot be written.
  bool save(const std::string& path) const;

 private:
  bool has_fabric_;
  bool has_gpu_;
  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> hwloc_;
  rank_mapper::Topology cpus_;
};

}  // namespace muster::hardware
