#include "launcher/submit/spelling.hpp"

#include <algorithm>
#include <format>

#include "launcher/classad/node.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

constexpr size_t kMaxChecked = 200;

bool is_idle(const Script& script, const Definition& definition) {
  return !definition.used && !definition.is_attribute() && !script.mentioned.contains(definition.name) &&
         find_command(definition.name) == nullptr;
}

std::string without_digits(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, classad::is_digit);
  return letters;
}

/// Short words, words that start differently and numbered ones (arg1, arg2) are alike without being slips.
std::optional<std::string> misspelling_of(std::string_view name, std::vector<std::string_view> candidates) {
  constexpr size_t kShortest = 4;
  constexpr size_t kLong = 8;
  constexpr size_t kLongest = 64;
  if (name.size() > kLongest) return std::nullopt;
  std::erase_if(candidates, [&](std::string_view candidate) {
    return std::max(name.size(), candidate.size()) < kShortest || without_digits(name) == without_digits(candidate) ||
           (name.size() < kLong && !equal_ignoring_case(name.substr(0, 1), candidate.substr(0, 1)));
  });
  return closest_word(name, candidates);
}

}  // namespace

void check_command_names(const Script& script, Notes& notes) {
  std::set<const Command*> given;
  for (const Definition& definition : script.definitions) given.insert(find_command(definition.name));
  size_t checked = 0;
  for (size_t i = 0; i < script.definitions.size() && checked < kMaxChecked; ++i) {
    const Definition& definition = script.definitions[i];
    const std::string& name = definition.name;
    if (i >= script.queues.back().definitions && (definition.is_attribute() || find_command(name) != nullptr)) {
      notes.add(definition.line.message(name + " has no effect after the last queue statement"));
    }
    if (!is_idle(script, definition)) continue;
    ++checked;
    const std::optional<std::string> meant = misspelling_of(name, command_names());
    if (meant && !given.contains(find_command(*meant))) {
      definition.line.fail(std::format("{} is not a submit command; did you mean {}?", name, *meant));
    }
    if (lower_case(name).starts_with("request_") && definition.value != "0") {
      definition.line.fail(
          name + ": Muster reserves only CPUs, GPUs, memory and disk; remove the line, or submit with --to htcondor");
    }
    notes.add(definition.line.message(name + " is not a submit command, and no macro uses it"));
  }
}

void check_macro_names(const Script& script, const Macros& macros, Notes& notes) {
  if (macros.unset().empty()) return;
  std::vector<std::string_view> candidates = macros.built_in_names();
  for (const Definition& definition : script.definitions) {
    if (candidates.size() < kMaxChecked && !definition.is_attribute() && find_command(definition.name) == nullptr) {
      candidates.push_back(definition.name);
    }
  }
  for (const Queue& queue : script.queues) {
    if (candidates.size() < 2 * kMaxChecked)
      candidates.insert(candidates.end(), queue.variables.begin(), queue.variables.end());
  }
  for (const auto& [name, use] : macros.unset()) {
    if (const std::optional<std::string> meant = misspelling_of(name, candidates)) {
      use.line.fail(
          std::format("$({0}) is not defined; did you mean $({1})? If it may be empty, write $({0}:)", name, *meant),
          use.offset);
    }
    notes.add(use.line.message(std::format("$({0}) is not defined, so it is empty; pass {0}=VALUE to set it", name)));
  }
}

}  // namespace muster::submit
