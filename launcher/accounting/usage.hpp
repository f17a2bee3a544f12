// What a job used, and what it had asked for. This folder does no I/O.
#pragma once

#include <cstdint>
#include <string>

#include "launcher/wire/broker.pb.h"

namespace muster::accounting {

/// HTCondor's JobOutOfResources.
constexpr int kOverMemoryHoldCode = 34;

struct Request {
  /// Where its size is written, and so which line advice names.
  enum class Form {
    kSubmitFile,
    kSubmittedMpirun,  ///< More CPUs alone would give it more ranks.
    kRun,
    kRunWithoutSize,  ///< No reservation and no -c, so idle CPUs are no one's loss.
  };
  Form form = Form::kSubmitFile;
  int64_t slots = 1;
  /// In all.
  int64_t cpus = 1;
};

inline double seconds(uint64_t microseconds) { return static_cast<double>(microseconds) / 1e6; }
inline double cpu_seconds(const wire::Usage& usage) { return seconds(usage.user_cpu_us() + usage.system_cpu_us()); }
inline int64_t megabytes(uint64_t kilobytes) { return static_cast<int64_t>((kilobytes + 1023) >> 10); }

/// CPU time over wall time: HTCondor's CpusUsage.
double cpus_used(const wire::Usage& usage);

/// "rank 3", or "spawned rank 3".
std::string rank_name(const wire::Usage& rank);

void add_host(wire::Usage host, const std::string& name, wire::Usage& job);

/// Where one mpirun call of a script did most of the job's work, its ranks are the ones to show, and not the scripts.
void adopt_ranks_of_call(const wire::Usage& call, wire::Usage& job);

/// Puts the ranks in order. Of more than `most`, it keeps that many, evenly from the idlest to the busiest.
void keep_ranks(wire::Usage& job, int most);

}  // namespace muster::accounting
