#include "launcher/htcondor/meeting.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "rank_mapper/host_list.hpp"

namespace muster::htcondor {
namespace {

using namespace std::chrono_literals;

constexpr const char* kLimitVariable = "MUSTER_ARRIVAL_TIMEOUT";
constexpr std::chrono::seconds kDefaultLimit = 600s;
constexpr std::chrono::seconds kSayWhoIsLate = 15s;

std::chrono::seconds arrival_limit() {
  const std::string text = os::environment_value(kLimitVariable);
  return text.empty() ? kDefaultLimit : std::chrono::seconds(rank_mapper::parse_count(text, kLimitVariable));
}

/// Counted in folders, which HTCondor does not copy back.
int number_this_call(const std::string& scratch) {
  int call = 0;
  while (!std::filesystem::create_directories(fmt::format("{}/.muster/call{}", scratch, call))) ++call;
  return call;
}

}  // namespace

Meeting::Meeting(const Slot& slot) : slot_(slot) {
  if (slot.nodes.size() == 1) return;
  chirp_.emplace();
  stem_ = fmt::format("{}/muster.{}.{}.{}", os::environment_value("_CONDOR_REMOTE_SPOOL_DIR"),
                      slot.job.integer("NumShadowStarts").value_or(0), slot.job.integer("ShadowBday").value_or(0),
                      number_this_call(slot.scratch));
}

std::vector<std::string> Meeting::gather() {
  std::vector<std::string> brought;
  for (size_t node = 1; node < slot_.nodes.size(); ++node) brought.push_back(await(node));
  return brought;
}

void Meeting::answer(std::string_view text) {
  if (chirp_) chirp_->put(file_of(0), text);
}

std::string Meeting::join(std::string_view brought) {
  chirp_->put(file_of(slot_.node), brought);
  return await(0);
}

std::string Meeting::file_of(size_t node) const { return fmt::format("{}.node{}", stem_, node); }

std::string Meeting::await(size_t node) {
  // Node 0 knows who is missing, so it gives up first.
  const std::chrono::seconds limit = arrival_limit() * (node == 0 ? 2 : 1);
  for (;;) {
    if (std::optional<std::string> text = chirp_->get(file_of(node))) return std::move(*text);
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - started_;
    if (waited > limit) {
      throw Failure(
          fmt::format("node {} ({}) did not call Muster within {} s; every node of the job must run the same command. "
                      "If its files take longer to arrive, set {} to more seconds",
                      node, slot_.nodes[node], limit.count(), kLimitVariable));
    }
    if (node != 0 && waited > kSayWhoIsLate && !std::exchange(told_of_wait_, true)) {
      tell_user(fmt::format("still waiting for node {} ({}) to call Muster", node, slot_.nodes[node]));
    }
    pause_after(waited, slot_.node);
  }
}

}  // namespace muster::htcondor
