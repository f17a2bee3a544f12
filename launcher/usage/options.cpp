#include "launcher/usage/options.hpp"

#include <cctype>
#include <format>

#include "rank_mapper/text.hpp"

namespace muster::usage {
namespace {

bool is_option(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

}  // namespace

Options::Options(const Command& command, std::span<const std::string> arguments) : command_(command) {
  for (size_t i = 0; i < arguments.size();) {
    const std::string_view word = arguments[i++];
    if (word == "--") {
      operands_.insert(operands_.end(), arguments.begin() + static_cast<ptrdiff_t>(i), arguments.end());
      break;
    }
    if (!is_option(word)) {
      operands_.emplace_back(word);
      continue;
    }
    const std::string_view spelling = word.substr(0, word.find('='));
    const size_t colon = spelling.find(':');
    const Option& option = find(spelling.substr(0, colon));
    const bool takes_words = option.value.ends_with("...");
    if (colon != std::string_view::npos) {
      if (!takes_words) refuse(std::format("there is no option {}", spelling));
      letters_ += spelling.substr(colon + 1);
    }
    std::vector<std::string>& values = given_[without_dashes(words(option.names)[0])];
    if (option.value.empty()) {
      if (spelling != word) refuse(std::format("{} takes no value", spelling));
    } else if (spelling != word) {
      values.emplace_back(word.substr(spelling.size() + 1));
    } else if (i == arguments.size()) {
      refuse(std::format("{} needs a value: {}", spelling, option.value));
    } else {
      values.push_back(arguments[i++]);
    }
    while (takes_words && i < arguments.size() && !is_option(arguments[i])) {
      values.push_back(arguments[i++]);
    }
  }
}

const Option& Options::find(std::string_view spelling) const {
  if (const Option* option = command_.option(without_dashes(spelling))) return *option;
  const std::optional<std::string_view> meant = command_.closest_option(without_dashes(spelling));
  refuse(std::format("there is no option {}{}", spelling, meant ? std::format("; did you mean {}?", *meant) : ""));
}

std::vector<std::string> Options::values(std::string_view name) const {
  return has(name) ? given_.at(name) : std::vector<std::string>();
}

std::optional<std::string> Options::value(std::string_view name) const {
  return has(name) ? std::optional(given_.at(name).back()) : std::nullopt;
}

const std::vector<std::string>& Options::operands(size_t least, size_t most) const {
  if (operands_.size() < least) {
    refuse(std::format("{} is missing", words(words(command_.operands).at(operands_.size()), "[].")[0]));
  }
  if (operands_.size() > most) refuse(std::format("'{}' is one argument too many", operands_[most]));
  return operands_;
}

}  // namespace muster::usage
