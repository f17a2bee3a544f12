#include "launcher/scheduler/broker.hpp"

#include <algorithm>
#include <format>
#include <numeric>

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
  ad.set_integer("MinHosts", request.hosts().empty() ? std::max(request.slots(), 1) : request.hosts_size());
  ad.set_string("MusterPlacement", request.distinct() ? "distinct" : "pack");
  if (!request.hosts().empty()) {
    std::vector<std::string> hosts;
    for (const wire::HostCpus& host : request.hosts()) hosts.push_back(std::format("{}:{}", host.name(), host.cpus()));
    ad.set_string("MusterHosts", join(hosts, ","));
  }
  return ad;
}

/// Queues the request as a job that has yet to begin.
JobId queue_request(Service& service, const os::Account& account, const wire::Reserve& request, Time now) {
  if (service.mode == Mode::kClosing) throw Failure("the pool is shutting down");
  const int64_t cluster = service.store.new_cluster();
  try {
    service.core.submit({.id = cluster, .account = account, .owner = os::user_name(account.uid), .attached = true},
                        ad_for(request), {""}, now);
  } catch (const InputError&) {
    service.store.give_back(cluster);
    throw;
  }
  return {cluster, 0};
}

/// Admits or refuses the request as the queue would, and leaves the queue as it was.
std::pair<JobId, std::shared_ptr<Shape>> try_out(Service& service, const os::Account& account,
                                                 const wire::Reserve& request, Time now) {
  const JobId job = queue_request(service, account, request, now);
  std::shared_ptr<Shape> shape = service.core.find(job)->admitted_shape;
  service.core.withdraw(job.cluster);
  service.store.give_back(job.cluster);
  return {job, std::move(shape)};
}

/// The CPUs of as many slots like `job`'s as the host would take at once.
int64_t most_cpus_for(classad::Ad job, const Resources& slot, const Host& host, Time now) {
  const auto takes = [&](int64_t count) {
    job.set_integer("RequestCpus", count * slot.cpus);
    job.set_integer("RequestGPUs", count * slot.gpus);
    return match(job, host, now).verdict == Fit::Verdict::kFits;
  };
  int64_t too_many = slots_in(host.size, slot);
  if (too_many == 0 || takes(too_many)) return too_many * slot.cpus;
  if (!takes(1)) return 0;
  int64_t taken = 1;
  while (too_many - taken > 1) {
    const int64_t middle = std::midpoint(taken, too_many);
    (takes(middle) ? taken : too_many) = middle;
  }
  return taken * slot.cpus;
}

/// The hosts in service that would take the request's slots. Throws the reason if no host ever would.
wire::Offer survey(Service& service, const os::Account& account, const wire::Reserve& request, Time now) {
  const HostTable& hosts = service.core.hosts();
  classad::Ad job = ad_for(request);
  job.set_string("Owner", os::user_name(account.uid));
  const Resources slot{.cpus = std::max(request.cpus_per_slot(), 1), .gpus = request.gpus_per_slot()};
  std::map<int, int64_t> by_class;
  std::map<int, std::vector<std::pair<HostId, int64_t>>> groups;
  for (const HostId id : hosts.by_name()) {
    const Host& host = hosts[id];
    if (!host.known() || !host.in_service()) continue;
    const auto [cpus, is_new] = by_class.try_emplace(host.kind->index);
    if (is_new) cpus->second = most_cpus_for(job, slot, host, now);
    if (cpus->second > 0) groups[host.zone].emplace_back(id, cpus->second);
  }
  if (by_class.empty()) throw Failure("none of the pool's hosts is up; see `muster status`, or run `muster pool up`");
  if (groups.empty()) try_out(service, account, request, now);
  wire::Offer offer;
  offer.set_one_machine(service.one_machine());
  for (const auto& [zone, members] : groups) {
    for (const auto& [id, cpus] : members) {
      wire::HostCpus& entry = *offer.add_hosts();
      entry.set_name(hosts[id].name());
      entry.set_cpus(static_cast<int>(cpus));
    }
    offer.add_hosts();
  }
  return offer;
}

/// What the planner would grant now, or else on idle hosts.
wire::Grant preview(Service& service, const os::Account& account, const wire::Reserve& request, Time now) {
  const auto [job, shape] = try_out(service, account, request, now);
  const HostTable& hosts = service.core.hosts();
  Planner& planner = service.core.planner();
  rank_mapper::Reservation found = planner.place(*shape, now);
  wire::Grant grant;
  if (!found.shortfall && !planner.user(account.uid).at_limit(shape->least_cpus)) grant.set_job(job.text());
  if (found.shortfall) {
    const bool runnable = shape->standing(hosts, now).runnable;
    const auto idle = [&](HostId id, const Fit&) {
      return hosts[id].in_service() || !runnable ? hosts[id].size : Resources();
    };
    found = reserve(shape->candidates(hosts, now, idle), shape->placement(hosts, now));
  }
  std::map<HostId, uint32_t> indexes;
  for (const rank_mapper::Booking& booking : found.slots) {
    const auto [index, is_new] = indexes.try_emplace(booking.host, grant.hosts_size());
    if (is_new) grant.add_hosts()->set_name(hosts[booking.host].name());
    wire::Slot& slot = *grant.add_slots();
    slot.set_host(index->second);
    slot.set_cpus(static_cast<int>(booking.slot.cpus));
  }
  return grant;
}

/// Why a request that does not queue cannot start.
std::string why_not_now(Core& core, const Job& job, Time now) {
  for (size_t kind = 0; job.shape && kind < job.shape->kinds.size(); ++kind) {
    const std::optional<HostId> id = job.shape->kinds[kind].only_host;
    if (!id || core.hosts()[*id].in_service()) continue;
    const Host& host = core.hosts()[*id];
    if (!host.record.drained()) return std::format("{} is down; `muster pool up` starts it", host.name());
    const std::string& reason = host.record.drain_reason();
    return std::format("{0} is drained{1}; leave it out, or put it back with `muster host resume {0}`", host.name(),
                       reason.empty() ? "" : " (" + reason + ")");
  }
  return std::format("the pool is busy: {}; mpirun does not queue, but `muster run` does",
                     waiting_reason(core, job, now));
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
  const os::Account& account = client.peer.account;
  client.asked = current_time();
  if (!request.has_leader()) {
    wire::FromBroker answer;
    if (request.slots() == 0 && request.hosts().empty()) {
      *answer.mutable_offer() = survey(service_, account, request, client.asked);
    } else {
      *answer.mutable_grant() = preview(service_, account, request, client.asked);
    }
    client.link->send(answer);
    return;
  }
  client.job = queue_request(service_, account, request, client.asked);
  service_.core.begin(client.job->cluster, client.asked);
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
      refuse_launch(*client.link, std::format("job {} was removed from the queue", id.text()), exit_code::kCouldNotRun);
      drop(caller);
    } else if (client.told) {
      continue;
    } else if (service_.core.is_clearing_up() && now < client.asked + kClearingUp) {
      again = std::min(again, client.asked + kClearingUp);
    } else if (client.may_queue) {
      wire::FromBroker message;
      message.set_waiting(std::format("{}; see `muster why {}`", waiting_reason(service_.core, *job, now), id.cluster));
      client.link->send(message);
      client.told = true;
    } else {
      refuse_launch(*client.link, why_not_now(service_.core, *job, now), exit_code::kCouldNotRun);
      drop(caller);
    }
  }
  return again;
}

}  // namespace muster::scheduler
