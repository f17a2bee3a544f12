#include "launcher/pool/client/options.hpp"

#include <cctype>

#include <fmt/core.h>

#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::pool {
namespace {

bool is_option(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

}  // namespace

Options::Options(std::span<const std::string> arguments, std::vector<Option> known, std::string usage)
    : usage_(std::move(usage)) {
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
    const Option& option = find(known, spelling.substr(0, colon));
    if (colon != std::string_view::npos) {
      if (option.takes != Option::Takes::kWords) refuse(fmt::format("there is no option {}", spelling));
      letters_ += spelling.substr(colon + 1);
    }
    std::vector<std::string>& values = given_[words(option.names)[0]];
    if (option.takes == Option::Takes::kNothing) {
      if (spelling != word) refuse(fmt::format("{} takes no value", spelling));
    } else if (spelling != word) {
      values.emplace_back(word.substr(spelling.size() + 1));
    } else if (i == arguments.size()) {
      refuse(fmt::format("{} needs a value", spelling));
    } else {
      values.push_back(arguments[i++]);
    }
    while (option.takes == Option::Takes::kWords && i < arguments.size() && !is_option(arguments[i])) {
      values.push_back(arguments[i++]);
    }
  }
}

const Option& Options::find(std::span<const Option> known, std::string_view spelling) const {
  const std::string_view name = spelling.substr(spelling.starts_with("--") ? 2 : 1);
  std::vector<std::string_view> names;
  for (const Option& option : known) {
    for (const std::string_view candidate : words(option.names)) {
      if (candidate == name) return option;
      names.push_back(candidate);
    }
  }
  const std::optional<std::string> meant = closest_word(name, names);
  refuse(fmt::format("there is no option {}{}", spelling, meant ? "; did you mean --" + *meant + "?" : ""));
}

std::vector<std::string> Options::values(std::string_view name) const {
  return has(name) ? given_.at(name) : std::vector<std::string>();
}

std::optional<std::string> Options::value(std::string_view name) const {
  return has(name) ? std::optional(given_.at(name).back()) : std::nullopt;
}

const std::vector<std::string>& Options::operands(size_t least, size_t most) const {
  if (operands_.size() < least) refuse("an argument is missing");
  if (operands_.size() > most) refuse(fmt::format("'{}' is one argument too many", operands_[most]));
  return operands_;
}

void Options::refuse(std::string_view problem) const {
  throw InputError(fmt::format("{}\nusage: {}", problem, usage_));
}

}  // namespace muster::pool
