#include "rank_mapper/binding.hpp"

#include <algorithm>
#include <format>

#include "rank_mapper/input_error.hpp"
#include "rank_mapper/parts.hpp"
#include "rank_mapper/text.hpp"

namespace muster::rank_mapper {
namespace {

/// Where one rank will sit.
struct Seat {
  Part cpus;
  /// How many of them it has to itself.
  int share = 1;
};

int size_of(Part part) { return static_cast<int>(part.size()); }

Part from_to(Part first, Part last) { return {first.data(), last.data() + last.size()}; }

class Binder {
 public:
  Binder(const MapRequest& request, const MapHost& host, int ranks) : request_(request), host_(host), ranks_(ranks) {}

  /// One for each rank, in rank order.
  std::vector<Seat> seats() const {
    const std::vector<Part> domains = list_domains();
    const std::vector<int> order = deal_to(domains);
    std::vector<int> counts(domains.size());
    for (const int domain : order) ++counts[domain];

    std::vector<std::vector<Seat>> by_domain;
    for (size_t domain = 0; domain < domains.size(); ++domain) {
      by_domain.push_back(seats_in(domains[domain], counts[domain]));
    }
    std::ranges::fill(counts, 0);
    std::vector<Seat> all;
    all.reserve(order.size());
    for (const int domain : order) all.push_back(by_domain[domain][counts[domain]++]);
    renumber(all);
    return all;
  }

  bool fills_host() const {
    if (request_.cpus_per_rank) return int64_t{ranks_} * *request_.cpus_per_rank == count_units(host_.topology);
    return ranks_ == size_of(host_.topology) || ranks_ == count_parts(host_.topology, Level::kCore);
  }

 private:
  bool counts_cores() const { return request_.whole_cores && !host_.reserved; }

  /// In the unit of `cpus_per_rank`.
  int count_units(Part part) const { return counts_cores() ? count_parts(part, Level::kCore) : size_of(part); }

  int room_in(Part domain) const { return count_units(domain) / request_.cpus_per_rank.value_or(1); }

  /// The parts that ranks go round. If wide ranks would overlap in them, they follow each other through the host.
  std::vector<Part> list_domains() const {
    std::vector<Part> domains = parts_of(host_.topology, request_.map_by);
    int room = 0;
    for (const Part domain : domains) room += room_in(domain);
    const bool too_small = request_.cpus_per_rank > 1 && !request_.ranks_per_part && room < ranks_;
    return too_small ? std::vector<Part>{host_.topology} : domains;
  }

  /// The domain of each rank: in turn, passing over those that are full for as long as others are not.
  std::vector<int> deal_to(const std::vector<Part>& domains) const {
    const int count = static_cast<int>(domains.size());
    std::vector<int> order;
    order.reserve(ranks_);
    if (!request_.ranks_per_part && count > 1) {
      std::vector<int> room;
      for (const Part domain : domains) room.push_back(room_in(domain));
      for (int round = 0, rounds = std::ranges::max(room); round < rounds; ++round) {
        for (int domain = 0; domain < count && std::ssize(order) < ranks_; ++domain) {
          if (room[domain] > round) order.push_back(domain);
        }
      }
    }
    const int run = request_.ranks_per_part.value_or(1);
    for (int extra = 0; std::ssize(order) < ranks_; ++extra) order.push_back(extra / run % count);
    return order;
  }

  std::vector<Seat> seats_in(Part domain, int ranks) const {
    if (ranks == 0) return {};
    if (request_.binding == Binding::kLevel) return seats_on_parts(domain, ranks);
    if (request_.binding == Binding::kAuto && !host_.reserved && request_.map_by != Level::kHost &&
        !request_.cpus_per_rank) {
      return std::vector<Seat>(ranks, {domain, size_of(domain) / ranks});
    }
    if (request_.binding == Binding::kShare) check_load(count_units(domain), ranks, request_.cpus_per_rank.value_or(1));
    return equal_shares(domain, ranks);
  }

  std::vector<Seat> equal_shares(Part domain, int ranks) const {
    const std::vector<Part> cores = parts_of(domain, Level::kCore);
    const bool by_cores = request_.cpus_per_rank ? counts_cores() : std::ssize(cores) % ranks == 0;
    const std::vector<Part> units = by_cores ? cores : parts_of(domain, Level::kThread);
    const int count = static_cast<int>(units.size());
    const int width = std::clamp(request_.cpus_per_rank.value_or(count / ranks), 1, count);
    const int places = count / width;
    std::vector<Seat> seats;
    for (int rank = 0; rank < ranks; ++rank) {
      // Spare places are left between the ranks, so that few of them are on the threads of one core.
      const int place = request_.cpus_per_rank ? rank % places : static_cast<int>(int64_t{rank} * places / ranks);
      const Part cpus = from_to(units[place * width], units[place * width + width - 1]);
      seats.push_back({cpus, size_of(cpus)});
    }
    return seats;
  }

  std::vector<Seat> seats_on_parts(Part domain, int ranks) const {
    std::vector<Part> units = parts_of(domain, request_.bind_to);
    if (request_.bind_to > request_.map_by) {
      units = parts_of(host_.topology, request_.bind_to);
      std::erase_if(units, [&](Part unit) {
        return unit.data() + unit.size() <= domain.data() || domain.data() + domain.size() <= unit.data();
      });
    }
    const int wanted = request_.cpus_per_rank.value_or(1);
    const int unit_size = count_units(units.front());
    const int width = std::min(static_cast<int>(units.size()), (wanted + unit_size - 1) / unit_size);
    const int places = static_cast<int>(units.size()) / width;
    const bool by_threads = request_.bind_to == Level::kThread;
    check_load(by_threads ? size_of(domain) : count_units(domain), ranks, wanted);
    // Rounding up to whole cores must not make ranks overlap where there are CPUs enough.
    if (wanted > 1 && places < ranks && request_.bind_to == Level::kCore) return equal_shares(domain, ranks);
    std::vector<Seat> seats;
    for (int rank = 0; rank < ranks; ++rank) {
      const int place = rank % places;
      const Part cpus = from_to(units[place * width], units[place * width + width - 1]);
      const int sharers = ranks / places + (place < ranks % places ? 1 : 0);
      seats.push_back({cpus, std::min(size_of(cpus), size_of(domain)) / sharers});
    }
    return seats;
  }

  void check_load(int available, int ranks, int wanted) const {
    // CPUs that an admin declared, but that do not exist, are meant to be shared.
    const bool declared = host_.reserved && host_.slots > size_of(host_.topology);
    if (request_.overload || declared || int64_t{ranks} * wanted <= available) return;
    const std::string_view unit = counts_cores() ? "core" : "CPU";
    throw InputError(std::format(
        "cannot bind {} to {} each: {}{} has {}; ask for fewer, or use --bind-to none or --bind-to {}:overload-allowed",
        count_of(ranks, "rank"), count_of(wanted, unit),
        request_.map_by == Level::kHost ? "" : std::format("a {} of ", level_name(request_.map_by)), host_.name,
        count_of(available, unit), request_.bind_to == Level::kThread ? "hwthread" : "core"));
  }

  void renumber(std::vector<Seat>& seats) const {
    if (request_.rank_by == Level::kHost) return;
    std::ranges::stable_sort(seats, std::less(), [](const Seat& seat) { return seat.cpus.data(); });
    if (request_.rank_by <= Level::kCore) return;
    const std::vector<Part> parts = parts_of(host_.topology, request_.rank_by);
    std::vector<std::pair<int, Seat>> rounds;
    size_t part = 0;
    int round = 0;
    for (const Seat& seat : seats) {
      for (; part + 1 < parts.size() && parts[part + 1].data() <= seat.cpus.data(); ++part) round = 0;
      rounds.emplace_back(round++, seat);
    }
    std::ranges::stable_sort(rounds, std::less(), &std::pair<int, Seat>::first);
    std::ranges::transform(rounds, seats.begin(), &std::pair<int, Seat>::second);
  }

  const MapRequest& request_;
  const MapHost& host_;
  int ranks_;
};

void add_ids(Part part, CpuList& cpus) {
  for (const Cpu& cpu : part) cpus.push_back(cpu.id);
}

}  // namespace

void bind_ranks(const MapRequest& request, const MapHost& host, bool has_own_cores, std::span<RankPlace* const> ranks) {
  const int count = static_cast<int>(ranks.size());
  if (count == 0) return;
  const int cpus = host.reserved ? host.slots.value_or(size_of(host.topology)) : size_of(host.topology);
  const int share = request.cpus_per_rank.value_or(host.topology.empty() ? 1 : std::max(1, cpus / count));
  for (RankPlace* rank : ranks) rank->cpu_count = share;
  if (host.topology.empty() || request.binding == Binding::kNone) return;

  const Binder binder(request, host, count);
  const bool suits = host.reserved || request.map_by != Level::kHost || binder.fills_host();
  if (request.binding == Binding::kAuto && !(has_own_cores && suits)) return;
  const std::vector<Seat> seats = binder.seats();
  for (int index = 0; index < count; ++index) {
    ranks[index]->cpus.reserve(seats[index].cpus.size());
    add_ids(seats[index].cpus, ranks[index]->cpus);
    if (!request.cpus_per_rank) ranks[index]->cpu_count = std::clamp(seats[index].share, 1, share);
  }
}

void bind_to_listed_cores(const MapRequest& request, const MapHost& host, int rank, RankPlace& place) {
  const Level level = request.hardware_threads ? Level::kThread : Level::kCore;
  const auto check = [&](int index, const std::vector<Part>& parts, Level kind, std::string_view owner) {
    if (index < std::ssize(parts)) return;
    throw InputError(std::format("the rank file puts rank {} on {} {}, but {}{} has {} for this job, counted from 0",
                                 rank, level_name(kind), index, owner, host.name,
                                 count_of(std::ssize(parts), level_name(kind))));
  };
  if (request.rank_file[rank].cores.empty() || host.topology.empty()) return;
  place.cpus.clear();
  for (const CoreRange& range : request.rank_file[rank].cores) {
    const std::vector<Part> sockets = parts_of(host.topology, range.socket ? Level::kSocket : Level::kHost);
    check(range.socket.value_or(0), sockets, Level::kSocket, "");
    const std::vector<Part> cores = parts_of(sockets[range.socket.value_or(0)], level);
    const int last = range.last.value_or(static_cast<int>(cores.size()) - 1);
    check(last, cores, level, range.socket ? "that socket of " : "");
    add_ids(from_to(cores[range.first], cores[last]), place.cpus);
  }
  std::ranges::sort(place.cpus);
  place.cpus.erase(std::unique(place.cpus.begin(), place.cpus.end()), place.cpus.end());
  place.cpu_count = static_cast<int>(place.cpus.size());
}

}  // namespace muster::rank_mapper
