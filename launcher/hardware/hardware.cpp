#include "launcher/hardware/hardware.hpp"

#include <glob.h>
#include <hwloc.h>

#include <algorithm>
#include <cstdlib>

#include "launcher/os/failure.hpp"

namespace muster::hardware {
namespace {

bool any_exists(std::initializer_list<const char*> patterns) {
  return std::any_of(patterns.begin(), patterns.end(), [](const char* pattern) {
    glob_t found{};
    const bool exists = ::glob(pattern, GLOB_NOSORT, nullptr, &found) == 0;
    ::globfree(&found);
    return exists;
  });
}

hwloc_topology_t load_topology(bool with_devices) {
  // hwloc's plug-ins take 2 ms to load, and one of them calls X displays. Linux's own discovery covers PCI.
  ::setenv("HWLOC_PLUGINS_PATH", "/nonexistent", 1);
  hwloc_topology_t topology = nullptr;
  check(hwloc_topology_init(&topology), "start hwloc");
  // Devices take 10 ms to list, and matter only where MPI picks the nearest one.
  if (with_devices) hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  check(hwloc_topology_load(topology), "read this host's topology");
  return topology;
}

rank_mapper::Topology usable_cpus(hwloc_topology_t topology) {
  const std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> mask(hwloc_bitmap_alloc_full(),
                                                                           hwloc_bitmap_free);
  hwloc_get_cpubind(topology, mask.get(), HWLOC_CPUBIND_THREAD);
  rank_mapper::Topology cpus;
  for (hwloc_obj_t thread = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0); thread; thread = thread->next_cousin) {
    if (hwloc_bitmap_isset(mask.get(), thread->os_index) == 0) continue;
    const auto index_of = [&](hwloc_obj_type_t type, int otherwise) {
      hwloc_obj_t holder = hwloc_get_next_obj_covering_cpuset_by_type(topology, thread->cpuset, type, nullptr);
      return holder != nullptr ? static_cast<int>(holder->logical_index) : otherwise;
    };
    const int socket = index_of(HWLOC_OBJ_PACKAGE, 0);
    cpus.push_back({.id = static_cast<int>(thread->os_index),
                    .core = index_of(HWLOC_OBJ_CORE, static_cast<int>(thread->logical_index)),
                    .cache = index_of(HWLOC_OBJ_L3CACHE, socket),
                    .numa = index_of(HWLOC_OBJ_NUMANODE, 0),
                    .socket = socket});
  }
  return cpus;
}

}  // namespace

Hardware::Hardware()
    : has_fabric_(
          any_exists({"/sys/class/infiniband/*", "/sys/class/cxi/*", "/sys/class/gni/*", "/dev/hfi1*", "/dev/xpmem"})),
      has_gpu_(any_exists({"/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/sys/class/accel/*", "/sys/module/xe"})),
      hwloc_(load_topology(has_fabric_ || has_gpu_), hwloc_topology_destroy),
      cpus_(usable_cpus(hwloc_.get())) {}

bool Hardware::save(const std::string& path) const {
  if (hwloc_topology_export_xml(hwloc(), path.c_str(), 0) == 0) return true;
  std::remove(path.c_str());
  return false;
}

}  // namespace muster::hardware
