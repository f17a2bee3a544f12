// A rank map for people and for scripts to read.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "launcher/command_line/launch_request.hpp"
#include "rank_mapper/rank_map.hpp"

namespace muster::command_line {

/// For --dry-run: hosts, ranks and cores. However large the job, it fits on a screen or two.
std::string draw_map(const rank_mapper::RankMap& map, std::span<const rank_mapper::MapHost> hosts,
                     std::span<const Program> programs);

/// For --dry-run --json: one object with "programs", "hosts" and "ranks", in full.
std::string map_as_json(const rank_mapper::RankMap& map, std::span<const rank_mapper::MapHost> hosts,
                        std::span<const Program> programs);

/// For --report-bindings: a line for each rank, without its newline.
std::vector<std::string> describe_bindings(const rank_mapper::RankMap& map,
                                           std::span<const rank_mapper::MapHost> hosts);

}  // namespace muster::command_line
