// The pool's hosts, and what is booked on them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "launcher/scheduler/core/model.hpp"
#include "launcher/wire/pool.pb.h"

namespace muster::scheduler {

/// A host that is down or drained for longer no longer makes jobs wait for it.
constexpr Time kAbsenceLimit = 10 * kMinute;

/// Hosts that differ only in name. A job is matched once against all of them.
struct HostClass {
  int index = 0;
  /// As when idle.
  std::shared_ptr<const classad::Ad> ad;
  std::string text;
  classad::Ad gpu_ad;
  std::optional<Resources> static_slot;
  bool parallel_only = false;
};

struct Lease {
  RunId run = 0;
  Resources resources;
  Time end = kNever;
};

struct Host {
  Resources size;
  Resources free;
  /// Null until it has joined once.
  std::shared_ptr<const HostClass> kind;
  int zone = 0;
  /// Its place in the order of names, where node2 comes before node10.
  int position = 0;
  bool up = false;
  /// Forgotten, or no longer in the settings. It stays only until its runs have ended.
  bool retired = false;
  /// Jobs are placed on the assumption that it is, or will soon be, in service.
  bool counts = false;
  /// The soonest end first.
  std::vector<Lease> leases;
  wire::HostSettings settings;
  wire::HostRecord record;

  const std::string& name() const { return settings.name(); }
  bool known() const { return kind != nullptr && !retired; }
  bool in_service() const { return up && !retired && !record.drained(); }
  std::vector<std::string> gpu_ids() const;
  /// What jobs are matched against.
  classad::Ad idle_ad() const;
};

class HostTable {
 public:
  const Host& operator[](HostId host) const { return hosts_[host]; }
  size_t size() const { return hosts_.size(); }
  const std::vector<HostId>& by_name() const { return by_name_; }
  /// The positions of the hosts that are in service and have a free CPU.
  const std::set<int>& open() const { return open_; }

  /// By its name in the pool, in any letter case.
  std::optional<HostId> find(std::string_view name) const;
  /// Also by its host name or an address.
  std::optional<HostId> find_by_alias(std::string_view name) const;
  /// Adds a retired host if there is none of that name.
  HostId find_or_add(const std::string& name);

  void configure(const wire::PoolSettings& settings, Time now);
  void restore(HostId id, const wire::HostRecord& record, Time now);
  void join(HostId id, const wire::HostFacts& facts, Time now);
  void lose(HostId id, Time now);
  /// No reason: back into service.
  void drain(HostId id, const std::optional<std::string>& reason, Time now);
  void retire(HostId id, Time now);

  /// Stops counting hosts that have been away too long, and forgets matches that depend on the clock.
  void advance(Time now, bool jobs_read_clock);
  Time next_expiry() const { return expiries_.empty() ? kNever : expiries_.begin()->first; }

  void book(HostId id, const Lease& lease);
  void release(HostId id, RunId run);

  /// The attributes of a job that a host's start expression may look at, in lower case.
  const std::set<std::string>& job_attributes() const { return job_attributes_; }
  bool reads_clock() const { return reads_clock_; }

  /// Changes when a match may no longer hold.
  uint64_t match_version() const { return match_version_; }
  /// Changes with that, and when a host comes or goes.
  uint64_t version() const { return version_; }
  /// Counts the times that a host has gained room.
  uint64_t growth() const { return growth_; }
  /// The hosts that did since `growth()` was `since`, unless they are many.
  std::optional<std::vector<HostId>> grown_since(uint64_t since) const;

 private:
  static constexpr size_t kRecentGrowth = 64;

  void sort_names();
  void describe(Host& host);
  void update_standing(HostId id, Time now);
  void update_open(const Host& host);

  std::vector<Host> hosts_;
  std::vector<HostId> by_name_;
  std::set<int> open_;
  std::map<std::string, HostId> names_;
  std::map<std::string, HostId> aliases_;
  std::map<std::string, int> zones_;
  std::map<std::string, std::shared_ptr<const HostClass>> classes_;
  std::set<std::pair<Time, HostId>> expiries_;
  std::set<std::string> job_attributes_;
  bool reads_clock_ = false;
  Time matched_at_ = 0;
  uint64_t match_version_ = 1;
  uint64_t version_ = 1;
  uint64_t growth_ = 1;
  std::vector<HostId> recent_growth_ = std::vector<HostId>(kRecentGrowth);
};

/// What expressions look at, for deciding how far a match can be shared.
struct Reading {
  /// In lower case.
  std::set<std::string> names;
  bool clock = false;

  void add(const classad::Expression& expression);
  bool host_name() const { return names.contains("machine") || names.contains("name") || names.contains("eval()"); }
};

}  // namespace muster::scheduler
