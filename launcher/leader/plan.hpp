// What a leader is asked to do.
#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launcher/staging/shipment.hpp"
#include "launcher/streams/outputs.hpp"
#include "launcher/wire/job.pb.h"
#include "rank_mapper/rank_map.hpp"

namespace muster::leader {

struct RankStreams {
  /// A file, or else the leader's own standard input if `takes_own_input`.
  std::string input;
  bool takes_own_input = false;
  std::vector<streams::Destination> output;
  std::vector<streams::Destination> error;
};

struct Plan {
  /// The environment and the flags. The leader adds what it knows of the hosts.
  wire::Job job;
  rank_mapper::RankMap map;
  /// One for each of the map's programs, or for each rank if `program_per_rank`.
  std::vector<mpi::Program> programs;
  bool program_per_rank = false;
  /// Adds what only the kind of job knows to a rank's order, which comes with its host's GPUs and its index as the
  /// node.
  std::function<void(wire::Launch::Rank&, int local_rank)> complete_rank;
  /// Spawned ranks have no input, and write where the first world's rank of the same number does, or else rank 0.
  std::function<RankStreams(int rank)> streams;
  /// For MPI_UNIVERSE_SIZE and spawned ranks: each host's CPUs, where they are more than its slots.
  std::vector<int> spawn_cpus;
  int cpus_per_rank = 1;
  bool oversubscribe = false;
  std::optional<staging::Shipment> shipment;
  /// Adapts a spawned program to the host that it is to run on.
  std::function<mpi::Program(const mpi::Program&, size_t host)> place_spawned;
};

/// A variable as the job's first rank is given it. Empty if it is unset.
std::string job_variable(const Plan& plan, std::string_view name);

/// When a job is over although ranks still run.
enum class Shutdown {
  kWaitForAll,
  kWithFirstRank,
  /// Once rank 0 has ended well, and the others, in no MPI world, have done no work for ten seconds.
  kWhenOthersIdle,
};

struct Settings {
  /// Called once the hosts have said what they have. Names that led to one host have become one entry.
  /// Nothing means that the job ends there, and well.
  std::function<std::optional<Plan>(std::span<const rank_mapper::MapHost>)> make_plan;
  /// The network interface that MPI must use.
  std::string interface;
  std::optional<std::chrono::milliseconds> time_limit;
  Shutdown shutdown = Shutdown::kWaitForAll;
  int end_signal = SIGTERM;
  std::chrono::milliseconds grace = std::chrono::seconds(3);
  /// Where notices and the report of a failure are written.
  std::optional<streams::Destination> messages;
  /// Gets each of the result's notes as soon as it is known.
  std::function<void(const std::string&)> on_note;
  /// The abstract socket at which `muster exec` reaches the job, if any.
  std::string leader_socket;
  /// A rank that fails is left to speak for itself, as under ssh.
  bool quiet = false;
  /// What to tell of the job's usage at its end, if anything.
  std::function<std::string(const wire::Usage&)> describe_usage;
  /// Tell when each step of the launch happened.
  bool verbose = false;
  /// Gets a line that says how far a long transfer of files has come, and an empty one when it is over.
  std::function<void(const std::string&)> on_progress;
};

}  // namespace muster::leader
