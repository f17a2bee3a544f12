#include "launcher/agent/guests.hpp"

#include <algorithm>

#include "launcher/agent/other_launchers.hpp"
#include "launcher/agent/site_slot.hpp"
#include "launcher/wire/call_message.hpp"
#include "pmix_server/tuning.hpp"

namespace muster::agent {
namespace {

/// Without the variables by which a process would take the node's place in its MPI world.
void lend_surroundings(const os::Command& node, wire::AgentOrder& order) {
  if (!node.cpus.empty()) order.mutable_cpus()->Assign(node.cpus.begin(), node.cpus.end());
  order.mutable_slot()->set_folder(node.folder);
  for (const auto& [name, value] : *node.environment) {
    if (pmix_server::is_launcher_variable(name)) continue;
    order.mutable_slot()->add_names(name);
    order.mutable_slot()->add_values(value);
  }
}

}  // namespace

Guests::Guests(os::EventLoop& loop, wire::Link& leader, const JobContext& context, rank_mapper::Topology cpus,
               os::Callback on_end)
    : loop_(loop),
      leader_(leader),
      context_(context),
      cores_(std::move(cpus)),
      on_end_(std::move(on_end)),
      scratch_(context.session.outer_scratch),
      acceptor_(loop, os::listen_unix(call_socket(context.session)),
                [this](os::Fd connection) { accept(std::move(connection)); }) {}

void Guests::accept(os::Fd connection) {
  const uint64_t caller = next_caller_++;
  const auto relay = [this, caller](wire::ToBroker* request) {
    wire::ToLeader message;
    *message.mutable_call() = wire::call_message(caller, request);
    leader_.send(message);
  };
  wire::Link& link = callers_.try_emplace(caller, loop_, std::move(connection)).first->second;
  link.receive<wire::ToBroker>([relay](wire::ToBroker& request) { relay(&request); },
                               [this, caller, relay](const std::string&) {
                                 relay(nullptr);
                                 callers_.erase(caller);
                               });
}

void Guests::reply(const wire::CallMessage& message) {
  if (const auto found = callers_.find(message.caller()); found != callers_.end()) found->second.send(message.reply());
}

void Guests::start(wire::StartGuest& request, const std::map<uint32_t, os::Command>& nodes) {
  const uint64_t call = request.call();
  Guest& guest = agents_[call];
  if (request.cpu_count() > 0) guest.taken = cores_.take(request.cpu_count());
  const rank_mapper::CpuList& cpus = guest.taken.empty() ? context_.cpus : guest.taken;
  wire::ToNewAgent message;
  wire::AgentOrder& order = *message.mutable_order() = std::move(*request.mutable_order());
  order.mutable_cpus()->Assign(cpus.begin(), cpus.end());
  if (request.has_node() && nodes.contains(request.node())) lend_surroundings(nodes.at(request.node()), order);
  if (request.gpu_count() > 0) guest.gpus = least_used_gpus(request.gpu_count());
  *order.mutable_gpus() = context_.order.gpus();
  if (!guest.gpus.empty()) order.mutable_gpus()->Assign(guest.gpus.begin(), guest.gpus.end());
  order.set_work_folder(work_folder_);
  order.set_cpus_shared(context_.order.cpus_shared());
  try {
    auto [ours, theirs] = os::make_socket_pair();
    os::Command command{
        .arguments = {os::installed_path("libexec/muster/muster-agent"), "guest", context_.session.folder, scratch_},
        .environment = os::Environment(),
        .descriptors = {theirs.get(), -1, -1},
        .cpus = context_.cpus};
    fit_to_site_slot(command);
    os::spawn(command);
    guest.link = std::make_unique<wire::Link>(loop_, std::move(ours));
  } catch (const std::exception& error) {
    guest.failure = error.what();
    return ended(call);
  }
  guest.link->send(message);
  guest.link->receive<wire::FromNewAgent>([&guest](wire::FromNewAgent& report) { guest.failure = report.failure(); },
                                          [this, call](const std::string&) { ended(call); });
}

std::vector<std::string> Guests::least_used_gpus(size_t count) const {
  std::vector<std::string> ids(context_.order.gpus().begin(), context_.order.gpus().end());
  std::ranges::stable_sort(ids, {}, [&](const std::string& id) {
    return std::ranges::count_if(agents_,
                                 [&](const auto& guest) { return std::ranges::contains(guest.second.gpus, id); });
  });
  ids.resize(std::min(ids.size(), count));
  return ids;
}

void Guests::ended(uint64_t call) {
  const Guest guest = std::move(agents_.extract(call).mapped());
  cores_.give_back(guest.taken);
  wire::ToLeader message;
  message.mutable_guest_ended()->set_call(call);
  message.mutable_guest_ended()->set_failure(guest.failure);
  leader_.send(message);
  on_end_();
}

}  // namespace muster::agent
