#include "launcher/staging/inbound.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/staging/paths.hpp"
#include "rank_mapper/text.hpp"

namespace muster::staging {
namespace {

constexpr size_t kMostNotes = 5;

bool would_return_to_source(const NodeFiles& node, const Input& input) {
  namespace fs = std::filesystem;
  const auto is_remapped = [&](const auto& remap) {
    return input.name.empty() || part_after(input.name, remap.first) || part_after(remap.first, input.name);
  };
  return (fs::path(input.source) / "").lexically_normal() ==
             (fs::path(node.folder) / input.name / "").lexically_normal() &&
         std::ranges::none_of(node.remaps, is_remapped);
}

}  // namespace

Inbound::Inbound(const Shipment& shipment, const std::vector<Peer>& peers, const std::vector<Workplace>& workplaces,
                 Callbacks callbacks)
    : shipment_(shipment),
      peers_(peers),
      workplaces_(workplaces),
      callbacks_(std::move(callbacks)),
      progress_("fetching outputs", callbacks_.on_progress) {
  for (uint32_t node = 0; node < workplaces.size(); ++node) {
    if (workplaces[node].in_scratch) {
      hosts_[shipment.nodes[node].host].nodes.push_back(node);
    } else if (!in_place_since_) {
      ::clock_gettime(CLOCK_REALTIME_COARSE, &in_place_since_.emplace());  // The clock that stamps files.
    }
  }
}

void Inbound::take(size_t host, const wire::Transfer& message) {
  const auto state = hosts_.find(host);
  if (message.has_finished()) {
    if (state == hosts_.end() || !wants_outputs()) return settle(host, false);
    if (!given_up_) return collect(host);
    state->second.step = Step::kCutOff;
    return settle_if_complete();
  }
  if (state == hosts_.end() || state->second.step != Step::kSending) return;
  if (message.has_found()) state->second.found.insert(message.found().paths().begin(), message.found().paths().end());
  if (const auto& folders = message.found().folders_left();
      !folders.empty() && !std::exchange(told_of_folders_, true)) {
    callbacks_.on_notice(
        std::format("the job wrote into {}, and folders come back only if transfer_output_files names them",
                    abridged_list({folders.begin(), folders.end()})));
  }
  if (!message.has_parcel()) return;
  wire::Transfer credit;
  credit.set_credit(true);
  peers_[host].send(credit);
  progress_.count(host, message.parcel());
  delivery_->take(host, message.parcel());
  if (!message.parcel().last()) return;
  state->second.step = Step::kSent;
  settle_if_complete();
}

/// Decided once, so that all hosts are treated alike.
bool Inbound::wants_outputs() {
  if (ending_) return delivery_.has_value();
  ending_ = callbacks_.ending();
  const bool wanted = ending_->evicted ? shipment_.after_eviction
                                       : shipment_.only_after_code.value_or(ending_->exit_code) == ending_->exit_code;
  if (wanted) delivery_.emplace(shipment_, in_place_since_);
  if (!wanted && !ending_->evicted && ending_->exit_code == 0)
    callbacks_.on_notice(
        std::format("no outputs came back, since the job exited with 0 and its success_exit_code is {}",
                    *shipment_.only_after_code));
  return wanted;
}

void Inbound::collect(size_t host) {
  wire::Transfer message;
  message.mutable_collect()->set_window(parcel_window(hosts_.size()));
  for (const uint32_t node : hosts_.at(host).nodes) {
    const std::optional<std::vector<NamedOutput>>& outputs = shipment_.nodes[node].outputs;
    wire::Collect::Node& wish = *message.mutable_collect()->add_nodes();
    wish.set_node(node);
    wish.set_changed(!outputs);
    wish.set_deep(shipment_.deep);
    for (const Input& input : shipment_.nodes[node].inputs) {
      if (outputs && would_return_to_source(shipment_.nodes[node], input)) wish.add_only_if_changed(input.name);
    }
    for (const NamedOutput& output : outputs.value_or(std::vector<NamedOutput>())) {
      wire::Collect::Named& named = *wish.add_named();
      named.set_path(output.path);
      named.set_name(output.name);
    }
  }
  hosts_.at(host).step = Step::kSending;
  peers_[host].send(message);
}

void Inbound::lose(size_t host) {
  const auto state = hosts_.find(host);
  if (state == hosts_.end()) return;
  if (state->second.step == Step::kRunning) {
    hosts_.erase(state);
  } else if (state->second.step == Step::kSending) {
    state->second.step = Step::kCutOff;
  }
  settle_if_complete();
}

void Inbound::give_up() {
  given_up_ = true;
  for (auto& [host, state] : hosts_) state.step = state.step == Step::kSending ? Step::kCutOff : state.step;
  settle_if_complete();
}

/// In a gang it is usual for one node to write the result, so an output is missing only if no node has it.
std::optional<std::string> Inbound::missing_output() const {
  std::set<std::string> found;
  for (const auto& [host, state] : hosts_) found.insert(state.found.begin(), state.found.end());
  for (const auto& [host, state] : hosts_) {
    for (const uint32_t node : state.nodes) {
      const NodeFiles& files = shipment_.nodes[node];
      for (const NamedOutput& output : files.outputs.value_or(std::vector<NamedOutput>())) {
        const bool made_in_place = in_place_since_ && ::access(joined(files.folder, output.path).c_str(), F_OK) == 0;
        if (!found.contains(output.path) && !made_in_place)
          return std::format("the job made no {}, which transfer_output_files names", output.path);
      }
    }
  }
  return std::nullopt;
}

void Inbound::settle_if_complete() {
  const auto is_busy = [](const auto& host) { return host.second.step <= Step::kSending; };
  if (!delivery_ || hosts_.empty() || std::ranges::any_of(hosts_, is_busy)) return;
  progress_.end();
  delivery_->commit(ending_->evicted);
  if (const std::vector<std::string> unused = delivery_->unused_remaps(); !unused.empty() && !ending_->evicted)
    callbacks_.on_notice(
        std::format("transfer_output_remaps names {}, and nothing of that name came back", abridged_list(unused)));
  const std::vector<std::string>& notes = delivery_->notes();
  for (size_t note = 0; note < std::min(notes.size(), kMostNotes); ++note) callbacks_.on_notice(notes[note]);
  if (notes.size() > kMostNotes) callbacks_.on_notice(std::format("and {} more like these", notes.size() - kMostNotes));

  // A job that failed has its own story, and could not be expected to make all its outputs.
  std::optional<std::string> missing = ending_->evicted ? std::nullopt : missing_output();
  if (missing && ending_->exit_code != shipment_.only_after_code.value_or(0))
    callbacks_.on_notice(*std::exchange(missing, {}));
  std::vector<std::string> kept;
  for (const auto& [host, state] : std::exchange(hosts_, {})) {
    const auto failure = delivery_->failures().find(host);
    std::optional<std::string> why = failure != delivery_->failures().end() ? failure->second : missing;
    if (state.step == Step::kCutOff) why = std::format("the transfer from {} was cut off", peers_[host].name);
    settle(host, why.has_value());
    if (!why) continue;
    if (kept.empty()) failure_ = "cannot deliver the job's outputs: " + *why;
    const std::string& scratch = workplaces_[state.nodes[0]].scratch;
    kept.push_back(peers_[host].name + ":" + scratch.substr(0, scratch.rfind('/')));
  }
  if (!kept.empty()) failure_ += "; they are kept in " + join(kept, ", ");
}

void Inbound::settle(size_t host, bool keep) const {
  wire::Transfer message;
  message.mutable_settle()->set_keep(keep);
  peers_[host].send(message);
}

}  // namespace muster::staging
