// Each launched run has a file, runs/RUN-PID, which its leader keeps locked and writes its result to. So after a
// restart: no file, never launched; locked, still running; otherwise the file says how it ended.
#pragma once

#include <map>
#include <optional>

#include "launcher/os/fd.hpp"
#include "launcher/scheduler/core/model.hpp"
#include "launcher/wire/broker.pb.h"

namespace muster::scheduler {

class ResultFiles {
 public:
  explicit ResultFiles(const std::string& pool_folder);

  /// Locked, for the leader to keep.
  os::Fd create(RunId run, pid_t leader);
  std::optional<pid_t> leader_of(RunId run) const;
  bool is_locked(RunId run) const;
  /// A leader that wrote none has LOST its job.
  wire::Result read(RunId run) const;
  void remove(RunId run);
  std::vector<RunId> runs() const;

 private:
  std::string path_of(RunId run) const;

  std::string folder_;
  std::map<RunId, pid_t> leaders_;
};

}  // namespace muster::scheduler
