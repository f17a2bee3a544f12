#pragma once

#include <chrono>
#include <string_view>

namespace muster::command_line {

/// Reads seconds ("90", "0.5"), a time with units ("250ms", "10m", "1h30m", "2 days") or "H:MM:SS".
std::chrono::milliseconds parse_duration(std::string_view text);

}  // namespace muster::command_line
