// The things that a scheduler keeps. A job's state is its ad; the fields beside it are copies, for speed.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "launcher/classad/ad.hpp"
#include "launcher/classad/job_codes.hpp"
#include "launcher/os/account.hpp"
#include "rank_mapper/reservation.hpp"

namespace muster::scheduler {

using rank_mapper::Resources;

/// Milliseconds since 1970.
using Time = int64_t;
constexpr Time kSecond = 1000;
constexpr Time kMinute = 60 * kSecond;
constexpr Time kNever = std::numeric_limits<Time>::max();

/// When something that starts at `start` must have ended. A `limit` of zero is none.
inline Time end_of(Time start, Time limit) { return limit == 0 ? kNever : start + limit; }

using HostId = int;
using RunId = uint64_t;

struct JobId {
  int64_t cluster = 0;
  int64_t proc = 0;

  auto operator<=>(const JobId&) const = default;
  std::string text() const { return std::to_string(cluster) + "." + std::to_string(proc); }
};

using Status = JobStatus;

struct Cluster {
  int64_t id = 0;
  os::Account account;
  std::string owner;
  std::shared_ptr<const classad::Ad> ad;
  /// `ad` as text, which every leader is sent.
  std::string text;
  std::string token;
  /// A `muster run`, which brings its own leader and gets one attempt.
  bool attached = false;
  /// Its submitter has yet to write the log's first events.
  bool arriving = false;
  /// Its jobs in the queue that are not held.
  int64_t active = 0;
};

class Shape;

struct Job {
  JobId id;
  std::shared_ptr<Cluster> cluster;
  /// Each proc's own attributes: as text, which is a fifth of the size. A gang's state is in the first.
  std::vector<std::string> procs;
  Status status = Status::kIdle;
  int64_t priority = 0;
  /// Set while it stands in line.
  std::shared_ptr<Shape> shape;
  /// Found when it was submitted, and kept until it gets in line.
  std::shared_ptr<Shape> admitted_shape;
  /// The attempt that still holds CPUs, also after the job has stopped running.
  RunId run = 0;

  classad::Ad ad(size_t proc = 0) const { return classad::Ad::parse(procs[proc], cluster->ad); }
  std::vector<classad::Ad> ads() const {
    std::vector<classad::Ad> all;
    for (size_t proc = 0; proc < procs.size(); ++proc) all.push_back(ad(proc));
    return all;
  }
};

/// One attempt of a job.
struct Run {
  struct Hold {
    HostId host = 0;
    Resources resources;
    bool released = false;
  };

  RunId id = 0;
  JobId job;
  uid_t uid = 0;
  Time started = 0;
  Time limit = 0;
  /// One for each host, in the order of the grant.
  std::vector<Hold> holds;
  /// In the order of $(Node). Not kept over a restart.
  std::vector<rank_mapper::Booking> slots;
  bool stopping = false;
  bool leader_ended = false;
  /// When it next needs attention.
  Time alarm = kNever;
};

}  // namespace muster::scheduler
