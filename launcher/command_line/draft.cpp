#include "launcher/command_line/draft.hpp"

#include <unistd.h>

#include <algorithm>
#include <format>

#include "launcher/command_line/duration.hpp"
#include "launcher/os/fd.hpp"
#include "launcher/variables/gpus.hpp"
#include "launcher/variables/threads.hpp"
#include "rank_mapper/host_file.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::command_line {

void blame(std::string_view source, const std::function<void()>& step) {
  try {
    step();
  } catch (const InputError& error) {
    throw InputError(std::format("{}: {}", source, error.what()));
  }
}

std::string own_help(const usage::Command& command) {
  return usage::help_text(command, {}, os::terminal_of(STDOUT_FILENO));
}

bool is_one_of(std::string_view word, std::string_view choices) {
  for (size_t start = 0; !word.empty() && (start = choices.find(word, start)) != std::string_view::npos; ++start) {
    const size_t end = start + word.size();
    if ((start == 0 || choices[start - 1] == ' ') && (end == choices.size() || choices[end] == ' ')) {
      return !word.contains(' ');
    }
  }
  return false;
}

std::string Draft::absolute_path(std::string_view path) const {
  if (path.empty()) throw InputError("the path is empty");
  if (path.starts_with('/')) return std::string(path);
  if (path == ".") return caller.folder;
  return std::format("{}{}{}", caller.folder, caller.folder.ends_with('/') ? "" : "/", path);
}

std::string Draft::read_file(std::string_view path) const {
  const std::string whole = absolute_path(path);
  if (!files_read.contains(whole)) files_read[whole] = os::read_file(whole);
  return files_read[whole];
}

std::vector<rank_mapper::HostEntry> Draft::read_host_file(std::string_view path) const {
  return rank_mapper::parse_host_file(read_file(path), path);
}

void Draft::add_hosts(std::string_view list) {
  std::ranges::move(rank_mapper::parse_host_mentions(list), std::back_inserter(program().listed_hosts));
}

void Draft::add_host_file(std::string_view path) {
  std::ranges::move(read_host_file(path), std::back_inserter(program().file_hosts));
}

void Draft::export_variable(Scope& scope, std::string_view assignment) {
  const size_t equals = assignment.find('=');
  const std::string name(assignment.substr(0, equals));
  if (name.empty()) throw InputError(std::format("'{}' names no variable: write NAME or NAME=VALUE", assignment));
  if (equals != std::string_view::npos) {
    scope.variables[name] = assignment.substr(equals + 1);
  } else if (name.ends_with('*')) {
    for (const auto& [known, value] : caller.environment) {
      if (known.starts_with(std::string_view(name).substr(0, name.size() - 1))) scope.variables[known] = value;
    }
  } else if (const auto known = caller.environment.find(name); known != caller.environment.end()) {
    scope.variables[name] = known->second;
  } else if (!std::ranges::contains(variables::thread_variable_names(caller.environment), name) &&
             !variables::gpu_variables("").contains(name)) {
    request.notes.push_back(std::format("{} is not set here, so it is not passed to the ranks", name));
  }
}

void Draft::set_time_limit(std::string_view duration) {
  request.time_limit = parse_duration(duration);
  if (request.time_limit->count() == 0) request.time_limit.reset();
}

void Draft::set_input_rank(std::string_view rank) {
  const auto number = parse_integer(rank);
  if (rank != "none" && (!number || *number < 0 || *number >= rank_mapper::kMaxRanks)) {
    throw InputError(std::format("input cannot go to '{}': name one rank, or none", rank));
  }
  request.input_rank = number ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

void Draft::note_no_effect(std::string_view option, std::string_view reason) {
  std::string note = std::format("{} has no effect: {}", option, reason);
  if (!std::ranges::contains(request.notes, note)) request.notes.push_back(std::move(note));
}

}  // namespace muster::command_line
