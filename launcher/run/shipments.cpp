#include "launcher/run/shipments.hpp"

#include <algorithm>
#include <filesystem>
#include <format>

#include "launcher/os/process.hpp"
#include "launcher/staging/paths.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::run {
namespace {

namespace fs = std::filesystem;
using staging::Input;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

/// The name of a listed path where it arrives. As with rsync, a slash at its end means a folder's contents.
std::string arrival_name(const std::string& listed, bool keep_folders) {
  std::string normal = fs::path(listed).lexically_normal();
  const std::string last = fs::path(normal).filename();
  if (normal.ends_with('/')) normal.pop_back();
  if (keep_folders && staging::is_plain_name(normal)) return normal;
  return staging::is_plain_name(last) ? last : "";
}

/// Its name relative to `folder`, if it is in there.
std::optional<std::string> name_within(const std::string& folder, const fs::path& path) {
  std::string name = path.lexically_normal().lexically_relative(folder);
  if (name.ends_with('/')) name.pop_back();
  if (name == ".") return "";
  return staging::is_plain_name(name) ? std::optional(name) : std::nullopt;
}

/// A program in the job's folder travels with the folder's other files. One that is installed elsewhere may need what
/// is installed round it, so it goes only to hosts that lack it.
std::optional<Input> program_input(const command_line::Program& program, const std::string& job_folder,
                                   Input::When elsewhere) {
  const std::string& word = program.arguments[0];
  const fs::path source = fs::path(program.folder) / word;
  if (!is_file(source)) return std::nullopt;
  const std::optional<std::string> name = name_within(job_folder, source);
  const bool is_near = name || !word.starts_with('/');
  return Input{source, name.value_or(source.filename()), word, is_near ? Input::When::kInScratchOrMissing : elsewhere,
               true};
}

void add_staged_program(const command_line::Program& program, const command_line::LaunchRequest& request,
                        staging::NodeFiles& files) {
  const std::string& word = program.arguments[0];
  const auto path = request.environment.find("PATH");
  const bool is_searched = !word.contains('/') && path != request.environment.end();
  if (const auto installed = is_searched ? os::find_program(word, path->second, program.folder) : std::nullopt) {
    const bool is_near = name_within(files.folder, *installed).has_value();
    files.inputs.push_back(
        {*installed, word, word, is_near ? Input::When::kInScratchOrMissing : Input::When::kMissing, true});
  } else if (const std::optional<Input> input = program_input(program, files.folder, Input::When::kDifferent)) {
    files.inputs.push_back(*input);
  }
  for (const std::string& argument : std::span(program.arguments).subspan(1)) {
    const fs::path source = fs::path(program.folder) / argument;
    if (!is_file(source)) continue;
    if (const std::optional<std::string> name = name_within(files.folder, source)) {
      files.inputs.push_back({source, *name, argument.starts_with('/') ? argument : ""});
    } else if (!argument.starts_with('/')) {
      files.inputs.push_back({source, source.filename(), argument});
    }
  }
}

/// "a = b; c = d", where a backslash makes the next character plain.
std::map<std::string, std::string> parse_remaps(const std::string& text, const std::string& folder) {
  std::map<std::string, std::string> remaps;
  std::vector<std::string> sides(1);
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || text[at] == ';') {
      const std::string name = arrival_name(std::string(trim(sides.front())), true);
      if (sides.size() == 2 && !trim(sides[1]).empty()) remaps.emplace(name, fs::path(folder) / trim(sides[1]));
      sides.assign(1, "");
    } else if (text[at] == '=' && sides.size() == 1) {
      sides.emplace_back();
    } else {
      sides.back() += text[text[at] == '\\' && at + 1 < text.size() ? ++at : at];
    }
  }
  return remaps;
}

void add_starter_program(const command_line::Program& program, const std::string& job_folder,
                         staging::NodeFiles& files) {
  const std::string& word = program.arguments[0];
  const auto listed = std::ranges::find(files.inputs, fs::path(word).lexically_normal().native(), &Input::name);
  if (listed != files.inputs.end()) {
    listed->executable = true;
  } else if (const std::optional<Input> input = program_input(program, job_folder, Input::When::kMissing)) {
    files.inputs.push_back(*input);
  }
}

}  // namespace

staging::Shipment staged_shipment(const command_line::LaunchRequest& request, const rank_mapper::RankMap& map,
                                  size_t host_count) {
  staging::NodeFiles files{.folder = request.programs[0].folder};
  for (const command_line::Program& program : request.programs) add_staged_program(program, request, files);
  for (const std::string& path : request.staged_files) {
    std::error_code error;
    if (!fs::exists(fs::status(path, error)))
      throw InputError(std::format("cannot stage {}: {}", path, error.message()));
    const std::optional<std::string> name = name_within(files.folder, path);
    files.inputs.push_back({path, name.value_or(arrival_name(path, false)), name ? "" : path});
  }
  staging::Shipment shipment{.deep = true, .after_eviction = true};
  for (; files.host < host_count; ++files.host) shipment.nodes.push_back(files);
  for (const rank_mapper::RankPlace& rank : map.ranks) shipment.node_of_rank.push_back(rank.host);
  return shipment;
}

std::optional<staging::Shipment> submitted_shipment(const classad::Ad& job) {
  if (job.string("ShouldTransferFiles").value_or("NO") == "NO") return std::nullopt;
  staging::Shipment shipment{.folder_variable = "_CONDOR_JOB_IWD"};
  if (const std::optional<std::string> log = job.string("UserLog")) shipment.protected_paths.push_back(*log);
  const std::string when = job.string("WhenToTransferOutput").value_or("");
  if (when == "ON_SUCCESS") shipment.only_after_code = job.integer("JobSuccessExitCode").value_or(0);
  shipment.after_eviction = when == "ON_EXIT_OR_EVICT";
  return shipment;
}

void add_node(staging::Shipment& shipment, size_t host, const classad::Ad& proc, const submit::NodeCommand& command,
              const command_line::LaunchRequest* starter) {
  staging::NodeFiles& files = shipment.nodes.emplace_back(staging::NodeFiles{
      .host = host, .folder = command.folder, .always_in_scratch = proc.string("ShouldTransferFiles") == "YES"});
  if (starter == nullptr) shipment.node_of_rank.push_back(shipment.nodes.size() - 1);
  const bool keep_folders = proc.boolean("PreserveRelativePaths").value_or(false);
  for (const std::string_view listed : words(command.transfer_input, ",")) {
    const std::string path(trim(listed));
    files.inputs.push_back({fs::path(command.folder) / path, arrival_name(path, keep_folders)});
  }
  if (starter != nullptr) {
    for (const command_line::Program& program : starter->programs)
      add_starter_program(program, shipment.nodes[0].folder, files);
  } else if (const std::string& program = command.arguments[0]; proc.boolean("TransferExecutable").value_or(true)) {
    files.inputs.push_back({program, fs::path(program).filename(), program, Input::When::kInScratchOrMissing, true});
  } else if (const auto name = name_within(command.folder, program)) {
    // It is not sent as the executable, but may be one of the inputs.
    const auto listed = std::ranges::find(files.inputs, *name, &Input::name);
    if (listed != files.inputs.end()) *listed = {listed->source, *name, program, listed->when, true};
  }
  if (command.transfer_output) {
    files.outputs.emplace();
    for (const std::string_view listed : words(*command.transfer_output, ",")) {
      const std::string path(trim(listed));
      files.outputs->push_back({path, arrival_name(path, keep_folders)});
    }
  }
  files.remaps = parse_remaps(command.output_remaps, command.folder);
  // A remap may give an output's listed path. It then travels under that, which also tells a/r from b/r.
  if (files.outputs) {
    for (staging::NamedOutput& output : *files.outputs) {
      if (std::string listed = arrival_name(output.path, true); files.remaps.contains(listed))
        output.name = std::move(listed);
    }
  }
  // In place, the jobs of a sweep would all write the one name that the remaps are there to tell apart.
  files.always_in_scratch |= !files.remaps.empty();
  for (const std::string& path : {command.output, command.error}) {
    if (!path.empty()) shipment.protected_paths.push_back(path);
  }
}

}  // namespace muster::run
