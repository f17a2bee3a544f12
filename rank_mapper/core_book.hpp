#pragma once

#include <vector>

#include "rank_mapper/topology.hpp"

namespace muster::rank_mapper {

/// Which CPUs of one host are taken.
class CoreBook {
 public:
  /// The search for free cores starts `first` CPUs in, so that hosts which share real cores use different ones.
  explicit CoreBook(Topology topology, int first = 0);

  /// Takes whole cores, within one cache or NUMA node where they fit. CPUs are shared only once none is free,
  /// and a host with fewer than `count` gives all that it has.
  CpuList take(int count);

  /// Marks CPUs that a job holds from before a restart.
  void take(const CpuList& cpus);
  void give_back(const CpuList& cpus);

 private:
  Topology topology_;
  std::vector<int> holders_;
  size_t first_;
};

}  // namespace muster::rank_mapper
