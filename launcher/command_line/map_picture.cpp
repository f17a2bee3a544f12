#include "launcher/command_line/map_picture.hpp"

#include <algorithm>
#include <format>

#include "rank_mapper/parts.hpp"
#include "rank_mapper/text.hpp"

namespace muster::command_line {
namespace {

using rank_mapper::Level;
using rank_mapper::MapHost;
using rank_mapper::Part;
using rank_mapper::parts_of;
using rank_mapper::RankMap;
using rank_mapper::RankPlace;

constexpr size_t kMostHosts = 12;
constexpr size_t kMostRanksDrawn = 64;
constexpr size_t kMostCpusDrawn = 128;

/// "[##/..][../..]": brackets hold a socket, and slashes part the cores that have several threads.
std::string draw_cpus(const MapHost& host, rank_mapper::CpuList cpus) {
  if (host.topology.size() > kMostCpusDrawn) return "";
  std::ranges::sort(cpus);
  std::string picture = " ";
  for (const Part socket : parts_of(host.topology, Level::kSocket)) {
    const std::vector<Part> cores = parts_of(socket, Level::kCore);
    picture += '[';
    for (const Part core : cores) {
      if (core.data() != socket.data() && cores.size() < socket.size()) picture += '/';
      for (const rank_mapper::Cpu& cpu : core) picture += std::ranges::binary_search(cpus, cpu.id) ? '#' : '.';
    }
    picture += ']';
  }
  return picture;
}

std::string name_cpus(const rank_mapper::CpuList& cpus) {
  return std::format("CPU{} {}", cpus.size() == 1 ? "" : "s", rank_mapper::format_cpu_list(cpus));
}

/// "0-7", or "0,4,8,...,96" when there are many that do not follow each other.
std::string name_ranks(const std::vector<int>& ranks) {
  constexpr size_t kLongest = 40;
  const std::string text = rank_mapper::format_cpu_list(ranks);
  if (text.size() <= kLongest) return text;
  return std::format("{},...{}", text.substr(0, text.rfind(',', kLongest / 2)), text.substr(text.rfind(',')));
}

std::string draw_host(const RankMap& map, const MapHost& host, bool crowded, const std::vector<int>& ranks) {
  if (ranks.empty()) return std::format("{}: no ranks\n", host.name);
  const RankPlace& first = map.ranks[ranks.front()];
  const auto like_first = [&](int rank) { return map.ranks[rank].cpu_count == first.cpu_count; };
  const auto is_bound = [&](int rank) { return !map.ranks[rank].cpus.empty(); };
  const bool bound = std::ranges::any_of(ranks, is_bound);
  std::string text = std::format("{}: rank{} {}", host.name, ranks.size() == 1 ? "" : "s", name_ranks(ranks));
  if (std::ranges::all_of(ranks, like_first)) {
    text += std::format(", {}{}", count_of(first.cpu_count, "CPU"), ranks.size() == 1 ? "" : " each");
  }
  const char* unbound = host.reserved && host.topology.empty() ? "cores chosen at launch" : "not bound";
  text += std::format(", {}{}\n", bound ? "bound" : unbound, crowded ? ", sharing cores" : "");
  if (!bound || map.ranks.size() > kMostRanksDrawn) return text;
  for (const int rank : ranks) {
    const rank_mapper::CpuList& cpus = map.ranks[rank].cpus;
    text +=
        std::format("  rank {:<2}{} {}\n", rank, draw_cpus(host, cpus), cpus.empty() ? "not bound" : name_cpus(cpus));
  }
  return text;
}

std::string list_programs(const RankMap& map, std::span<const Program> programs) {
  std::string text;
  int first = 0;
  for (size_t index = 0; index < std::min(programs.size(), kMostHosts); ++index) {
    const int size = map.program_sizes[index];
    text += size == 1 ? std::format("  rank {}:", first) : std::format("  ranks {}-{}:", first, first + size - 1);
    for (const std::string& argument : programs[index].arguments) text += ' ' + shell_quote(argument);
    text += '\n';
    first += size;
  }
  if (programs.size() > kMostHosts)
    text += std::format("  ... {}\n", count_of(std::ssize(programs) - kMostHosts, "more program"));
  return text;
}

}  // namespace

std::string draw_map(const RankMap& map, std::span<const MapHost> hosts, std::span<const Program> programs) {
  std::vector<std::vector<int>> ranks_on(hosts.size());
  for (int rank = 0; rank < std::ssize(map.ranks); ++rank) ranks_on[map.ranks[rank].host].push_back(rank);
  const auto busy_hosts = std::ranges::count_if(ranks_on, [](const auto& ranks) { return !ranks.empty(); });
  std::string text = std::format("{} on {}\n{}\n", count_of(std::ssize(map.ranks), "rank"),
                                 count_of(busy_hosts, "host"), list_programs(map, programs));
  for (size_t host = 0; host < hosts.size(); ++host) {
    if (host == kMostHosts - 2 && hosts.size() > kMostHosts) {
      text += std::format("... {} more hosts (--json lists them all)\n", hosts.size() - 1 - host);
      host = hosts.size() - 1;
    }
    text += draw_host(map, hosts[host], map.crowded[host], ranks_on[host]);
  }
  return text;
}

std::vector<std::string> describe_bindings(const RankMap& map, std::span<const MapHost> hosts) {
  std::vector<std::string> lines;
  for (const RankPlace& place : map.ranks) {
    const MapHost& host = hosts[place.host];
    lines.push_back(std::format(
        "rank {} on {} is {}", lines.size(), host.name,
        place.cpus.empty() ? "not bound" : "bound to " + name_cpus(place.cpus) + draw_cpus(host, place.cpus)));
  }
  return lines;
}

}  // namespace muster::command_line
