#pragma once

#include <string>

namespace muster::agent {

/// A job's private folders on this host.
struct Session {
  /// On tmpfs, under a short name: sockets, host files, and the MPI library's shared memory.
  std::string folder;
  /// On disk, and made only when a rank needs it.
  std::string scratch;
  /// For the agent of an mpirun call inside a job, that job's scratch folder on this host.
  std::string outer_scratch;
  bool is_guest = false;

  /// With an `outer_folder`, the folder is made inside it, and so goes when the outer job does.
  static Session create(const std::string& outer_folder = "", const std::string& outer_scratch = "");

  /// Makes the scratch folder of one node, and returns it.
  std::string make_scratch(uint32_t node) const;

  void remove() const;
};

/// Removes this account's MPI segments in /dev/shm that no process has open. MPICH and UCX cannot be told to put them
/// elsewhere, and leave them when killed.
void remove_abandoned_segments();

}  // namespace muster::agent
