// Every option of Open MPI's mpirun and of Hydra's, and what Muster does about it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "launcher/command_line/draft.hpp"

namespace muster::command_line {

/// An option as it was typed.
struct Typed {
  std::string_view option;
  std::string_view value;
  std::string_view second_value;

  Setting setting() const { return {std::string(option), std::string(value)}; }
};

struct MpirunOption {
  /// Its value has a word for each that it takes. For an option that is refused or has no effect, the help says what
  /// to do instead, or why. An honoured one with no help is left out of --help.
  usage::Option about;
  /// Set if only one launcher has it.
  std::optional<Dialect> dialect;
  void (*apply)(Draft&, const Typed&) = nullptr;

  int value_count() const { return about.value.empty() ? 0 : !about.value.contains(' ') ? 1 : 2; }
};

std::span<const MpirunOption> honoured_options();
std::span<const MpirunOption> noted_options();
std::span<const MpirunOption> refused_options();

}  // namespace muster::command_line
