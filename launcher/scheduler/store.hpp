// The queue on disk.
//
// SQLite's write-ahead log is used under an exclusive lock. That needs no shared memory, and so is safe on NFS.
#pragma once

#include "launcher/os/fd.hpp"
#include "launcher/scheduler/core/core.hpp"
#include "launcher/scheduler/database.hpp"
#include "launcher/wire/control.pb.h"

namespace muster::scheduler {

struct PastJob {
  JobId id;
  /// Where the next page of the history starts.
  int64_t cursor = 0;
  uid_t uid = 0;
  classad::Ad ad;
  int exit_code = 0;
};

/// The attributes to read, in any letter case. Null: all.
using Only = const std::set<std::string>*;

class Store {
 public:
  explicit Store(const std::string& folder);

  void load(Core& core, Time now);
  /// Saves `core.changes`, all or none, and returns when they are on disk.
  void save(const Core& core);

  int64_t new_cluster();
  /// Hands back a number that was not used, if it is still the last.
  void give_back(int64_t cluster);
  /// Null if it was never saved.
  std::shared_ptr<Cluster> cluster(int64_t id);

  /// The newest first, from below `cursor`. The selection's constraint is not applied.
  std::vector<PastJob> history(const wire::Selection& selection, int64_t cursor, int64_t most, Only only = nullptr);
  /// The first job that failed, then the first few that have notes.
  std::vector<PastJob> remarkable(const wire::Selection& selection);
  int64_t failures(int64_t cluster);

  /// The TCP port that node daemons were last told, or zero.
  uint16_t port() { return static_cast<uint16_t>(number("port")); }
  void remember_port(uint16_t port) { set_number("port", port); }

 private:
  void create_or_check_schema();
  int64_t number(std::string_view name);
  void set_number(std::string_view name, int64_t value);
  void note_last_cluster();
  void save_jobs(const Core& core);
  template <typename Message>
  Message parse(std::string_view bytes) const;
  void load_usage(Core& core);
  void save_usage(const Core& core);
  std::shared_ptr<Cluster> read_cluster(int64_t id, Only only);
  /// `owner` carries the last row's cluster to the next.
  PastJob past_job(const Database::Row& row, std::shared_ptr<Cluster>& owner, Only only = nullptr);

  std::string path_;
  Database database_;
  /// Numbers that were given out are noted without waiting for the disk, so that a killed scheduler repeats none.
  os::Fd counter_;
  int64_t last_cluster_ = 0;
  std::shared_ptr<Cluster> recent_cluster_;
  /// Each user's `usage_at`, as it is on disk.
  std::map<uid_t, Time> usage_saved_;
};

}  // namespace muster::scheduler
