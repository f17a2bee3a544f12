#include "launcher/command_line/duration.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <format>

#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::command_line {
namespace {

constexpr double kMinute = 60;
constexpr double kHour = 60 * kMinute;
constexpr double kDay = 24 * kHour;
constexpr int kMostDays = 3650;

std::optional<double> seconds_in(std::string_view unit) {
  static constexpr std::array<std::pair<std::string_view, double>, 5> kUnits = {
      {{"ms msec millisecond milliseconds", 1e-3},
       {"s sec secs second seconds", 1},
       {"m min mins minute minutes", kMinute},
       {"h hr hrs hour hours", kHour},
       {"d day days", kDay}}};
  for (const auto& [names, seconds] : kUnits) {
    if (std::ranges::contains(words(names), unit)) return seconds;
  }
  return std::nullopt;
}

std::optional<double> read_clock(std::string_view text) {
  const std::vector<std::string_view> fields = split(text, ':');
  // Two fields are minutes and seconds to some batch systems, and hours and minutes to others.
  if (fields.size() != 3) return std::nullopt;
  double seconds = 0;
  for (const std::string_view field : fields) {
    const auto value = parse_integer(field);
    if (!value || field.starts_with('-')) return std::nullopt;
    seconds = seconds * kMinute + static_cast<double>(*value);
  }
  return seconds;
}

std::optional<double> read_units(std::string_view text) {
  std::optional<double> seconds;
  do {
    double amount = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount, std::chars_format::fixed);
    if (error != std::errc() || !std::isfinite(amount) || text.starts_with('-')) return std::nullopt;
    text.remove_prefix(end - text.data());
    if (text.empty() && !seconds) return amount;
    const size_t length = std::min(text.find_first_of("0123456789."), text.size());
    const auto unit = seconds_in(trim(text.substr(0, length)));
    if (!unit) return std::nullopt;
    seconds = seconds.value_or(0) + amount * *unit;
    text.remove_prefix(length);
  } while (!text.empty());
  return seconds;
}

}  // namespace

std::chrono::milliseconds parse_duration(std::string_view text) {
  const std::string lowered = lower_case(trim(text));
  const auto seconds = !lowered.contains(':') ? read_units(lowered) : read_clock(lowered);
  if (!seconds) {
    throw InputError(
        std::format("'{}' is not a length of time: write seconds, or as in 90s, 10m, 1h30m or 1:30:00", text));
  }
  if (*seconds > kMostDays * kDay) throw InputError(std::format("'{}' is longer than {} days", text, kMostDays));
  return std::chrono::milliseconds(*seconds > 0 ? std::max<int64_t>(1, std::llround(*seconds * 1000)) : 0);
}

}  // namespace muster::command_line
