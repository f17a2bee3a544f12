#include "launcher/starters/broker.hpp"

#include <format>

#include "launcher/leader/leader.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/wire/secure_link.hpp"

namespace muster::starters {

Broker::Broker(os::EventLoop& loop, os::Fd socket, std::string name)
    : loop_(loop), link_(loop, std::move(socket)), name_(std::move(name)) {
  link_.receive<wire::FromBroker>(
      [this](wire::FromBroker& message) {
        unread_.push_back(std::move(message));
        if (on_news_) on_news_();
      },
      [this](const std::string& fault) {
        closed_ = fault.empty() ? "it hung up" : fault;
        if (on_news_) on_news_();
      });
}

wire::FromBroker Broker::receive() {
  for (;;) {
    if (unread_.empty() && !closed_) {
      on_news_ = [this] { loop_.stop(); };
      loop_.run();
      on_news_ = nullptr;
    }
    if (unread_.empty()) throw Failure(std::format("lost {}: {}", name_, closed_.value_or("")));
    wire::FromBroker message = std::move(unread_.front());
    unread_.pop_front();
    if (message.has_refusal()) throw Failure(message.refusal().message(), message.refusal().exit_code());
    if (message.has_stop()) throw Failure(message.stop());
    if (!message.has_waiting()) return message;
    tell_user("waiting: " + message.waiting());
  }
}

wire::Offer Broker::list_hosts(std::span<const std::string> names) {
  wire::ToBroker request;
  request.mutable_list_hosts()->mutable_names()->Assign(names.begin(), names.end());
  send(request);
  return receive().offer();
}

Lease Broker::reserve(wire::Reserve request, bool on_one_machine) {
  Lease lease{.listener = os::listen_tcp(on_one_machine ? os::Reach::kLoopback : os::Reach::kAllNetworks),
              .key = os::random_bytes(wire::kKeyBytes)};
  wire::Contact& contact = *request.mutable_leader();
  contact.set_port(os::local_port(lease.listener.get()));
  contact.set_key(lease.key);
  // A pool's node daemons know the way to this host already.
  if (request.has_call()) {
    const std::vector<std::string> addresses =
        on_one_machine ? std::vector<std::string>{"127.0.0.1"} : wire::own_addresses();
    contact.mutable_addresses()->Assign(addresses.begin(), addresses.end());
  }
  wire::ToBroker message;
  *message.mutable_reserve() = std::move(request);
  send(message);
  wire::prepare_tls();
  lease.grant = receive().grant();
  lease.result_file = take_descriptor();
  return lease;
}

wire::Result Broker::run(Lease& lease, std::vector<rank_mapper::MapHost> hosts, leader::Settings settings) {
  settings.leader_socket = lease.grant.leader_socket();
  if (const std::chrono::milliseconds granted(lease.grant.time_limit_ms()); granted.count() > 0) {
    settings.time_limit = std::min(settings.time_limit.value_or(granted), granted);
  }
  leader::Leader leader(loop_, std::move(hosts), std::move(settings));
  const wire::SecureListener listener(
      loop_, std::move(lease.listener), lease.key,
      [&](std::unique_ptr<wire::Link> link) { leader.adopt(std::move(link)); }, leader.expected_agents());
  on_news_ = [&] {
    for (const wire::FromBroker& message : std::exchange(unread_, {})) {
      if (message.has_stop()) leader.stop(message.stop());
      if (!message.has_agent_failure()) continue;
      const wire::AgentFailure& failure = message.agent_failure();
      const std::string& host = lease.grant.hosts().at(static_cast<int>(failure.index())).name();
      leader.agent_ended(failure.index(), std::format("cannot use {}: {}", host, failure.message()));
    }
  };
  on_news_();
  wire::Result result = leader.run();
  on_news_ = nullptr;
  return result;
}

void Broker::report(const Lease& lease, const wire::Result& result) {
  wire::ToBroker message;
  *message.mutable_result() = result;
  // The file is for a scheduler that is not there to hear. If it cannot be written, the link is still tried.
  if (lease.result_file) os::write_all(lease.result_file.get(), result.SerializeAsString());
  send(message);
}

std::vector<rank_mapper::MapHost> reserved_hosts(const wire::Grant& grant) {
  std::vector<rank_mapper::MapHost> hosts;
  for (const wire::GrantedHost& host : grant.hosts()) {
    hosts.push_back({.name = host.name(), .aliases = {host.name()}, .slots = 0, .reserved = true});
  }
  for (const wire::Slot& slot : grant.slots()) *hosts.at(slot.host()).slots += slot.cpus();
  return hosts;
}

}  // namespace muster::starters
