#include "launcher/scheduler/broker.hpp"

#include <fmt/core.h>

#include "launcher/os/failure.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "launcher/scheduler/core/explain.hpp"
#include "rank_mapper/text.hpp"

namespace muster::scheduler {
namespace {

/// How long a request waits in silence for CPUs that ended jobs are about to give back.
constexpr Time kClearingUp = kSecond;

classad::Ad ad_for(const wire::Reserve& request) {
  classad::Ad ad;
  ad.set_integer("JobUniverse", kParallelUniverse);
  ad.set_boolean("MusterAttached", true);
  ad.set_string("Iwd", request.folder());
  std::vector<std::string> arguments;
  for (const std::string& word : request.command()) arguments.push_back(shell_quote(word));
  if (!arguments.empty()) {
    ad.set_string("Cmd", request.command(0));
    ad.set_string("Arguments", join(std::span(arguments).subspan(1), " "));
  }
  if (request.time_limit_ms() > 0) {
    ad.set_integer("AllowedExecuteDuration", static_cast<int64_t>((request.time_limit_ms() + kSecond - 1) / kSecond));
  }
  ad.set_integer("RequestGPUs", request.gpus_per_slot());
  ad.set_integer("RequestCpus", std::max(request.cpus_per_slot(), 1));
  ad.set_integer("MinHosts", request.hosts().empty() ? request.slots() : request.hosts_size());
  ad.set_string("MusterPlacement", request.distinct() ? "distinct" : "pack");
  if (!request.hosts().empty()) {
    std::vector<std::string> hosts;
    for (const wire::HostCpus& host : request.hosts()) hosts.push_back(fmt::format("{}:{}", host.name(), host.cpus()));
    ad.set_string("MusterHosts", join(hosts, ","));
  }
  return ad;
}

}  // namespace

void Broker::listen() {
  acceptor_.emplace(service_.loop, listen_for_users(pool::broker_socket(service_.folder)),
                    [this](os::Fd socket) { accept(std::move(socket)); });
}

void Broker::accept(os::Fd socket) {
  const CallerId id = clients_.add(service_.loop, std::move(socket));
  if (id == 0) return;
  service_.when_assembled([this, id] {
    clients_.find(id)->link->receive<wire::ToBroker>([this, id](wire::ToBroker& message) { serve(id, message); },
                                                     [this, id](const std::string&) { drop(id); });
  });
}

void Broker::serve(CallerId id, const wire::ToBroker& message) {
  Client& client = *clients_.find(id);
  if (client.is_flooding() || client.job) return drop(id);
  try {
    if (message.has_list_hosts()) offer(client, message.list_hosts());
    if (message.has_reserve()) reserve(id, client, message.reserve());
  } catch (const std::exception& error) {
    refuse_launch(*client.link, error.what(), exit_code_of(error));
  }
}

void Broker::offer(Client& client, const wire::ListHosts& request) {
  const HostTable& hosts = service_.core.hosts();
  wire::FromBroker message;
  wire::Offer& offer = *message.mutable_offer();
  offer.set_one_machine(service_.one_machine());
  const auto add = [&](std::optional<HostId> id) {
    wire::HostCpus& entry = *offer.add_hosts();
    if (!id) return;
    entry.set_name(hosts[*id].name());
    entry.set_cpus(static_cast<int>(hosts[*id].size.cpus));
  };
  for (const std::string& name : request.names()) add(hosts.find_by_alias(name));
  for (const HostId id : hosts.by_name()) {
    if (request.names().empty() && hosts[id].in_service()) add(id);
  }
  client.link->send(message);
}

void Broker::reserve(CallerId id, Client& client, const wire::Reserve& request) {
  if (service_.mode == Mode::kClosing) throw Failure("the pool is shutting down");
  const os::Account& account = client.peer.account;
  const int64_t cluster = service_.store.new_cluster();
  client.asked = current_time();
  try {
    service_.core.submit({.id = cluster, .account = account, .owner = os::user_name(account.uid), .attached = true},
                         ad_for(request), {""}, client.asked);
  } catch (const InputError&) {
    service_.store.give_back(cluster);
    throw;
  }
  service_.core.begin(cluster, client.asked);
  client.job = {cluster, 0};
  client.contact = request.leader();
  client.may_queue = request.may_queue();
  waiting_[*client.job] = id;
  service_.when_saved([this, job = *client.job](const std::string& failure) {
    if (!failure.empty() && service_.core.find(job) != nullptr) service_.core.remove(job, failure, current_time());
    if (!failure.empty()) service_.wake();
  });
}

void Broker::drop(CallerId id) {
  const Client client = clients_.take(id);
  if (client.job) {
    waiting_.erase(*client.job);
    if (service_.core.find(*client.job) != nullptr) {
      service_.core.remove(*client.job, "its command stopped waiting", current_time());
    }
  }
  service_.wake();
}

std::optional<Leaders::Attached> Broker::hand_over(JobId job) {
  const auto waiting = waiting_.extract(job);
  if (!waiting) return std::nullopt;
  Client client = clients_.take(waiting.mapped());
  return Leaders::Attached{std::move(client.link), client.peer.pid, std::move(client.contact)};
}

Time Broker::review(Time now) {
  Time again = kNever;
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto [id, caller] = *next++;
    Client& client = *clients_.find(caller);
    const Job* job = service_.core.find(id);
    if (job == nullptr) {
      refuse_launch(*client.link, fmt::format("job {} was removed from the queue", id.text()), exit_code::kCouldNotRun);
      drop(caller);
    } else if (client.told) {
      continue;
    } else if (service_.core.is_clearing_up() && now < client.asked + kClearingUp) {
      again = std::min(again, client.asked + kClearingUp);
    } else if (client.may_queue) {
      wire::FromBroker message;
      message.set_waiting(fmt::format("{}; see `muster why {}`", waiting_reason(service_.core, *job, now), id.cluster));
      client.link->send(message);
      client.told = true;
    } else {
      const std::string why = waiting_reason(service_.core, *job, now);
      refuse_launch(*client.link,
                    fmt::format("the pool is busy: {}; mpirun does not queue, but `muster run` does", why),
                    exit_code::kCouldNotRun);
      drop(caller);
    }
  }
  return again;
}

}  // namespace muster::scheduler
