// A command line while it is being read. Options only record what they say, in any order; `finish` then settles what
// they mean together, once the dialect is known.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/command_line/launch_request.hpp"
#include "launcher/usage/command.hpp"

namespace muster::command_line {

enum class Dialect { kRun, kOpenMpi, kHydra };

/// A value, with the option or variable that gave it.
struct Setting {
  std::string source;
  std::string value;
};

/// What is said either of the whole job or of one program.
struct Scope {
  Variables variables;
  /// If set, the only variables of the caller's that are passed on.
  std::optional<std::set<std::string>> inherited;
  std::string folder;
};

struct ProgramDraft : Scope {
  std::vector<std::string> arguments;
  std::optional<int> ranks;
  /// As they were mentioned, repeats included.
  std::vector<rank_mapper::HostEntry> listed_hosts;
  std::vector<rank_mapper::HostEntry> file_hosts;
};

struct Draft {
  explicit Draft(const Caller& from) : caller(from) {}

  /// The program whose options are being read.
  ProgramDraft& program() { return programs.back(); }

  std::string absolute_path(std::string_view path) const;
  std::string read_file(std::string_view path) const;
  std::vector<rank_mapper::HostEntry> read_host_file(std::string_view path) const;

  void add_hosts(std::string_view list);
  void add_host_file(std::string_view path);
  /// "NAME=VALUE", or "NAME" or "PREFIX*" for the caller's values.
  void export_variable(Scope& scope, std::string_view assignment);
  /// Zero is no limit.
  void set_time_limit(std::string_view duration);
  void set_input_rank(std::string_view rank);
  void note_no_effect(std::string_view option, std::string_view reason);

  const Caller& caller;
  LaunchRequest request;
  std::optional<Dialect> dialect;
  Scope job;
  std::vector<ProgramDraft> programs = std::vector<ProgramDraft>(1);

  std::optional<Setting> map_by;
  std::optional<Setting> rank_by;
  std::optional<Setting> bind_to;
  std::optional<Setting> rank_file;
  /// Used only if no other hosts are named.
  std::optional<Setting> default_host_file;
  std::optional<bool> oversubscribe;
  std::vector<std::string> prefixes;
  /// A line may be read twice, and a pipe cannot be.
  mutable std::map<std::string, std::string> files_read;
};

/// Runs `step`, and puts "SOURCE: " before the text of an InputError from it.
void blame(std::string_view source, const std::function<void()>& step);

/// Whether `word` is among the space-separated `choices`.
bool is_one_of(std::string_view word, std::string_view choices);

/// For standard output.
std::string own_help(const usage::Command& command);

LaunchRequest finish(Draft draft);

}  // namespace muster::command_line
