#include "launcher/scheduler/node_links.hpp"

#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/pool/daemon/log.hpp"
#include "launcher/pool/pool_folder.hpp"

namespace muster::scheduler {
namespace {

constexpr size_t kMostNodeMessageBytes = size_t{4} << 20;

void refuse(wire::Link& link, const std::string& why) {
  wire::ToNode message;
  message.set_refusal(why);
  link.send(message);
}

}  // namespace

std::string objection_to_slots(const wire::HostSettings& settings, const wire::HostFacts& facts) {
  const int cpus = settings.cpus() > 0 ? settings.cpus() : facts.cpus();
  if (cpus >= std::max(settings.slots(), 1)) return {};
  return std::format("{} has too few CPUs ({}) for its {} slots; declare more, or fewer slots", settings.name(), cpus,
                     settings.slots());
}

NodeLinks::NodeLinks(Service& service, OnAgentTrouble on_agent_trouble)
    : service_(service), on_agent_trouble_(std::move(on_agent_trouble)) {}

void NodeLinks::listen_for_other_machines() {
  const auto fixed = static_cast<uint16_t>(service_.core.settings().port());
  if (remote_ && (fixed == 0 || fixed == port_)) return;
  os::Fd listener;
  try {
    listener = os::listen_tcp(os::Reach::kAllNetworks, fixed != 0 ? fixed : service_.store.port());
  } catch (const Failure& failure) {
    if (fixed != 0) throw Failure(std::string(failure.what()) + "; stop what uses it, or set another `port`");
    listener = os::listen_tcp(os::Reach::kAllNetworks);
  }
  port_ = os::local_port(listener.get());
  if (port_ != service_.store.port()) service_.store.remember_port(port_);
  remote_.emplace(service_.loop, std::move(listener), os::read_file(pool::key_file(service_.folder)),
                  [this](std::unique_ptr<wire::Link> link) { greet(std::move(link)); });
}

void NodeLinks::apply_settings() {
  if (!local_) {
    local_.emplace(service_.loop, os::listen_unix(pool::nodes_socket(service_.folder)),
                   [this](os::Fd socket) { greet(std::make_unique<wire::Link>(service_.loop, std::move(socket))); });
  }
  if (!service_.one_machine()) listen_for_other_machines();
  machines_.clear();
  for (const auto& [host, link] : links_) welcome(host);
}

void NodeLinks::greet(std::unique_ptr<wire::Link> link) {
  const auto stranger = strangers_.insert(strangers_.end(), std::move(link));
  (*stranger)->limit_message_size(kMostNodeMessageBytes);
  (*stranger)->receive<wire::FromNode>(
      [this, stranger](wire::FromNode& message) {
        if (const std::string objection = objection_to(message.join()); !objection.empty()) {
          pool::log_warning("refused a node daemon: " + objection);
          return refuse(**stranger, objection);
        }
        admit(std::move(*stranger), message.join());
        strangers_.erase(stranger);
      },
      [this, stranger](const std::string&) { strangers_.erase(stranger); });
}

std::string NodeLinks::objection_to(const wire::Join& join) const {
  const HostTable& hosts = service_.core.hosts();
  const std::optional<HostId> host = hosts.find(join.name());
  if (!host) {
    return std::format("the pool has no host called {}; add it to the pool's file and run `muster pool reload`",
                       join.name());
  }
  if (const auto same = identities_.find(join.facts().identity());
      same != identities_.end() && same->second != *host && !hosts[same->second].retired) {
    return std::format("{} and {} are one host; name it once", hosts[same->second].name(), join.name());
  }
  return objection_to_slots(hosts[*host].settings, join.facts());
}

void NodeLinks::admit(std::unique_ptr<wire::Link> link, const wire::Join& join) {
  const HostId host = *service_.core.hosts().find(join.name());
  if (const auto earlier = links_.find(host); earlier != links_.end()) {
    refuse(*earlier->second, "another node daemon has joined as " + join.name());
    lose(host, "its node daemon was replaced");
  }
  link->receive<wire::FromNode>(
      [this, host](wire::FromNode& message) {
        const wire::AgentEnded& ended = message.agent_ended();
        on_agent_trouble_(ended.run(), host, ended.failure().empty() ? "its agent ended" : ended.failure());
        service_.core.agent_gone(ended.run(), host, current_time());
        service_.wake();
      },
      [this, host](const std::string& fault) { lose(host, fault.empty() ? "its node daemon ended" : fault); });
  links_[host] = std::move(link);
  identities_[join.facts().identity()] = host;
  service_.core.host_joined(host, join, current_time());
  pool::log_info(join.name() + " joined");
  welcome(host);
  if (dismissing_) dismiss(host);
  service_.wake();
}

void NodeLinks::welcome(HostId id) {
  const Host& host = service_.core.hosts()[id];
  if (host.retired) return;
  Machine& machine = machines_[host.record.facts().boot_id()];
  if (machine.first_cpus.try_emplace(id, machine.declared_cpus).second) machine.declared_cpus += host.size.cpus;
  wire::ToNode message;
  wire::Welcome& welcome = *message.mutable_welcome();
  welcome.set_first_cpu(static_cast<int>(machine.first_cpus[id] % host.record.facts().cpus()));
  for (const std::string& gpu : host.gpu_ids()) welcome.add_gpus(gpu);
  welcome.set_embedded(service_.core.settings().embedded());
  send(id, message);
}

void NodeLinks::lose(HostId id, const std::string& why) {
  const Host& host = service_.core.hosts()[id];
  pool::log_info(std::format("{} is down: {}", host.name(), why));
  for (const Lease& lease : host.leases) on_agent_trouble_(lease.run, id, why);
  if (const auto own = identities_.find(host.record.facts().identity());
      own != identities_.end() && own->second == id) {
    identities_.erase(own);
  }
  // Nobody looks after an embedded pool, so it ends, and the next command starts it whole.
  if (service_.core.settings().embedded() && !host.retired && !dismissing_ && service_.assembling_since == 0) {
    service_.loop.stop();
  }
  service_.core.host_lost(id, current_time());
  service_.wake();
  links_.erase(id);
}

void NodeLinks::send(HostId host, const wire::ToNode& message) {
  if (const auto link = links_.find(host); link != links_.end()) link->second->send(message);
}

void NodeLinks::order(HostId host, wire::RunOrder order) {
  const wire::HostFacts& facts = service_.core.hosts()[host].record.facts();
  order.mutable_order()->set_cpus_shared(machines_[facts.boot_id()].declared_cpus > facts.cpus());
  wire::ToNode message;
  *message.mutable_order() = std::move(order);
  send(host, message);
}

void NodeLinks::end_run(HostId host, RunId run) {
  wire::ToNode message;
  message.set_end_run(run);
  send(host, message);
}

void NodeLinks::dismiss(HostId host) {
  wire::ToNode message;
  message.set_stop(true);
  send(host, message);
}

std::vector<std::string> NodeLinks::dismiss_all() {
  dismissing_ = true;
  std::vector<std::string> missing;
  for (const HostId host : service_.core.hosts().by_name()) {
    dismiss(host);
    if (!links_.contains(host)) missing.push_back(service_.core.hosts()[host].name());
  }
  return missing;
}

}  // namespace muster::scheduler
