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
  /// Separated by spaces, and without their dashes.
  std::string_view names;
  /// Set if only one launcher has it.
  std::optional<Dialect> dialect;
  int value_count = 0;
  void (*apply)(Draft&, const Typed&) = nullptr;
  /// For an option that is refused or has no effect: what to do instead, or why.
  std::string_view remark;
};

std::span<const MpirunOption> honoured_options();
std::span<const MpirunOption> noted_options();
std::span<const MpirunOption> refused_options();

std::string mpirun_help();

}  // namespace muster::command_line
