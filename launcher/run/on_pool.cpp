#include "launcher/run/on_pool.hpp"

#include <algorithm>
#include <numeric>

#include "launcher/os/failure.hpp"
#include "launcher/os/socket.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "launcher/run/attached.hpp"
#include "launcher/run/job_usage.hpp"
#include "launcher/starters/broker.hpp"

namespace muster::run {
namespace {

using command_line::LaunchRequest;
using rank_mapper::MapHost;

int divide_up(int total, int parts) { return (total + parts - 1) / parts; }

/// Unset if some program takes a rank for each slot.
std::optional<int> total_ranks(const rank_mapper::MapRequest& mapping) {
  int total = 0;
  for (const rank_mapper::ProgramShape& program : mapping.programs) {
    if (!program.ranks) return std::nullopt;
    total += *program.ranks;
  }
  return total;
}

/// The hosts that the request names, each with the CPUs for all its slots; or, if it names none, the whole pool.
std::vector<MapHost> wanted_hosts(const LaunchRequest& request, const wire::Offer& offer) {
  std::vector<MapHost> hosts;
  std::map<std::string, size_t> by_name;
  for (int index = 0; index < offer.hosts_size(); ++index) {
    const wire::HostCpus& offered = offer.hosts(index);
    const auto [entry, is_new] = by_name.emplace(offered.name(), hosts.size());
    if (is_new) hosts.push_back({.name = offered.name(), .aliases = {offered.name()}, .slots = 0, .reserved = true});
    MapHost& host = hosts[entry->second];
    const std::optional<int> slots =
        request.hosts.empty() ? request.mapping.ranks_per_host : request.hosts[index].slots;
    if (!request.hosts.empty()) host.aliases.push_back(request.hosts[index].name);
    const int per_slot = request.mapping.cpus_per_rank.value_or(1);
    // A bare name in -H is one slot, and --ppn overrides that.
    *host.slots = slots
                      ? std::max(*host.slots + *slots * per_slot, request.mapping.ranks_per_host.value_or(0) * per_slot)
                      : offered.cpus();
    if (request.mapping.oversubscribe) host.slots = std::min(*host.slots, offered.cpus());
  }
  return hosts;
}

/// False if the request does not say how much it needs, and so takes all of `hosts`.
bool ask_for_any_hosts(const LaunchRequest& request, std::span<const MapHost> hosts, wire::Reserve& reserve) {
  const rank_mapper::MapRequest& mapping = request.mapping;
  const std::optional<int> ranks = total_ranks(mapping);
  const int per_rank = mapping.cpus_per_rank.value_or(1);
  const int64_t pool_cpus = std::accumulate(hosts.begin(), hosts.end(), int64_t{0},
                                            [](int64_t sum, const MapHost& host) { return sum + *host.slots; });
  if ((!ranks && !mapping.host_count) || (mapping.oversubscribe && int64_t{ranks.value_or(0)} * per_rank > pool_cpus))
    return false;
  std::optional<int> host_count = mapping.host_count;
  if (!host_count && mapping.ranks_per_host) host_count = divide_up(*ranks, *mapping.ranks_per_host);
  if (!host_count && mapping.dealing == rank_mapper::Dealing::kByHost)
    host_count = std::min<int>(*ranks, std::ssize(hosts));
  const int ranks_per_slot =
      !host_count ? 1 : mapping.ranks_per_host.value_or(ranks ? divide_up(*ranks, *host_count) : 1);
  reserve.set_slots(host_count ? *host_count : *ranks);
  reserve.set_distinct(host_count.has_value());
  reserve.set_cpus_per_slot(ranks_per_slot * per_rank);
  reserve.set_gpus_per_slot(ranks_per_slot * request.gpus_per_rank.value_or(0));
  return true;
}

wire::Reserve reservation_for(const LaunchRequest& request, std::span<const MapHost> hosts) {
  wire::Reserve reserve;
  reserve.set_may_queue(request.may_queue);
  const command_line::Program& program = request.programs[0];
  reserve.mutable_command()->Assign(program.arguments.begin(), program.arguments.end());
  reserve.set_folder(program.folder);
  if (request.time_limit) reserve.set_time_limit_ms(request.time_limit->count());
  if (request.hosts.empty() && ask_for_any_hosts(request, hosts, reserve)) return reserve;
  // What cannot fit is refused now, and not after a wait.
  if (!rank_mapper::needs_topology(request.mapping)) rank_mapper::map_ranks(request.mapping, hosts);
  for (const MapHost& host : hosts) {
    wire::HostCpus& wanted = *reserve.add_hosts();
    wanted.set_name(host.name);
    wanted.set_cpus(*host.slots);
    const int ranks = *host.slots / request.mapping.cpus_per_rank.value_or(1);
    reserve.set_gpus_per_slot(std::max(reserve.gpus_per_slot(), ranks * request.gpus_per_rank.value_or(0)));
  }
  return reserve;
}

}  // namespace

std::optional<int> run_on_pool(os::EventLoop& loop, const LaunchRequest& request) {
  const auto names_account = [](const rank_mapper::HostEntry& host) { return !host.user.empty(); };
  if (request.hosts.empty() ? !request.may_queue
                            : std::any_of(request.hosts.begin(), request.hosts.end(), names_account)) {
    return std::nullopt;
  }
  os::Fd socket = os::connect_unix(pool::broker_socket(pool::pool_folder()));
  if (!socket) return std::nullopt;
  starters::Broker scheduler(loop, std::move(socket), "the pool's scheduler");
  std::vector<std::string> names;
  for (const rank_mapper::HostEntry& host : request.hosts) names.push_back(host.name);
  const wire::Offer offer = scheduler.list_hosts(names);
  const auto is_foreign = [](const wire::HostCpus& host) { return host.name().empty(); };
  if (std::any_of(offer.hosts().begin(), offer.hosts().end(), is_foreign)) return std::nullopt;
  if (offer.hosts().empty())
    throw Failure("none of the pool's hosts is up; see `muster status`, or run `muster pool up`");

  const std::vector<MapHost> wanted = wanted_hosts(request, offer);
  const wire::Reserve reserve = reservation_for(request, wanted);
  if (request.dry_run) {
    show_map(request, wanted);
    return 0;
  }
  starters::Lease lease = scheduler.reserve(reserve, offer.one_machine());
  leader::Settings settings = attached_settings(request, [&](leader::Plan& plan) {
    plan.job.set_name(lease.grant.job());
    hide_unreserved_gpus(plan);
    apply_grant(lease.grant, {}, plan);
  });
  wire::Result result = scheduler.run(lease, reserve.hosts().empty() ? starters::reserved_hosts(lease.grant) : wanted,
                                      std::move(settings));
  // No one would release an attached job.
  if (result.outcome() == wire::Result::HOLD) result.set_outcome(wire::Result::ENDED);
  scheduler.report(lease, result);
  return result.exit_code();
}

}  // namespace muster::run
