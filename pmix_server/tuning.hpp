// What each MPI library needs in its environment to join a world, and to start quickly.
#pragma once

#include <string>
#include <vector>

#include "pmix_server/host.hpp"

namespace muster::pmix_server {

struct Surroundings {
  /// This host's private folder on tmpfs.
  std::string folder;
  /// The MPI library's file, which leads to the site's settings. Empty if it is not known.
  std::string library;
  /// Some host of the job has RDMA or a vendor's fabric; or a GPU.
  bool has_fabric = false;
  bool has_gpu = false;
  /// Ranks outnumber the cores.
  bool crowded = false;
  /// The interfaces that reach the other hosts. Empty if there is nothing to choose between.
  std::vector<std::string> interfaces;
  /// The user chose them, so they win over the site's choice.
  bool interfaces_chosen = false;
  /// Those that the user did not choose.
  std::vector<std::string> other_interfaces;
};

/// Variables to add to `environment`. None is in it already, and none overrides a user's or site's settings file.
Variables default_variables(const Surroundings& surroundings, const Variables& environment);

struct RankIdentity {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int local_size = 1;
  bool bound = false;
  bool spawned = false;
  int pmi1_descriptor = 0;
};

/// Variables without which a library would not join, and those that wrapper scripts read.
Variables identity_variables(const RankIdentity& identity);

/// True of a variable that ties a process to some other launcher's world, or that would break its tie to ours.
bool is_launcher_variable(const std::string& name);

}  // namespace muster::pmix_server
