#include "rank_mapper/dealing.hpp"

#include <algorithm>
#include <format>
#include <numeric>

#include "rank_mapper/host_index.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/parts.hpp"
#include "rank_mapper/slots.hpp"
#include "rank_mapper/text.hpp"

namespace muster::rank_mapper {
namespace {

/// Offers each of `count` takers a turn, round after round, and drops one once `take` returns false for it.
template <typename Take>
void go_round(size_t count, Take take) {
  std::vector<size_t> takers(count);
  std::iota(takers.begin(), takers.end(), size_t{0});
  while (!takers.empty()) {
    size_t kept = 0;
    for (const size_t taker : takers) {
      if (take(taker)) takers[kept++] = taker;
    }
    takers.resize(kept);
  }
}

class Dealer {
 public:
  Dealer(const MapRequest& request, std::span<const MapHost> hosts)
      : request_(request), hosts_(hosts), index_(hosts), slots_(count_slots(request, hosts)), used_(hosts.size()) {}

  RankMap deal() && {
    for (const ProgramShape& program : request_.programs) {
      const size_t before = map_.ranks.size();
      if (!request_.rank_file.empty()) {
        follow_rank_file(program);
      } else if (request_.dealing == Dealing::kTurns) {
        take_turns(program);
      } else {
        share_out(program);
      }
      map_.program_sizes.push_back(static_cast<int>(map_.ranks.size() - before));
    }
    return std::move(map_);
  }

 private:
  void place(int host, int count) {
    used_[host] += count;
    map_.ranks.resize(map_.ranks.size() + count, RankPlace{.host = host});
  }

  int checked_size(int64_t ranks) const {
    if (ranks + std::ssize(map_.ranks) > kMaxRanks) {
      throw InputError(std::format("a job has at most {} ranks, not {}", kMaxRanks, ranks + std::ssize(map_.ranks)));
    }
    return static_cast<int>(ranks);
  }

  void follow_rank_file(const ProgramShape& program) {
    const int listed = static_cast<int>(request_.rank_file.size());
    const int first = static_cast<int>(map_.ranks.size());
    const int end = first + program.ranks.value_or(std::max(1, listed - first));
    if (end > listed) {
      throw InputError(std::format("the rank file places {}, but the job has {}: give every rank a line",
                                   count_of(listed, "rank"), end));
    }
    for (int rank = first; rank < end; ++rank) {
      const RankFileEntry& entry = request_.rank_file[rank];
      if (entry.host_number >= std::ssize(hosts_)) {
        throw InputError(std::format("the rank file puts rank {} on host +n{}, but the job has {}, counted from +n0",
                                     rank, *entry.host_number, count_of(std::ssize(hosts_), "host")));
      }
      place(entry.host_number ? *entry.host_number : index_.find(entry.host), 1);
    }
  }

  /// `room` is the length of a turn, and `most` what the turn adds to a job that gives no rank count.
  std::vector<Share> list_turns(std::span<const HostEntry> mentions) {
    std::vector<Share> turns;
    for (const HostEntry& mention : mentions) {
      const int host = index_.find(mention.name);
      const int length = mention.slots.value_or(1);
      turns.push_back({host, length, mention.bare && hosts_[host].reserved ? std::max(1, slots_[host]) : length});
    }
    for (int host = 0; mentions.empty() && host < std::ssize(hosts_); ++host) {
      const int length = hosts_[host].slots || hosts_[host].reserved ? std::max(1, slots_[host]) : 1;
      turns.push_back({host, length, length});
    }
    for (Share& turn : turns) {
      if (request_.ranks_per_host) turn.room = turn.most = *request_.ranks_per_host;
    }
    return turns;
  }

  void take_turns(const ProgramShape& program) {
    const bool own_hosts = !program.hosts.empty();
    const std::vector<Share> turns = list_turns(own_hosts ? program.hosts : request_.turns);
    int left = checked_size(program.ranks ? *program.ranks : total_of(turns, &Share::most));
    // A program goes on from where the one before it stopped.
    int64_t skip = own_hosts ? 0 : turns_taken_ % total_of(turns, &Share::room);
    if (!own_hosts) turns_taken_ += left;
    for (size_t turn = 0; left > 0; turn = (turn + 1) % turns.size()) {
      const int skipped = static_cast<int>(std::min<int64_t>(skip, turns[turn].room));
      const int count = std::min(left, turns[turn].room - skipped);
      const MapHost& host = hosts_[turns[turn].host];
      if (host.max_slots && used_[turns[turn].host] + count > *host.max_slots) {
        throw InputError(std::format("{} would get more ranks than its max-slots={}: ask for fewer, or raise that",
                                     host.name, *host.max_slots));
      }
      place(turns[turn].host, count);
      skip -= skipped;
      left -= count;
    }
  }

  Share share_of(int host, int limit) const {
    return {host, std::clamp(slots_[host] - used_[host], 0, limit),
            std::max(0, hosts_[host].max_slots.value_or(kMaxRanks) - used_[host])};
  }

  std::vector<Share> list_shares(const ProgramShape& program) {
    std::vector<Share> shares;
    std::vector<HostEntry> named = program.hosts;
    for (HostEntry& entry : named) entry.name = hosts_[index_.find(entry.name)].name;
    for (const HostEntry& entry : merge_hosts(named)) {
      const int host = index_.find(entry.name);
      shares.push_back(
          share_of(host, entry.bare && hosts_[host].reserved ? kMaxRanks : entry.slots.value_or(kMaxRanks)));
    }
    for (int host = 0; named.empty() && host < std::ssize(hosts_); ++host) shares.push_back(share_of(host, kMaxRanks));
    return shares;
  }

  /// Keeps the first hosts that can take an even part of the ranks, or else the largest.
  void keep_host_count(const ProgramShape& program, std::vector<Share>& shares) const {
    const int count = *request_.host_count;
    if (count > std::ssize(shares)) {
      throw InputError(std::format(
          "-N asks for {}, but the job has {} ({}): lower -N, or name more hosts with -H", count_of(count, "host"),
          shares.size(), list_some(shares.size(), [&](size_t at) { return hosts_[shares[at].host].name; }, ", ")));
    }
    const int even = request_.ranks_per_host.value_or((program.ranks.value_or(1) + count - 1) / count);
    std::ranges::stable_sort(shares, std::greater(), [&](const Share& share) { return std::min(share.room, even); });
    shares.resize(count);
    std::ranges::sort(shares, std::less(), &Share::host);
  }

  /// The ranks that --ppn or ppr puts on a host.
  int64_t quota_of(const Share& share) const {
    if (request_.ranks_per_host) return *request_.ranks_per_host;
    return int64_t{*request_.ranks_per_part} * count_parts(hosts_[share.host].topology, request_.map_by);
  }

  void give_quotas(const ProgramShape& program, std::vector<Share>& shares) const {
    int64_t total = 0;
    for (const Share& share : shares) total += quota_of(share);
    int left = checked_size(program.ranks ? *program.ranks : std::max<int64_t>(total, 1));
    const std::string rule = request_.ranks_per_host
                                 ? std::format("{} for each host", *request_.ranks_per_host)
                                 : std::format("{} for each {}", *request_.ranks_per_part, level_name(request_.map_by));
    if (left > total) {
      throw InputError(std::format("{} cannot fit: {} makes {} on {}; ask for fewer, or name more hosts",
                                   count_of(left, "rank"), rule, total, count_of(std::ssize(shares), "host")));
    }
    // -N uses every host, so one rank is kept back for each that is still to come.
    int owed = request_.host_count ? std::min<int>(left, static_cast<int>(shares.size())) : 0;
    for (Share& share : shares) {
      owed = std::max(0, owed - 1);
      share.ranks = static_cast<int>(std::min<int64_t>(left - owed, quota_of(share)));
      left -= share.ranks;
      if (share.ranks > (request_.oversubscribe ? share.most : share.room)) {
        refuse_too_few_slots(request_, hosts_, {&share, 1}, share.ranks, used_[share.host]);
      }
    }
  }

  int turn_length(const Share& share, bool span) const {
    return span ? std::max(1, count_parts(hosts_[share.host].topology, request_.map_by)) : 1;
  }

  /// Deals `left` ranks round the hosts, up to each one's `limit`, and returns how many remain.
  int deal_round(std::vector<Share>& shares, int left, int Share::* limit) const {
    std::vector<int> lengths;
    for (const Share& share : shares) lengths.push_back(turn_length(share, request_.dealing == Dealing::kSpan));
    go_round(shares.size(), [&](size_t at) {
      const int count = std::max(0, std::min({left, lengths[at], shares[at].*limit - shares[at].ranks}));
      shares[at].ranks += count;
      left -= count;
      return count > 0;
    });
    return left;
  }

  void give_slots(const ProgramShape& program, std::vector<Share>& shares) const {
    const int64_t room = total_of(shares, &Share::room);
    const std::optional<int> asked = program.ranks ? program.ranks : request_.host_count;
    const int ranks = checked_size(asked ? *asked : std::max<int64_t>(room, 1));
    int left = ranks;
    if (request_.dealing == Dealing::kFill && !request_.host_count) {
      for (Share& share : shares) left -= share.ranks = std::min(left, share.room);
    } else if (ranks <= room || !request_.oversubscribe) {
      // Once a job that goes round the hosts is oversubscribed, Open MPI pays no heed to their slots.
      left = deal_round(shares, left, &Share::room);
    }
    if (request_.oversubscribe) left = deal_round(shares, left, &Share::most);
    if (left > 0) refuse_too_few_slots(request_, hosts_, shares, ranks, std::ssize(map_.ranks));
  }

  void number(std::vector<Share>& shares) {
    const Numbering numbering = request_.numbering;
    if (numbering == Numbering::kHostAfterHost ||
        (numbering == Numbering::kAsDealt && request_.dealing != Dealing::kByHost)) {
      for (const Share& share : shares) place(share.host, share.ranks);
      return;
    }
    std::vector<int> lengths;
    for (const Share& share : shares) lengths.push_back(turn_length(share, numbering == Numbering::kSpan));
    go_round(shares.size(), [&](size_t at) {
      const int count = std::min(lengths[at], shares[at].ranks);
      place(shares[at].host, count);
      return (shares[at].ranks -= count) > 0;
    });
  }

  void share_out(const ProgramShape& program) {
    std::vector<Share> shares = list_shares(program);
    if (request_.host_count) keep_host_count(program, shares);
    if (request_.ranks_per_host || request_.ranks_per_part) {
      give_quotas(program, shares);
    } else {
      give_slots(program, shares);
    }
    number(shares);
  }

  const MapRequest& request_;
  std::span<const MapHost> hosts_;
  HostIndex index_;
  std::vector<int> slots_;
  std::vector<int> used_;
  int64_t turns_taken_ = 0;
  RankMap map_;
};

}  // namespace

RankMap deal_ranks(const MapRequest& request, std::span<const MapHost> hosts) { return Dealer(request, hosts).deal(); }

}  // namespace muster::rank_mapper
