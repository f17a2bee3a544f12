#include "launcher/staging/outbound.hpp"

#include <format>

#include "launcher/os/machine.hpp"
#include "launcher/staging/common_inputs.hpp"

namespace muster::staging {
namespace {

/// `inputs` has a list for each of the nodes.
Walk walk_over(const std::vector<uint32_t>& nodes, const std::vector<std::vector<const Input*>>& inputs) {
  std::vector<Source> sources;
  std::map<std::tuple<std::string, std::string, bool>, size_t> known;
  for (const bool restored : {false, true}) {  // The later replaces the earlier.
    for (size_t index = 0; index < nodes.size(); ++index) {
      const uint32_t node = nodes[index];
      for (const Input* input : inputs[index]) {
        if (input->restored != restored) continue;
        const auto [entry, is_new] = known.try_emplace({input->source, input->name, restored}, sources.size());
        if (is_new) sources.push_back({.path = input->source, .restored = restored});
        Source& source = sources[entry->second];
        source.executable |= input->executable;
        if (source.places.empty() || source.places.back().node != node) source.places.push_back({node, input->name});
      }
    }
  }
  return {std::move(sources), [](const Entry&) { return true; }};
}

}  // namespace

Outbound::Outbound(os::EventLoop& loop, const Shipment& shipment, const std::vector<Peer>& peers,
                   Broadcaster broadcaster, Callbacks callbacks)
    : loop_(loop),
      shipment_(shipment),
      peers_(peers),
      broadcaster_(std::move(broadcaster)),
      callbacks_(std::move(callbacks)),
      hosts_(peers.size()),
      workplaces_(shipment.nodes.size()),
      progress_("sending inputs", callbacks_.on_progress),
      unanswered_(peers.size()),
      unready_(peers.size()) {
  for (uint32_t node = 0; node < shipment.nodes.size(); ++node)
    hosts_.at(shipment.nodes[node].host).nodes.push_back(node);
}

void Outbound::start() {
  const std::string machine = os::boot_id();
  const uint64_t mounts = own_mount_namespace();
  for (size_t host = 0; host < hosts_.size(); ++host) {
    const bool same_machine = peers_[host].hello.machine() == machine;
    const bool same_files = same_machine && mounts != 0 && peers_[host].hello.mount_namespace() == mounts;
    if (same_files || !ask(host, same_machine)) take_seen(host, {});
  }
}

/// False if there is nothing to ask.
bool Outbound::ask(size_t host, bool same_machine) {
  wire::Transfer message;
  wire::Look& look = *message.mutable_look();
  const auto is_new = [&](const std::string& path) {
    return hosts_[host].asked.emplace(path, look.sightings_size()).second;
  };
  for (const uint32_t node : hosts_[host].nodes) {
    const NodeFiles& files = shipment_.nodes[node];
    if (!files.always_in_scratch && is_new(files.folder))
      *look.add_sightings() = folder_tests_.for_folder(files.folder, same_machine);
    for (const Input& input : files.inputs) {
      if (input.when != Input::When::kInScratch && is_new(input.source)) *look.add_sightings() = sighting_of(input);
    }
  }
  if (look.sightings().empty()) return false;
  peers_[host].send(message);
  return true;
}

void Outbound::take(size_t host, const wire::Transfer& message) {
  if (cancelled_) return;
  Host& state = hosts_[host];
  if (message.has_seen()) {
    take_seen(host, message.seen());
  } else if (message.has_credit() && state.sender) {
    state.sender->add_credit();
  } else if (message.has_staged()) {
    if (!message.staged().failure().empty()) return fail(host, message.staged().failure());
    for (int index = 0; index < message.staged().folders_size(); ++index)
      workplaces_[state.staged_nodes.at(index)].scratch = message.staged().folders(index);
    state.sender.reset();
    host_ready();
  }
}

/// A host has whatever it was not asked about.
void Outbound::take_seen(size_t host, const wire::Seen& seen) {
  Host& state = hosts_[host];
  const auto lacks = [&](const std::string& path) {
    const auto question = state.asked.find(path);
    return question != state.asked.end() && !seen.answers().at(question->second);
  };
  for (const uint32_t node : state.nodes) {
    const NodeFiles& files = shipment_.nodes[node];
    Workplace& place = workplaces_[node];
    place.in_scratch = files.always_in_scratch || lacks(files.folder);
    for (const Input& input : files.inputs) {
      const bool goes_with_folder = input.when <= Input::When::kInScratchOrMissing && place.in_scratch;
      if (goes_with_folder || (input.when != Input::When::kInScratch && lacks(input.source)))
        place.sent.push_back(&input);
    }
    if (!place.in_scratch && place.sent.empty()) continue;
    state.staged_nodes.push_back(node);
    state.inputs.push_back(place.sent);
  }
  if (--unanswered_ == 0) folder_tests_.remove_marks();
  if (state.staged_nodes.empty()) {
    host_ready();
  } else if (broadcaster_.suits(hosts_.size())) {
    lacking_.push_back(host);
  } else {
    supply(host);
  }
  if (unanswered_ == 0 && !lacking_.empty()) supply_together();
}

/// What all nodes lack goes first, as broadcasts. Then each host gets the rest of its own.
void Outbound::supply_together() {
  std::vector<std::vector<const Input*>> lists;
  for (const size_t host : lacking_) lists.insert(lists.end(), hosts_[host].inputs.begin(), hosts_[host].inputs.end());
  const std::vector<const Input*> common = take_common_inputs(lists);
  if (common.empty() || !broadcaster_.suits(lacking_.size())) {
    for (const size_t host : lacking_) supply(host);
    return;
  }
  auto rest = lists.begin();
  for (const size_t host : lacking_) {
    for (std::vector<const Input*>& inputs : hosts_[host].inputs) inputs = std::move(*rest++);
  }
  broadcaster_.send_each(lacking_, [this](size_t host) { return stage_order(host); });
  common_sender_.emplace(loop_, walk_over({0}, {common}), parcel_window(1),
                         [this](wire::Transfer& parcel) { send_common_parcel(parcel); });
}

void Outbound::supply(size_t host) {
  wire::Transfer order = stage_order(host);
  peers_[host].send(order);
  send_own_inputs(host);
}

wire::Transfer Outbound::stage_order(size_t host) const {
  wire::Transfer message;
  message.mutable_stage()->mutable_nodes()->Assign(hosts_[host].staged_nodes.begin(), hosts_[host].staged_nodes.end());
  return message;
}

void Outbound::send_common_parcel(wire::Transfer& message) {
  if (cancelled_) return;
  wire::Parcel& parcel = *message.mutable_parcel();
  if (!parcel.failure().empty()) return fail(lacking_[0], parcel.failure());
  progress_.count(hosts_.size(), parcel, lacking_.size());
  const bool last = parcel.last();
  parcel.set_last(false);
  parcel.set_common(true);
  broadcaster_.send_all(lacking_, message, [this, last] {
    if (!last) return common_sender_->add_credit();
    for (const size_t host : lacking_) send_own_inputs(host);
  });
}

void Outbound::send_own_inputs(size_t host) {
  Host& state = hosts_[host];
  state.sender.emplace(loop_, walk_over(state.staged_nodes, state.inputs), parcel_window(hosts_.size()),
                       [this, host](wire::Transfer& parcel) { send_parcel(host, parcel); });
}

void Outbound::send_parcel(size_t host, wire::Transfer& message) {
  if (cancelled_) return;
  if (!message.parcel().failure().empty()) return fail(host, message.parcel().failure());
  progress_.count(host, message.parcel());
  peers_[host].send(message);
}

void Outbound::fail(size_t host, const std::string& why) {
  cancel();
  failed_ = true;
  callbacks_.on_failure(std::format("cannot send the job's inputs to {}: {}", peers_[host].name, why));
}

void Outbound::cancel() {
  cancelled_ = true;
  folder_tests_.remove_marks();
  progress_.end();
}

void Outbound::host_ready() {
  if (--unready_ > 0) return;
  cancel();
  callbacks_.on_ready();
}

}  // namespace muster::staging
