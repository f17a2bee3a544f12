// What a command is called, takes and does. Parsing, help, man pages and shell completion all read this one
// description.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/os/terminal.hpp"

namespace muster::usage {

struct Option {
  /// Separated by spaces. Those with dashes are shown as they stand, and the others are only accepted.
  std::string_view names;
  /// Empty for a flag. Completion goes by it: see cli/completion.cpp. "EXPR..." takes all up to the next option.
  std::string_view value;
  std::string_view help;

  /// `name` has no dashes.
  bool is_called(std::string_view name) const;
  std::vector<std::string_view> shown_names() const;
  bool is_heading() const { return names.empty(); }
};

/// Stands in a list of options, over those that follow.
constexpr Option heading(std::string_view text) { return {.help = text}; }

struct Example {
  std::string_view purpose;
  std::string_view line;
};

struct Command {
  /// As typed after `muster`: "queue", "pool up".
  std::string_view name;
  std::string_view operands;
  std::string_view purpose;
  std::string_view details;
  std::span<const Option> options;
  std::span<const Example> examples;
  /// The file under docs/ that says more.
  std::string_view page;

  /// The option of that name, which has no dashes, or null.
  const Option* option(std::string_view option_name) const;
  /// The option, as help shows it, that this name is a misspelling or the beginning of.
  std::optional<std::string_view> closest_option(std::string_view option_name) const;
  /// "muster logs [OPTION...] JOB".
  std::string synopsis() const;
};

/// All but `run` and `mpirun`, which command_line/ describes beside the code that each option runs.
std::span<const Command> pool_commands();
const Command& pool_command(std::string_view name);
/// `muster` itself, which has no name.
const Command& whole_program();

/// Throws an InputError that gives the problem, the usage, and where the help is.
[[noreturn]] void refuse_usage(const Command& command, std::string_view problem);

std::string_view without_dashes(std::string_view word);

/// `below` are the command's own commands, if it has any.
std::string help_text(const Command& command, std::span<const Command> below, const os::Terminal& terminal);
std::string man_page(const Command& command, std::span<const Command> below);
/// "muster-pool-up".
std::string man_name(const Command& command);

/// The description of a table whose rows each hold one, as `about`.
template <typename Table>
constexpr auto options_of(const Table& table) {
  std::array<Option, std::tuple_size_v<Table>> options;
  for (size_t i = 0; i < options.size(); ++i) options[i] = table[i].about;
  return options;
}

}  // namespace muster::usage
