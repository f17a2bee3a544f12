#include "rank_mapper/rank_file.hpp"

#include <format>
#include <map>

#include "rank_mapper/host_list.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/lines.hpp"
#include "rank_mapper/text.hpp"

namespace muster::rank_mapper {
namespace {

int parse_index(std::string_view text, std::string_view what) {
  const auto index = parse_integer(text);
  if (!index || *index < 0 || *index >= kMaxRanks) throw InputError(std::format("'{}' is not a {} number", text, what));
  return static_cast<int>(*index);
}

/// "0-2,5", "1:0-2", "0:*" or "0:1,1:0". A socket holds for the ranges after it, up to a semicolon.
void add_cores(std::string_view list, std::vector<CoreRange>& cores) {
  for (const std::string_view group : words(list, ";")) {
    CoreRange range;
    for (std::string_view part : words(group, ",")) {
      if (const size_t colon = part.find(':'); colon != std::string_view::npos) {
        range.socket = parse_index(part.substr(0, colon), "socket");
        part.remove_prefix(colon + 1);
      }
      const size_t dash = part.find('-');
      range.first = part == "*" ? 0 : parse_index(part.substr(0, dash), "core");
      range.last = dash == std::string_view::npos ? range.first : parse_index(part.substr(dash + 1), "core");
      if (*range.last < range.first) throw InputError(std::format("write the range '{}' from low to high", part));
      if (part == "*") range.last.reset();
      cores.push_back(range);
    }
  }
}

void add_line(std::string_view line, std::map<int, RankFileEntry>& entries) {
  const std::vector<std::string_view> parts = words(line.substr(0, line.find('#')), " \t=");
  const bool has_cores =
      parts.size() >= 5 && (equal_ignoring_case(parts[3], "slot") || equal_ignoring_case(parts[3], "slots"));
  if ((parts.size() != 3 && !has_cores) || !equal_ignoring_case(parts[0], "rank")) {
    throw InputError("write each line as in 'rank 0=node1 slot=0-3'");
  }
  RankFileEntry entry;
  if (lower_case(parts[2]).starts_with("+n")) {
    entry.host_number = parse_index(parts[2].substr(2), "host");
  } else {
    const std::vector<HostEntry> hosts = parse_host_mentions(parts[2]);
    if (hosts.size() != 1 || !hosts[0].bare || !hosts[0].user.empty()) {
      throw InputError(std::format("'{}' is not one host's name", parts[2]));
    }
    entry.host = hosts[0].name;
  }
  std::string list;
  for (size_t index = 4; index < parts.size(); ++index) {
    if (!list.empty() && list.back() != ',' && list.back() != ';') {
      throw InputError(std::format("unexpected '{}' after slot={}", parts[index], list));
    }
    list += parts[index];
  }
  add_cores(list, entry.cores);
  const int rank = parse_index(parts[1], "rank");
  if (!entries.emplace(rank, std::move(entry)).second) throw InputError(std::format("rank {} is placed twice", rank));
}

}  // namespace

std::vector<RankFileEntry> parse_rank_file(std::string_view text, std::string_view file_name) {
  std::map<int, RankFileEntry> entries;
  for_each_line(text, file_name, [&](std::string_view line) { add_line(line, entries); });
  std::vector<RankFileEntry> ranks;
  for (auto& [rank, entry] : entries) {
    if (rank != std::ssize(ranks)) break;
    ranks.push_back(std::move(entry));
  }
  if (ranks.empty() || ranks.size() < entries.size()) {
    throw InputError(std::format("{} does not place rank {}: give every rank a line", file_name, ranks.size()));
  }
  return ranks;
}

}  // namespace muster::rank_mapper
