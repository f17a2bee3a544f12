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
  /// The random parts of the latest two names, in memory that processes forked since `create` share.
  char* shared_names = nullptr;

  /// With an `outer_folder`, the folder is made inside it, and so goes when the outer job does.
  static Session create(const std::string& outer_folder = "", const std::string& outer_scratch = "");

  /// Takes new names and makes the folder, for the agent's next job.
  void renew();
  /// As the last `renew`, in any process, has left it.
  Session latest() const;

  /// Makes the scratch folder of one node, and returns it.
  std::string make_scratch(uint32_t node) const;

  void remove() const;
};

/// Removes this account's MPI segments in /dev/shm that no process has open. MPICH and UCX cannot be told to put them
/// elsewhere, and leave them when killed.
void remove_abandoned_segments();

}  // namespace muster::agent
