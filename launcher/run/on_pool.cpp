#include "launcher/run/on_pool.hpp"

#include <algorithm>
#include <format>
#include <set>

#include "launcher/os/failure.hpp"
#include "launcher/os/socket.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "launcher/run/attached.hpp"
#include "launcher/run/job_usage.hpp"
#include "launcher/starters/broker.hpp"
#include "launcher/wire/pool.pb.h"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::run {
namespace {

using command_line::LaunchRequest;
using rank_mapper::MapHost;
using rank_mapper::MapRequest;
/// Hosts that one job may span, each with the CPUs that it would lend as its slots.
using HostGroup = std::vector<MapHost>;

int divide_up(int total, int parts) { return (total + parts - 1) / parts; }

int rank_cpus(const MapRequest& mapping) { return mapping.cpus_per_rank.value_or(1); }

/// More than any host has is still too many.
int cpus_for(int64_t ranks, const MapRequest& mapping) {
  return static_cast<int>(std::min<int64_t>(ranks * rank_cpus(mapping), rank_mapper::kMaxRanks));
}

/// Unset if some program takes a rank for each slot.
std::optional<int> total_ranks(const MapRequest& mapping) {
  int total = 0;
  for (const rank_mapper::ProgramShape& program : mapping.programs) {
    if (!program.ranks) return std::nullopt;
    total += *program.ranks;
  }
  return total;
}

int64_t cpus_in(const HostGroup& group) {
  int64_t cpus = 0;
  for (const MapHost& host : group) cpus += *host.slots;
  return cpus;
}

MapHost pool_host(const std::string& name, int cpus) {
  return {.name = name, .aliases = {name}, .slots = cpus, .reserved = true};
}

/// The hosts that the request names, each with the CPUs for all its slots.
std::vector<MapHost> named_hosts(const LaunchRequest& request, const wire::Offer& offer) {
  std::vector<MapHost> hosts;
  std::map<std::string, size_t> by_name;
  for (int index = 0; index < offer.hosts_size(); ++index) {
    const wire::HostCpus& offered = offer.hosts(index);
    const auto [entry, is_new] = by_name.emplace(offered.name(), hosts.size());
    if (is_new) hosts.push_back(pool_host(offered.name(), 0));
    MapHost& host = hosts[entry->second];
    host.aliases.push_back(request.hosts[index].name);
    const std::optional<int> slots = request.hosts[index].slots;
    // A bare name in -H is one slot, and --ppn overrides that.
    *host.slots = slots ? std::max(*host.slots + cpus_for(*slots, request.mapping),
                                   cpus_for(request.mapping.ranks_per_host.value_or(0), request.mapping))
                        : offered.cpus();
    if (request.mapping.oversubscribe) host.slots = std::min(*host.slots, offered.cpus());
  }
  return hosts;
}

/// The largest first.
std::vector<HostGroup> groups_in(const wire::Offer& offer) {
  std::vector<HostGroup> groups(1);
  for (const wire::HostCpus& host : offer.hosts()) {
    if (host.name().empty()) {
      groups.emplace_back();
    } else {
      groups.back().push_back(pool_host(host.name(), host.cpus()));
    }
  }
  groups.pop_back();
  std::ranges::stable_sort(groups, std::greater(), cpus_in);
  return groups;
}

/// Slots that are alike, which leave the scheduler free to choose among its hosts.
struct EqualSlots {
  int count = 0;
  int ranks_each = 1;
  bool distinct = false;

  bool fit(const HostGroup& group, const MapRequest& mapping) const {
    const int cpus = cpus_for(ranks_each, mapping);
    if (!distinct) return cpus_in(group) / cpus >= count;
    return std::ranges::count_if(group, [&](const MapHost& host) { return *host.slots >= cpus; }) >= count;
  }
};

/// Nothing if the request does not say how much it needs.
std::optional<EqualSlots> equal_slots(const MapRequest& mapping, int most_hosts) {
  const std::optional<int> ranks = total_ranks(mapping);
  if (!ranks && !mapping.host_count) return std::nullopt;
  std::optional<int> hosts = mapping.host_count;
  if (!hosts && mapping.ranks_per_host) hosts = divide_up(*ranks, *mapping.ranks_per_host);
  if (!hosts && mapping.dealing == rank_mapper::Dealing::kByHost) hosts = std::min(*ranks, most_hosts);
  if (!hosts) return EqualSlots{*ranks};
  return EqualSlots{*hosts, mapping.ranks_per_host.value_or(ranks ? divide_up(*ranks, *hosts) : 1), true};
}

/// What the ranks take of a group when they are dealt over all of it. Nothing if they do not fit.
std::optional<HostGroup> share_of_group(const MapRequest& mapping, HostGroup group) {
  const int least = mapping.oversubscribe ? 0 : cpus_for(mapping.ranks_per_host.value_or(0), mapping);
  std::erase_if(group, [&](const MapHost& host) { return *host.slots < least; });
  if (group.empty()) return std::nullopt;
  if (rank_mapper::needs_topology(mapping)) return group;
  try {
    const std::vector<int> demand = rank_mapper::cpu_demand(rank_mapper::map_ranks(mapping, group));
    for (size_t host = 0; host < group.size(); ++host) group[host].slots = std::min(*group[host].slots, demand[host]);
  } catch (const InputError&) {
    return std::nullopt;
  }
  std::erase_if(group, [](const MapHost& host) { return host.slots == 0; });
  return group;
}

class PoolLaunch {
 public:
  PoolLaunch(os::EventLoop& loop, os::Fd socket, const LaunchRequest& request, bool embedded)
      : request_(request), embedded_(embedded), scheduler_(loop, std::move(socket), "the pool's scheduler") {}

  /// False if the request names a host that is not the pool's.
  bool look_at_hosts() {
    if (request_.hosts.empty()) {
      offer_ = ask(bare_request(1)).offer();
      return true;
    }
    std::vector<std::string> names;
    for (const rank_mapper::HostEntry& host : request_.hosts) names.push_back(host.name);
    offer_ = scheduler_.list_hosts(names);
    return std::ranges::none_of(offer_.hosts(), [](const wire::HostCpus& host) { return host.name().empty(); });
  }

  void reserve() {
    if (request_.hosts.empty()) return reserve_any_hosts();
    std::vector<MapHost> hosts = named_hosts(request_, offer_);
    // What cannot fit is refused now, and not after a wait.
    if (!rank_mapper::needs_topology(request_.mapping)) rank_mapper::map_ranks(request_.mapping, hosts);
    reserve_hosts(std::move(hosts));
  }

  int run() {
    leader::Settings settings = attached_settings(request_, [&](leader::Plan& plan) {
      plan.job.set_name(lease_.grant.job());
      hide_unreserved_gpus(plan);
      apply_grant(lease_.grant, {}, plan);
    });
    wire::Result result = scheduler_.run(lease_, std::move(hosts_), std::move(settings));
    // No one would release an attached job.
    if (result.outcome() == wire::Result::HOLD) result.set_outcome(wire::Result::ENDED);
    scheduler_.report(lease_, result);
    return result.exit_code();
  }

  void show() const {
    if (rank_mapper::needs_topology(request_.mapping) && request_.mapping.rank_file.empty()) {
      throw Failure(
          "this map depends on which sockets and cores the pool reserves, which only a run can tell; "
          "run it with --report-bindings");
    }
    show_map(request_, hosts_);
    if (lease_.grant.job().empty()) {
      tell_user(std::format("the pool has no room for this now, so {}; the map is for idle hosts",
                            request_.may_queue ? "the run would wait" : "mpirun would be refused"));
    }
    tell_user("cores are chosen at launch: binding, and the ranks' shares of any spare CPUs, cannot be shown before");
  }

 private:
  wire::FromBroker ask(wire::Reserve reserve) {
    wire::ToBroker message;
    *message.mutable_reserve() = std::move(reserve);
    scheduler_.send(message);
    return scheduler_.receive();
  }

  wire::Reserve bare_request(int ranks_per_slot) const {
    wire::Reserve reserve;
    reserve.set_may_queue(request_.may_queue);
    const command_line::Program& program = request_.programs[0];
    reserve.mutable_command()->Assign(program.arguments.begin(), program.arguments.end());
    reserve.set_folder(program.folder);
    if (request_.time_limit) reserve.set_time_limit_ms(request_.time_limit->count());
    reserve.set_cpus_per_slot(cpus_for(ranks_per_slot, request_.mapping));
    reserve.set_gpus_per_slot(static_cast<int>(
        std::min<int64_t>(int64_t{ranks_per_slot} * request_.gpus_per_rank.value_or(0), rank_mapper::kMaxRanks)));
    return reserve;
  }

  void obtain(wire::Reserve reserve) {
    if (request_.dry_run) {
      lease_.grant = ask(std::move(reserve)).grant();
    } else {
      lease_ = scheduler_.reserve(std::move(reserve), offer_.one_machine());
    }
  }

  void reserve_hosts(std::vector<MapHost> hosts) {
    wire::Reserve reserve = bare_request(1);
    for (const MapHost& host : hosts) {
      wire::HostCpus& wanted = *reserve.add_hosts();
      wanted.set_name(host.name);
      // As with no pool, the user may give this machine more slots than it has CPUs.
      wanted.set_cpus(embedded_ ? std::min(*host.slots, offer_.hosts(0).cpus()) : *host.slots);
    }
    obtain(std::move(reserve));
    hosts_ = std::move(hosts);
  }

  void reserve_slots(const EqualSlots& slots) {
    wire::Reserve reserve = bare_request(slots.ranks_each);
    reserve.set_slots(slots.count);
    reserve.set_distinct(slots.distinct);
    obtain(std::move(reserve));
    hosts_ = starters::reserved_hosts(lease_.grant);
  }

  /// Equal slots can go wherever there is room, so particular hosts are asked for only where those will not do.
  void reserve_any_hosts() {
    const MapRequest& mapping = request_.mapping;
    const std::vector<HostGroup> groups = groups_in(offer_);
    const std::optional<EqualSlots> slots = equal_slots(mapping, groups.empty() ? 1 : std::ssize(groups[0]));
    if (slots && std::ranges::any_of(groups, [&](const HostGroup& group) { return slots->fit(group, mapping); })) {
      try {
        return reserve_slots(*slots);
      } catch (const Failure& refusal) {
        // A start rule or static slots can refuse small slots where a host's share as a whole is welcome.
        if (refusal.code() != exit_code::kBadInput) throw;
      }
    }
    for (const HostGroup& group : groups) {
      if (std::optional<HostGroup> share = share_of_group(mapping, group)) return reserve_hosts(std::move(*share));
    }
    // The scheduler waits for hosts that are away, or refuses with the arithmetic.
    if (slots) return reserve_slots(*slots);
    if (groups.empty())
      throw Failure("no host would take the job now; see `muster status`, or give -n to wait for one");
    rank_mapper::map_ranks(mapping, groups[0]);
    reserve_hosts(groups[0]);
  }

  const LaunchRequest& request_;
  const bool embedded_;
  starters::Broker scheduler_;
  wire::Offer offer_;
  starters::Lease lease_;
  std::vector<MapHost> hosts_;
};

/// Jobs outlive their scheduler, so the cores of a pool that is down may well be reserved.
void refuse_if_for_pool(const LaunchRequest& request, const std::string& folder) {
  wire::PoolSettings plan;
  std::set<std::string> names;
  if (plan.ParseFromString(os::read_file_or_empty(pool::plan_file(folder)))) {
    for (const wire::HostSettings& host : plan.hosts()) names.insert(lower_case(host.name()));
  }
  const std::string down = std::format("the scheduler of the pool at {} is not running", folder);
  if (std::ranges::all_of(request.hosts, [&](const auto& host) { return names.contains(lower_case(host.name)); })) {
    throw Failure(down + "; `muster pool up` starts it");
  }
  tell_user(down + ", so nothing is reserved, and other hosts are reached over SSH");
}

}  // namespace

std::optional<int> run_on_pool(os::EventLoop& loop, const LaunchRequest& request) {
  const auto names_account = [](const rank_mapper::HostEntry& host) { return !host.user.empty(); };
  if (request.hosts.empty() ? !request.may_queue : std::ranges::any_of(request.hosts, names_account)) {
    return std::nullopt;
  }
  const std::string folder = pool::pool_folder();
  // The pool that `submit` starts comes and goes unseen, so it refuses nothing: what it cannot serve runs without it.
  const bool embedded = !pool::is_managed(folder);
  if (embedded && !request.may_queue) return std::nullopt;
  os::Fd socket = os::connect_unix(pool::broker_socket(folder));
  if (!socket) {
    if (!embedded) refuse_if_for_pool(request, folder);
    return std::nullopt;
  }
  PoolLaunch launch(loop, std::move(socket), request, embedded);
  bool has_answered = false;
  try {
    if (!launch.look_at_hosts()) return std::nullopt;
    has_answered = true;
    launch.reserve();
  } catch (const std::exception& error) {
    if (embedded && (!has_answered || exit_code_of(error) == exit_code::kBadInput)) return std::nullopt;
    throw;
  }
  if (!request.dry_run) return launch.run();
  launch.show();
  return 0;
}

}  // namespace muster::run
