#include "launcher/leader/monitor.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <format>
#include <map>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "rank_mapper/text.hpp"

namespace muster::leader {
namespace {

using Kind = RankFailure::Kind;

/// Only eight bits of a code survive, and a failure must not come out as 0.
int exit_code_for_abort(int code) { return code != 0 && code % 256 == 0 ? exit_code::kFailed : code & 255; }

}  // namespace

void Monitor::add_world(const mpi::World& world) {
  World& added = worlds_.emplace_back();
  for (const uint32_t host : world.host_of_rank()) added.ranks.push_back({.host = host});
  running_ += added.ranks.size();
}

void Monitor::take(const wire::RankEvent& event) {
  const mpi::Process& process = event.process();
  World& world = worlds_.at(process.world());
  RankState& rank = world.ranks.at(process.rank());
  const RankState before = rank;
  if (before.ended) return;
  switch (event.kind()) {
    case wire::RankEvent::JOINED:
      if (!before.joined) compare_libraries(event);
      world.joined += before.joined ? 0 : 1;
      rank.joined = true;
      rank.finalized = false;
      break;
    case wire::RankEvent::FINALIZED:
      rank.finalized = true;
      break;
    case wire::RankEvent::ABORTED:
      aborted_.emplace_back(process.world(), process.rank());
      blame({process, Kind::kAbort, exit_code_for_abort(event.code()), 0,
             std::format("called MPI_Abort with code {}", event.code())});
      break;
    case wire::RankEvent::IDLE:
      rank.idle_seconds = event.code();
      break;
    default:
      rank.ended = true;
      --running_;
      if (event.kind() == wire::RankEvent::EXITED) take_exit(process, before, event.code());
  }
  world.in_mpi = world.in_mpi + (rank.in_mpi() ? 1 : 0) - (before.in_mpi() ? 1 : 0);
  if (world.left_before_joining && world.in_mpi > 0 && !failure_) {
    blame({*world.left_before_joining, Kind::kExit, exit_code::kFailed, 0,
           "exited before MPI_Init, where the other ranks wait for it"});
  }
}

/// Ranks that speak different protocols would each wait for ever for the others.
void Monitor::compare_libraries(const wire::RankEvent& join) {
  std::optional<wire::RankEvent>& first = worlds_[join.process().world()].first_join;
  if (!first) first = join;
  if (first->code() == join.code()) return;
  const auto family = [](const wire::RankEvent& event) {
    return event.code() == mpi::BY_PMIX ? "PMIx, as Open MPI does" : "PMI-1, as MPICH does";
  };
  blame({join.process(), Kind::kNotStarted, exit_code::kCouldNotRun, 0,
         std::format("speaks {}, and {} speaks {}; build all of a world's programs with one MPI library", family(join),
                     name_of(first->process()), family(*first))});
}

void Monitor::take_exit(const mpi::Process& process, const RankState& before, int status) {
  if (std::ranges::contains(aborted_, std::pair(process.world(), process.rank()))) return;
  const int code = os::exit_code_from_status(status);
  if (WIFSIGNALED(status)) {
    // These two are also how a library gives up on a lost peer.
    const int signal = WTERMSIG(status);
    blame({process, signal == SIGABRT || signal == SIGPIPE ? Kind::kExit : Kind::kCrash, code, signal,
           "was killed by " + os::describe_signal(signal)});
  } else if (code != 0) {
    blame({process, Kind::kExit, code, 0, std::format("exited with code {}", code)});
  } else if (before.in_mpi()) {
    blame({process, Kind::kExit, exit_code::kFailed, 0, "exited without calling MPI_Finalize"});
  } else if (World& world = worlds_[process.world()]; !before.joined && !world.left_before_joining) {
    world.left_before_joining = process;
  }
}

void Monitor::take_failure_to_start(const wire::Started& started) {
  mpi::Process process;
  process.set_world(started.world());
  process.set_rank(started.failed_rank());
  blame({process, Kind::kNotStarted, started.exit_code(), 0, "could not start: " + started.failure()});
}

void Monitor::blame(RankFailure failure) {
  // MPICH can crash on losing a peer, so a crash does not displace an exit that the program chose.
  if (failure_ && failure_->kind == Kind::kExit && failure_->signal == 0 && failure.kind == Kind::kCrash) return;
  if (!failure_ || failure.kind > failure_->kind) failure_ = std::move(failure);
}

void Monitor::forget_idleness() {
  for (RankState& rank : worlds_.at(0).ranks) rank.idle_seconds = 0;
}

std::string Monitor::name_of(const mpi::Process& process) const {
  return std::format("{}rank {} on {}", process.world() > 0 ? "spawned " : "", process.rank(),
                     host_names_.at(ranks(process.world()).at(process.rank()).host));
}

std::string Monitor::list_ranks(uint32_t world, const std::function<bool(const RankState&)>& wanted) const {
  std::map<uint32_t, std::vector<int>> by_host;
  for (size_t rank = 0; rank < ranks(world).size(); ++rank) {
    if (wanted(ranks(world)[rank])) by_host[ranks(world)[rank].host].push_back(static_cast<int>(rank));
  }
  std::vector<std::string> parts;
  parts.reserve(by_host.size());
  for (const auto& [host, numbers] : by_host) {
    parts.push_back(std::format("{}rank{} {} on {}", world > 0 ? "spawned " : "", numbers.size() > 1 ? "s" : "",
                                rank_mapper::format_cpu_list(numbers), host_names_[host]));
  }
  return abridged_list(parts);
}

std::string Monitor::describe_standing() const {
  std::string text;
  for (uint32_t world = 0; world < worlds_.size(); ++world) {
    const bool complete = worlds_[world].joined == ranks(world).size();
    const auto state_of = [&](const RankState& rank) -> std::string_view {
      if (rank.ended) return "ended";
      if (rank.finalized) return "past MPI_Finalize";
      if (rank.joined) return complete ? "running, past MPI_Init" : "waiting in MPI_Init";
      return worlds_[world].joined > 0 ? "not yet at MPI_Init" : "running";
    };
    std::vector<std::string_view> states;
    for (const RankState& rank : ranks(world)) {
      const std::string_view state = state_of(rank);
      if (std::ranges::contains(states, state) || (world > 0 && rank.ended)) continue;
      states.push_back(state);
      text += std::format("\n  {}: {}", state,
                          list_ranks(world, [&](const RankState& one) { return state_of(one) == state; }));
    }
  }
  return text;
}

}  // namespace muster::leader
