// How the copies of one command talk, when HTCondor has started one on each node of a parallel job.
//
// They use files in the job's spool folder on the submit host, which no other account can read. Each node writes one
// as it arrives, and one as it leaves. The names hold the job's attempt, because the folder outlives it, and the number
// of the call, because a script may make several.
#pragma once

#include <chrono>
#include <optional>

#include "launcher/htcondor/chirp.hpp"
#include "launcher/htcondor/ended_nodes.hpp"
#include "launcher/htcondor/slot.hpp"

namespace muster::htcondor {

struct Note {
  classad::Ad facts;
  std::string bytes;
};

class Meeting {
 public:
  enum class Round { kArrival, kDeparture };
  using Duration = std::chrono::nanoseconds;

  /// A job of one node needs no Chirp.
  explicit Meeting(const Slot& slot);

  void post(Round round, const Note& note);
  std::optional<Note> look(Round round, size_t node);
  /// Throws if the node ends without it, or does not come in time.
  Note await_arrival(size_t node);
  /// Nothing if the node ends without it, or if `limit` has passed since `since`.
  std::optional<Note> await_departure(size_t node, std::chrono::steady_clock::time_point since, Duration limit);

  /// Nothing if the job's log cannot tell.
  std::optional<bool> has_ended(size_t node);
  void await_end(size_t node);

  /// "node 1 (slot1@node2)"
  std::string name_of(size_t node) const;

 private:
  std::string file_of(Round round, size_t node) const;
  bool is_gone(size_t node, Duration waited);

  const Slot& slot_;
  std::optional<Chirp> chirp_;
  std::optional<EndedNodes> ended_;
  std::string stem_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  bool told_of_wait_ = false;
};

}  // namespace muster::htcondor
