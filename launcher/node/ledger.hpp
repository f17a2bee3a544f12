// The agents that a node daemon has started, on disk, so that its successor knows which cores are taken.
//
// A line is appended before each order is passed on. Ends are not written: a run has ended if its keeper is gone or
// has a later line. One that is between two runs ends with its daemon.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "launcher/os/fd.hpp"
#include "rank_mapper/topology.hpp"

namespace muster::node {

struct LedgerEntry {
  uint64_t run = 0;
  /// The keeper's process mark.
  std::string keeper;
  rank_mapper::CpuList cpus;
  std::vector<std::string> gpus;
};

class Ledger {
 public:
  explicit Ledger(std::string path);

  /// The last entry of each keeper that still runs.
  std::vector<LedgerEntry> live_entries() const;
  uint64_t last_run() const { return last_run_; }
  void append(const LedgerEntry& entry);

 private:
  std::vector<LedgerEntry> read() const;
  void compact();

  std::string path_;
  os::Fd file_;
  uint64_t last_run_ = 0;
  int appended_ = 0;
};

}  // namespace muster::node
