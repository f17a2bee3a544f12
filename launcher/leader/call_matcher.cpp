#include "launcher/leader/call_matcher.hpp"

#include <algorithm>

namespace muster::leader {

void CallMatcher::lead(CallId call, std::string signature) {
  leads_[call].signature = std::move(signature);
  for (size_t node = 1; node < unjoined_.size(); ++node) unjoined_[node].push_back(call);
  std::erase_if(unmatched_, [this](const Follower& follower) { return join(follower) != nullptr; });
}

bool CallMatcher::follow(Follower follower) {
  const Lead* lead = join(follower);
  if (lead == nullptr) unmatched_.push_back(std::move(follower));
  return lead != nullptr && lead->launched;
}

const CallMatcher::Lead* CallMatcher::join(const Follower& follower) {
  std::vector<CallId>& open = unjoined_.at(follower.rank);
  const auto same =
      std::find_if(open.begin(), open.end(), [&](CallId call) { return leads_[call].signature == follower.signature; });
  if (same == open.end()) return nullptr;
  Lead& lead = leads_[*same];
  open.erase(same);
  if (lead.exit_code) {
    releases_.push_back({follower.call, *lead.exit_code});
  } else {
    lead.followers.push_back(follower.call);
  }
  return &lead;
}

void CallMatcher::finish(CallId leading_call, int exit_code) {
  const auto lead = leads_.find(leading_call);
  if (lead == leads_.end() || lead->second.exit_code) return;
  lead->second.exit_code = exit_code;
  for (const CallId follower : std::exchange(lead->second.followers, {})) releases_.push_back({follower, exit_code});
}

bool CallMatcher::may_launch(CallId leading_call, std::span<const RankState> nodes) const {
  if (mismatch()) return false;
  for (size_t node = 1; node < nodes.size(); ++node) {
    const bool absent = std::binary_search(unjoined_[node].begin(), unjoined_[node].end(), leading_call);
    if (absent && !nodes[node].ended && nodes[node].idle_seconds == 0) return false;
  }
  return true;
}

std::optional<CallMatcher::Mismatch> CallMatcher::mismatch() const {
  for (const Follower& follower : unmatched_) {
    const std::vector<CallId>& open = unjoined_[follower.rank];
    if (!open.empty()) return Mismatch{follower, leads_.at(open.front()).signature};
  }
  return std::nullopt;
}

}  // namespace muster::leader
