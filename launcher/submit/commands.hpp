// The submit commands, and what Muster makes of each.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace muster::submit {

struct Command {
  enum class Handling {
    /// It has code of its own.
    kSpecial,
    // Its value becomes the attribute.
    kExpression,
    kString,
    kBoolean,
    /// It does not change what a job does: it is accepted, with a note.
    kIgnored,
    /// It would change what a job does, and Muster cannot honour it.
    kRefused,
  };

  std::string_view name;
  Handling handling;
  std::string_view attribute;
  /// More spellings, beside the attribute and the name without its underscores.
  std::string_view aliases;
  /// For one that is refused: what Muster lacks.
  std::string_view feature;
};

/// By any spelling. Null if it is no command.
const Command* find_command(std::string_view spelling);
const std::vector<std::string_view>& command_names();

/// What Muster lacks to honour `+name`, or nothing.
std::string_view feature_behind_attribute(std::string_view name);

}  // namespace muster::submit
