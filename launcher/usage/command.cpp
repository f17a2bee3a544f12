#include "launcher/usage/command.hpp"

#include <algorithm>
#include <format>

#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::usage {

std::string_view without_dashes(std::string_view word) {
  return word.substr(word.starts_with("--") ? 2 : word.starts_with('-') ? 1 : 0);
}

bool Option::is_called(std::string_view name) const {
  for (size_t start = 0, end = 0; end < names.size(); start = end + 1) {
    end = std::min(names.find(' ', start), names.size());
    if (without_dashes(names.substr(start, end - start)) == name) return true;
  }
  return false;
}

std::vector<std::string_view> Option::shown_names() const {
  std::vector<std::string_view> shown = words(names);
  std::erase_if(shown, [](std::string_view name) { return !name.starts_with('-'); });
  return shown;
}

const Option* Command::option(std::string_view option_name) const {
  const auto found = std::ranges::find_if(options, [&](const Option& each) { return each.is_called(option_name); });
  return found == options.end() ? nullptr : &*found;
}

std::optional<std::string_view> Command::closest_option(std::string_view option_name) const {
  if (option_name.size() < 2) return std::nullopt;
  std::vector<std::string_view> shown;
  std::vector<std::string_view> bare;
  for (const Option& each : options) {
    for (const std::string_view spelling : each.shown_names()) {
      if (without_dashes(spelling).size() == 1) continue;
      if (option_name.size() > 2 && without_dashes(spelling).starts_with(option_name)) return spelling;
      shown.push_back(spelling);
      bare.push_back(without_dashes(spelling));
    }
  }
  const std::optional<std::string> meant = closest_word(option_name, bare);
  return meant ? std::optional(shown[std::ranges::find(bare, *meant) - bare.begin()]) : std::nullopt;
}

std::string Command::synopsis() const {
  std::string text = "muster";
  for (const std::string_view part : {name, std::string_view(options.empty() ? "" : "[OPTION...]"), operands}) {
    if (!part.empty()) text.append(" ").append(part);
  }
  return text;
}

void refuse_usage(const Command& command, std::string_view problem) {
  throw InputError(
      std::format("{}\n  usage: {}\n  `muster help {}` has examples", problem, command.synopsis(), command.name));
}

}  // namespace muster::usage
