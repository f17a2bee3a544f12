#include "launcher/run/request_plan.hpp"

#include <algorithm>
#include <format>

#include "launcher/run/in_job.hpp"
#include "launcher/variables/gpus.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::run {
namespace {

std::vector<streams::Destination> destinations(streams::Destination shown, const std::string& label,
                                               const std::string& file, bool show_too, int rank) {
  const std::string number = std::to_string(rank);
  shown.label = replace_all(label, "%r", number);
  std::vector<streams::Destination> all;
  if (!file.empty())
    all.push_back({.path = replace_all(file, "%r", number), .label = shown.label, .make_folders = true});
  if ((file.empty() || show_too) && (shown.descriptor >= 0 || !shown.path.empty())) all.push_back(std::move(shown));
  return all;
}

/// Without a reservation the GPUs are those that the caller sees, or else CUDA's own numbers.
std::string gpu_share(const wire::Launch::Rank& rank, int local_rank, const command_line::LaunchRequest& request) {
  const std::optional<std::vector<std::string>> ids =
      variables::visible_gpus(rank.has_gpus() ? variables::gpu_variables(rank.gpus()) : request.environment);
  std::vector<std::string> share;
  for (int gpu = local_rank * *request.gpus_per_rank; std::ssize(share) < *request.gpus_per_rank; ++gpu) {
    if (ids && gpu >= std::ssize(*ids)) {
      throw InputError(
          std::format("rank {} finds too few GPUs on its host, which has {}; lower --gpus-per-rank or --ppn",
                      rank.rank(), ids->size()));
    }
    share.push_back(ids ? (*ids)[gpu] : std::to_string(gpu));
  }
  return join(share, ",");
}

/// A choice is of the reserved GPUs' ids, or else of their places where the two cannot be confused.
void narrow_gpus(wire::Launch::Rank& rank, const command_line::LaunchRequest& request) {
  const std::vector<std::string_view> reserved = words(rank.gpus(), ",");
  if (reserved.empty()) return;
  const os::Environment choice = gpu_choice(request, request.programs[rank.program_number()]);
  std::optional<std::vector<std::string>> chosen = variables::visible_gpus(choice);
  if (!chosen) return;
  const auto place_in = [](std::string_view id) { return static_cast<size_t>(parse_integer(id).value_or(-1)); };
  const bool confusable = std::ranges::any_of(
      reserved, [&](std::string_view id) { return place_in(id) < reserved.size() && reserved[place_in(id)] != id; });
  // HIP has only places.
  const bool by_place = choice.size() == 1 && choice.contains("HIP_VISIBLE_DEVICES");
  for (std::string& id : *chosen) {
    if (!by_place && std::ranges::contains(reserved, id)) continue;
    if (place_in(id) >= reserved.size() || (confusable && !by_place)) {
      throw InputError(
          std::format("rank {} is to see the GPU {}, and the job has only {} on its host; name one of those",
                      rank.rank(), id, rank.gpus()));
    }
    id = reserved[place_in(id)];
  }
  rank.set_gpus(join(*chosen, ","));
}

}  // namespace

os::Environment gpu_choice(const command_line::LaunchRequest& request, const command_line::Program& program) {
  os::Environment choice;
  const bool in_job = is_inside_job();
  for (const auto& [name, unused] : variables::gpu_variables("")) {
    if (program.environment.contains(name)) {
      choice[name] = program.environment.at(name);
    } else if (request.environment.contains(name) &&
               (in_job || std::ranges::contains(request.chosen_variables, name))) {
      choice[name] = request.environment.at(name);
    }
  }
  return choice;
}

void set_entries(const std::map<std::string, std::string>& variables,
                 google::protobuf::RepeatedPtrField<mpi::Entry>& entries) {
  entries.Clear();
  for (const auto& [name, value] : variables) {
    mpi::Entry& entry = *entries.Add();
    entry.set_name(name);
    entry.set_value(value);
  }
}

mpi::Program to_message(const command_line::Program& program) {
  mpi::Program message;
  message.mutable_arguments()->Assign(program.arguments.begin(), program.arguments.end());
  message.set_folder(program.folder);
  set_entries(program.environment, *message.mutable_environment());
  return message;
}

leader::Plan plan_request(const command_line::LaunchRequest& request, std::span<const rank_mapper::MapHost> hosts,
                          const DefaultStreams& defaults) {
  leader::Plan plan{.map = rank_mapper::map_ranks(request.mapping, hosts),
                    .cpus_per_rank = request.mapping.cpus_per_rank.value_or(1),
                    .oversubscribe = request.mapping.oversubscribe};
  if (request.input_rank.value_or(0) >= std::ssize(plan.map.ranks)) {
    throw InputError(std::format("standard input is to go to rank {}, and the job has {}", *request.input_rank,
                                 count_of(std::ssize(plan.map.ranks), "rank")));
  }
  set_entries(request.environment, *plan.job.mutable_environment());
  for (const command_line::Program& program : request.programs) plan.programs.push_back(to_message(program));
  plan.streams = [&request, defaults](int rank) {
    leader::RankStreams streams = rank == request.input_rank ? defaults.input_rank : leader::RankStreams();
    streams.output =
        destinations(defaults.output, request.output_label, request.output_file, request.files_copy_output, rank);
    streams.error =
        destinations(defaults.error, request.error_label, request.error_file, request.files_copy_output, rank);
    return streams;
  };
  plan.complete_rank = [&request](wire::Launch::Rank& rank, int local_rank) {
    narrow_gpus(rank, request);
    if (request.gpus_per_rank) rank.set_gpus(gpu_share(rank, local_rank, request));
  };
  return plan;
}

void spread_over_reservation(command_line::LaunchRequest& request, size_t host_count) {
  rank_mapper::MapRequest& mapping = request.mapping;
  // Taking turns is Hydra's default, and no choice of the user's.
  const bool dealt = mapping.dealing != rank_mapper::Dealing::kFill && mapping.dealing != rank_mapper::Dealing::kTurns;
  const bool placed = mapping.map_chosen || dealt || mapping.host_count || mapping.ranks_per_host ||
                      mapping.ranks_per_part || mapping.cpus_per_rank || !mapping.rank_file.empty() ||
                      !request.hosts.empty();
  if (placed || mapping.programs.size() > 1 || host_count < 2) return;
  if (mapping.programs[0].ranks < static_cast<int>(host_count)) return;
  mapping.host_count = static_cast<int>(host_count);
  mapping.dealing = rank_mapper::Dealing::kFill;
}

void hide_unreserved_gpus(leader::Plan& plan) {
  plan.complete_rank = [complete = std::move(plan.complete_rank)](wire::Launch::Rank& rank, int local_rank) {
    if (!rank.has_gpus()) rank.set_gpus("");
    complete(rank, local_rank);
  };
}

}  // namespace muster::run
