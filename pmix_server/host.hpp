#pragma once

#include <functional>
#include <map>
#include <string>

#include "pmix_server/mpi.pb.h"

namespace muster::pmix_server {

using Variables = std::map<std::string, std::string>;
using OnAnswer = std::function<void(const mpi::Answer&)>;

constexpr int kAllRanks = -1;

inline mpi::Process process_of(uint32_t world, int rank) {
  mpi::Process process;
  process.set_world(world);
  process.set_rank(rank);
  return process;
}

/// What the PMIx and PMI-1 servers need from the program that embeds them. All but `post` are called on its thread.
class Host {
 public:
  virtual ~Host() = default;

  /// Runs `task` on the host's thread. Tasks run in order.
  virtual void post(std::function<void()> task) = 0;

  virtual void joined(const mpi::Process& process, mpi::Protocol protocol) = 0;
  virtual void finalized(const mpi::Process& process) = 0;
  /// The caller is left waiting, so that no peer fails for having lost it.
  virtual void aborted(const mpi::Process& process, int code) = 0;
  virtual void ask(mpi::Question question, OnAnswer on_answer) = 0;
  /// The path of the host's hwloc topology as XML, which saves MPICH's ranks finding it. Empty if there is none.
  virtual std::string topology_file() = 0;
  /// Something that the user should know if the job fails.
  virtual void hint(const std::string& text) = 0;
};

}  // namespace muster::pmix_server
