#include "launcher/htcondor/departures.hpp"

#include <unistd.h>

#include <csignal>

#include <fmt/core.h>

#include "rank_mapper/text.hpp"

namespace muster::htcondor {

bool sends_files_at_exit(const Slot& slot) {
  // HTCondor makes the job's executable a session leader.
  return slot.transfers_files && slot.nodes.size() > 1 && ::getsid(0) == ::getpid();
}

Departures::Departures(const Slot& slot) : slot_(slot) {
  const std::optional<std::string> path = slot.job.string("UserLog");
  if (!path || !sends_files_at_exit(slot)) return;
  log_ = chirp_.emplace().open(*path);
  // A log in XML or JSON does not start with an event's number.
  if (log_ && chirp_->read(*log_, 1) != "0") log_.reset();
  if (log_) chirp_->skip_to_end(*log_);
}

void Departures::await() {
  if (!log_) return;
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);  // condor_rm need not wait for this.
  const std::string node_ended = fmt::format("015 ({:03}.", slot_.job.integer("ClusterId").value_or(0));
  const auto started = std::chrono::steady_clock::now();
  std::string unread;
  for (size_t left = slot_.nodes.size() - 1; left > 0;) {
    const std::string more = chirp_->read(*log_, 1 << 16);
    if (more.empty()) pause_after(std::chrono::steady_clock::now() - started, 0);
    unread += more;
    const size_t whole = unread.rfind('\n') + 1;
    for (const std::string_view line : words(std::string_view(unread).substr(0, whole), "\n")) {
      if (line.starts_with(node_ended) && left > 0) --left;
    }
    unread.erase(0, whole);
  }
}

}  // namespace muster::htcondor
