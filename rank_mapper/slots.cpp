#include "rank_mapper/slots.hpp"

#include <algorithm>
#include <format>
#include <numeric>

#include "rank_mapper/host_index.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/parts.hpp"
#include "rank_mapper/text.hpp"

namespace muster::rank_mapper {
namespace {

int slots_of(const MapHost& host, const MapRequest& request, bool every_thread) {
  const int cpus_per_rank = request.cpus_per_rank.value_or(1);
  int slots = 0;
  if (host.slots) {
    slots = host.reserved ? *host.slots / cpus_per_rank : *host.slots;
  } else {
    slots = count_parts(host.topology, every_thread || host.reserved ? Level::kThread : Level::kCore) / cpus_per_rank;
  }
  return std::min({slots, host.rank_limit.value_or(slots), host.max_slots.value_or(slots)});
}

std::vector<int> slots_of_each(const MapRequest& request, std::span<const MapHost> hosts, bool every_thread) {
  std::vector<int> slots;
  for (const MapHost& host : hosts) slots.push_back(slots_of(host, request, every_thread));
  return slots;
}

std::string way_to_more_slots(const MapRequest& request, const MapHost& host, int64_t missing) {
  if (host.rank_limit) return "raise the counts in the host list";
  if (host.reserved) return "reserve more CPUs";
  if (!host.slots && request.cpus_per_rank > 1) return "lower the CPUs for each rank";
  if (host.max_slots) return "raise slots= and max-slots= in the host file";
  return std::format("give hosts more slots (as in -H {}:{})", host.name,
                     slots_of(host, request, !request.whole_cores) + missing);
}

}  // namespace

int64_t total_of(std::span<const Share> shares, int Share::* field) {
  int64_t total = 0;
  for (const Share& share : shares) total += share.*field;
  return total;
}

std::vector<int> count_slots(const MapRequest& request, std::span<const MapHost> hosts) {
  std::vector<int> slots = slots_of_each(request, hosts, request.hardware_threads);
  if (request.hardware_threads || request.whole_cores) return slots;
  // A CPU is a hardware thread, but ranks get a core each for as long as that is enough.
  int64_t wanted = 0;
  for (const ProgramShape& program : request.programs) wanted += program.ranks.value_or(0);
  const bool cores_suffice = !request.cpus_per_rank && !request.ranks_per_host && !request.host_count &&
                             wanted <= std::accumulate(slots.begin(), slots.end(), int64_t{0});
  return cores_suffice ? slots : slots_of_each(request, hosts, true);
}

void refuse_too_few_slots(const MapRequest& request, std::span<const MapHost> hosts, std::span<const Share> shares,
                          int64_t ranks, int64_t taken) {
  const auto field = request.oversubscribe ? &Share::most : &Share::room;
  const int64_t room = total_of(shares, field);
  const std::string sum = list_some(
      shares.size(),
      [&](size_t index) { return std::format("{}:{}", hosts[shares[index].host].name, shares[index].*field); }, " + ");
  const int cpus_per_rank = request.cpus_per_rank.value_or(1);
  std::string fix = request.oversubscribe ? "raise max-slots"
                                          : way_to_more_slots(request, hosts[shares.front().host], ranks - room) +
                                                ", or add --oversubscribe";
  if (room > 0) {
    fix = std::format("ask for at most {}, {}{}", count_of(room, "rank"), request.oversubscribe ? "or " : "", fix);
  }
  throw InputError(std::format("{}{} cannot fit in {} ({}){}: {}", count_of(ranks, "rank"),
                               cpus_per_rank > 1 ? std::format(" of {} CPUs", cpus_per_rank) : "",
                               count_of(room, "slot"), sum,
                               taken > 0 ? std::format(" left after the first {}", count_of(taken, "rank")) : "", fix));
}

}  // namespace muster::rank_mapper
