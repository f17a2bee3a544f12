#include <nlohmann/json.hpp>

#include "launcher/command_line/map_picture.hpp"

namespace muster::command_line {
namespace {

using Json = nlohmann::json;

/// Writes one element to a line, so that a million ranks never exist as one tree.
template <typename Describe>
std::string json_array(size_t count, Describe describe) {
  std::string text = "[";
  for (size_t index = 0; index < count; ++index) {
    text += index == 0 ? "\n  " : ",\n  ";
    text += describe(index).dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  return text + "\n]";
}

}  // namespace

std::string map_as_json(const rank_mapper::RankMap& map, std::span<const rank_mapper::MapHost> hosts,
                        std::span<const Program> programs) {
  std::vector<int> rank_counts(hosts.size());
  for (const rank_mapper::RankPlace& place : map.ranks) ++rank_counts[place.host];
  std::vector<int> program_of;
  for (int program = 0; program < std::ssize(map.program_sizes); ++program) {
    program_of.insert(program_of.end(), map.program_sizes[program], program);
  }
  const auto describe_program = [&](size_t index) {
    return Json{{"arguments", programs[index].arguments},
                {"folder", programs[index].folder},
                {"ranks", map.program_sizes[index]}};
  };
  const auto describe_host = [&](size_t index) {
    return Json{{"name", hosts[index].name},
                {"ranks", rank_counts[index]},
                {"cpus", rank_mapper::cpu_ids(hosts[index].topology)},
                {"reserved", hosts[index].reserved},
                {"crowded", static_cast<bool>(map.crowded[index])}};
  };
  const auto describe_rank = [&](size_t rank) {
    const rank_mapper::RankPlace& place = map.ranks[rank];
    return Json{{"rank", rank},
                {"program", program_of[rank]},
                {"host", hosts[place.host].name},
                {"cpus", place.cpus},
                {"cpu_count", place.cpu_count}};
  };
  return "{\"programs\": " + json_array(programs.size(), describe_program) +
         ",\n\"hosts\": " + json_array(hosts.size(), describe_host) +
         ",\n\"ranks\": " + json_array(map.ranks.size(), describe_rank) + "}\n";
}

}  // namespace muster::command_line
