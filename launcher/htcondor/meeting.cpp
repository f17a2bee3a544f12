#include "launcher/htcondor/meeting.hpp"

#include <filesystem>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "rank_mapper/host_list.hpp"

namespace muster::htcondor {
namespace {

using namespace std::chrono_literals;

constexpr const char* kLimitVariable = "MUSTER_ARRIVAL_TIMEOUT";
constexpr std::chrono::seconds kDefaultLimit = 600s;
constexpr std::chrono::seconds kSayWhoIsLate = 15s;
/// Most waits are over before the log is worth asking the submit host for.
constexpr std::chrono::milliseconds kLookAtLog = 500ms;

std::chrono::seconds arrival_limit() {
  const std::string text = os::environment_value(kLimitVariable);
  return text.empty() ? kDefaultLimit : std::chrono::seconds(rank_mapper::parse_count(text, kLimitVariable));
}

/// Counted in folders, which HTCondor does not copy back.
int number_this_call(const std::string& scratch) {
  int call = 0;
  while (!std::filesystem::create_directories(std::format("{}/.muster/call{}", scratch, call))) ++call;
  return call;
}

}  // namespace

Meeting::Meeting(const Slot& slot) : slot_(slot) {
  if (slot.nodes.size() == 1) return;
  chirp_.emplace();
  stem_ = std::format("{}/muster.{}.{}.{}", os::environment_value("_CONDOR_REMOTE_SPOOL_DIR"),
                      slot.job.integer("NumShadowStarts").value_or(0), slot.job.integer("ShadowBday").value_or(0),
                      number_this_call(slot.scratch));
}

void Meeting::post(Round round, const Note& note) {
  if (chirp_) chirp_->put(file_of(round, slot_.node), note.facts.own_text() + '\0' + note.bytes);
}

std::optional<Note> Meeting::look(Round round, size_t node) {
  const std::optional<std::string> text = chirp_->get(file_of(round, node));
  if (!text) return std::nullopt;
  const size_t end = text->find('\0');
  if (end == std::string::npos) throw Failure(name_of(node) + " runs another version of Muster");
  return Note{classad::Ad::parse(text->substr(0, end)), text->substr(end + 1)};
}

Note Meeting::await_arrival(size_t node) {
  // Node 0 knows who is missing, so it gives up first.
  const std::chrono::seconds limit = arrival_limit() * (node == 0 ? 2 : 1);
  for (;;) {
    const Duration waited = std::chrono::steady_clock::now() - started_;
    const bool gone = is_gone(node, waited);
    if (std::optional<Note> note = look(Round::kArrival, node)) return std::move(*note);
    if (gone) {
      throw Failure(
          std::format("{} ended without calling Muster, and the job's log has its exit code; every node must run the "
                      "same command, on a host that has Muster or was sent it",
                      name_of(node)));
    }
    if (waited > limit) {
      throw Failure(
          std::format("{} did not call Muster within {} s; every node of the job must run the same command. "
                      "If its files take longer to arrive, set {} to more seconds",
                      name_of(node), limit.count(), kLimitVariable));
    }
    if (node != 0 && waited > kSayWhoIsLate && !std::exchange(told_of_wait_, true))
      tell_user(std::format("still waiting for {} to call Muster", name_of(node)));
    pause_after(waited, slot_.node);
  }
}

std::optional<Note> Meeting::await_departure(size_t node, std::chrono::steady_clock::time_point since, Duration limit) {
  for (;;) {
    const Duration waited = std::chrono::steady_clock::now() - since;
    const bool gone = is_gone(node, waited);
    std::optional<Note> note = look(Round::kDeparture, node);
    if (note || gone || waited > limit) return note;
    pause_after(waited, slot_.node);
  }
}

std::optional<bool> Meeting::has_ended(size_t node) {
  if (!ended_) ended_.emplace(slot_, *chirp_);
  return ended_->has(node);
}

void Meeting::await_end(size_t node) {
  const auto since = std::chrono::steady_clock::now();
  while (!has_ended(node).value_or(true)) pause_after(std::chrono::steady_clock::now() - since, slot_.node);
}

std::string Meeting::name_of(size_t node) const { return std::format("node {} ({})", node, slot_.nodes[node]); }

std::string Meeting::file_of(Round round, size_t node) const {
  return std::format("{}.{}{}", stem_, round == Round::kArrival ? "came" : "left", node);
}

bool Meeting::is_gone(size_t node, Duration waited) { return waited > kLookAtLog && has_ended(node).value_or(false); }

}  // namespace muster::htcondor
