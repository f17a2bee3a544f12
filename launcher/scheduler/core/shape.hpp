// What a job asks of hosts. Jobs that ask the same share one Shape, so that matching and failing are done once for all.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "launcher/scheduler/core/host_table.hpp"

namespace muster::scheduler {

/// Whether an idle host would run one slot of a job.
struct Fit {
  enum class Verdict { kFits, kParallelOnly, kRequirements, kStart, kBadRequest, kTooSmall, kDisk, kGpuKind };
  Verdict verdict = Verdict::kFits;
  Resources request;
  /// What it takes: a static slot is taken whole. Memory that was not asked for is left out, so that it never blocks.
  Resources slot;
  double rank = 0;

  bool operator==(const Fit&) const = default;
};

Fit match(const classad::Ad& job, const Host& host, Time now);

/// The memory of a slot that asked for none.
inline int64_t memory_share(const Host& host, int64_t cpus) { return host.size.memory_mb * cpus / host.size.cpus; }

/// Throws an InputError for a word that is none of the placements.
rank_mapper::Placement parse_placement(std::string_view word);

/// Smaller is sooner.
struct Turn {
  int64_t negated_priority = 0;
  JobId job;

  auto operator<=>(const Turn&) const = default;
};

class Shape {
 public:
  struct Kind {
    classad::Ad ad;
    int64_t count = 1;
    /// For a job that names its hosts.
    std::optional<HostId> only_host;
    /// For each class of host, or each host: 1 + an index into `fits`, or 0 if it has not been matched.
    std::vector<uint32_t> matched;
    std::vector<Fit> fits;
  };

  struct Standing {
    /// By the hosts that count.
    rank_mapper::PlacementPlan plan;
    /// The hosts in service could hold it, once idle.
    bool runnable = false;
  };

  /// What a host offers, or nothing if it is to be left out.
  using Room = std::function<std::optional<Resources>(HostId, const Fit&)>;

  /// Throws an InputError if the ads ask for nonsense.
  Shape(std::vector<classad::Ad> procs, uid_t owner, const HostTable& hosts, const wire::PoolSettings& settings);

  Fit fit(size_t kind, HostId host, const HostTable& hosts, Time now);

  /// The hosts that fit, the most wanted first.
  std::vector<rank_mapper::SlotKind> candidates(const HostTable& hosts, Time now, const Room& room);
  /// The same, from as few of the hosts with a free CPU as will decide where the job goes.
  std::vector<rank_mapper::SlotKind> open_candidates(const HostTable& hosts, Time now, const Room& room);

  /// Over every host that the pool knows, whatever its state.
  rank_mapper::PlacementPlan best_case(const HostTable& hosts, Time now);
  /// The same. It is more than `least_cpus` where a static slot is taken whole.
  int64_t least_booked_cpus(const HostTable& hosts, Time now);
  const Standing& standing(const HostTable& hosts, Time now);
  rank_mapper::Placement placement(const HostTable& hosts, Time now);

  uid_t uid;
  std::vector<Kind> kinds;
  int64_t slots = 0;
  /// No placement takes fewer.
  int64_t least_cpus = 0;
  rank_mapper::Placement wish = rank_mapper::Placement::kAuto;
  /// Zero: none.
  Time limit = 0;
  /// What the ads' expressions look at.
  Reading reading;

  // The planner's.
  std::map<Turn, Job*> line;
  /// The hosts' growth when there was last no room for it at all.
  uint64_t no_room_at = 0;
  uint64_t tried_in_pass = 0;
  Time blocked_since = kNever;

 private:
  void consider(size_t kind, HostId id, const HostTable& hosts, Time now, const Room& room,
                rank_mapper::SlotKind& found);
  void sort_by_rank(size_t kind, const HostTable& hosts, Time now, rank_mapper::SlotKind& found);

  bool ranked_ = false;
  bool by_host_ = false;
  uint64_t match_version_ = 0;
  uint64_t standing_version_ = 0;
  Standing standing_;
};

/// Finds the one Shape for equal jobs.
class ShapeBook {
 public:
  std::shared_ptr<Shape> shape_of(const std::vector<classad::Ad>& procs, uid_t uid, const HostTable& hosts,
                                  const wire::PoolSettings& settings);
  void clear() { *this = {}; }

 private:
  std::map<std::string, std::weak_ptr<Shape>> shapes_;
  size_t sweep_at_ = 0;
  // The last shape that was decided by its cluster's ad alone, which serves the next proc that sets none of its names.
  std::shared_ptr<const classad::Ad> last_cluster_;
  std::shared_ptr<Shape> last_shape_;
};

/// The least of the time limits that the job itself gives, or zero.
int64_t asked_run_seconds(const classad::Ad& job);

}  // namespace muster::scheduler
