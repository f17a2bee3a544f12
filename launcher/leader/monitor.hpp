// Where every rank of a job stands, and which one is to blame if it fails. Events in, verdicts out; no I/O.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "launcher/wire/job.pb.h"

namespace muster::leader {

struct RankState {
  uint32_t host = 0;
  bool joined = false;
  bool finalized = false;
  bool ended = false;
  /// Known only while activity is watched.
  int idle_seconds = 0;

  bool in_mpi() const { return joined && !finalized && !ended; }
};

struct RankFailure {
  /// A rank that loses a peer aborts or exits in turn, and may be heard from first. It rarely crashes, so of failures
  /// that happened before any rank was told to end, the later kind here is the more likely cause.
  enum class Kind { kAbort, kExit, kCrash, kNotStarted };

  mpi::Process process;
  Kind kind = Kind::kExit;
  int exit_code = 0;
  int signal = 0;
  /// "exited with code 3".
  std::string what;
};

class Monitor {
 public:
  explicit Monitor(std::vector<std::string> host_names) : host_names_(std::move(host_names)) {}

  void add_world(const mpi::World& world);
  void take(const wire::RankEvent& event);
  void take_failure_to_start(const wire::Started& started);

  /// Makes the next reports of idleness count from now.
  void forget_idleness();

  size_t world_count() const { return worlds_.size(); }
  const std::vector<RankState>& ranks(uint32_t world) const { return worlds_.at(world).ranks; }
  size_t joined_count(uint32_t world) const { return worlds_.at(world).joined; }
  bool all_ended() const { return running_ == 0; }
  const std::optional<RankFailure>& failure() const { return failure_; }

  /// "rank 2 on node3".
  std::string name_of(const mpi::Process& process) const;

  /// "ranks 0-1 on node1, rank 4 on node3". Empty if none is `wanted`.
  std::string list_ranks(uint32_t world, const std::function<bool(const RankState&)>& wanted) const;

  /// A line for each state that some rank is in.
  std::string describe_standing() const;

 private:
  struct World {
    std::vector<RankState> ranks;
    size_t joined = 0;
    size_t in_mpi = 0;
    std::optional<mpi::Process> left_before_joining;
    std::optional<wire::RankEvent> first_join;
  };

  void compare_libraries(const wire::RankEvent& join);
  void take_exit(const mpi::Process& process, const RankState& before, int status);
  void blame(RankFailure failure);

  std::vector<std::string> host_names_;
  std::vector<World> worlds_;
  size_t running_ = 0;
  std::optional<RankFailure> failure_;
  /// Those that have called MPI_Abort. How they then exit says nothing more.
  std::vector<std::pair<uint32_t, int>> aborted_;
};

}  // namespace muster::leader
