// The functions that match patterns, with PCRE2 as in HTCondor.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "launcher/classad/functions.hpp"
#include "launcher/classad/node.hpp"
#include "rank_mapper/text.hpp"

namespace muster::classad {
namespace {

using enum IfUndefined;

/// Every step of a match is charged to the evaluation's budget, so no pattern can run away.
class Pattern {
 public:
  Pattern(std::string_view source, std::string_view options, Budget& budget) : budget_(budget) {
    constexpr size_t kCompileSteps = 50;
    constexpr uint32_t kHeapLimitKib = 8192;
    if (!budget.spend(kCompileSteps + source.size())) return;
    int error = 0;
    PCRE2_SIZE error_offset = 0;
    code_.reset(pcre2_compile(bytes(source), source.size(), flags(options), &error, &error_offset, nullptr));
    if (!code_) return;
    size_t compiled_size = 0;
    pcre2_pattern_info(code_.get(), PCRE2_INFO_SIZE, &compiled_size);
    budget.spend_bytes(compiled_size);
    match_.reset(pcre2_match_data_create_from_pattern(code_.get(), nullptr));
    context_.reset(pcre2_match_context_create(nullptr));
    pcre2_set_callout(context_.get(), charge, this);
    pcre2_set_heap_limit(context_.get(), kHeapLimitKib);
  }

  bool valid() const { return code_ != nullptr; }

  bool find(std::string_view subject, size_t start = 0) {
    position_ = start;
    groups_ = pcre2_match(code_.get(), bytes(subject), subject.size(), start, 0, match_.get(), context_.get());
    if (groups_ < PCRE2_ERROR_NOMATCH) budget_.exhaust();
    return groups_ > 0;
  }

  /// Where a group of the last match starts and ends.
  std::optional<std::pair<size_t, size_t>> group(int number) const {
    if (number >= groups_) return std::nullopt;
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match_.get()) + ptrdiff_t{2} * number;
    return bounds[0] == PCRE2_UNSET ? std::pair<size_t, size_t>() : std::pair(bounds[0], bounds[1]);
  }

 private:
  static PCRE2_SPTR bytes(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

  static uint32_t flags(std::string_view options) {
    const std::string letters = lower_case(options);
    const auto flag = [&](char letter, uint32_t bit) { return letters.contains(letter) ? bit : 0; };
    return PCRE2_AUTO_CALLOUT | flag('i', PCRE2_CASELESS) | flag('m', PCRE2_MULTILINE) | flag('s', PCRE2_DOTALL) |
           flag('x', PCRE2_EXTENDED);
  }

  static int charge(pcre2_callout_block* step, void* data) {
    auto& self = *static_cast<Pattern*>(data);
    const size_t previous = std::exchange(self.position_, step->current_position);
    const size_t scanned = self.position_ - std::min(previous, self.position_);
    return self.budget_.spend_bytes(scanned) ? 0 : PCRE2_ERROR_CALLOUT;
  }

  Budget& budget_;
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match_{nullptr, pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context_{nullptr, pcre2_match_context_free};
  size_t position_ = 0;
  int groups_ = 0;
};

Value matches(const Call& call) {
  Pattern pattern(call.string(0), call.string_or(2, ""), call.budget);
  return pattern.valid() ? Value::of_boolean(pattern.find(call.string(1))) : Value::error();
}

Value list_matches(const Call& call) {
  Pattern pattern(call.string(0), call.string_or(2, ""), call.budget);
  Value outcome = Value::of_boolean(false);
  for (const Value& item : *call[1].list()) {
    if (item.is_undefined()) {
      outcome = item;
    } else if (!item.is_string() || !pattern.valid()) {
      return Value::error();
    } else if (pattern.find(*item.string())) {
      return Value::of_boolean(true);
    }
  }
  return outcome;
}

Value string_list_matches(const Call& call) {
  const std::string_view separators = call.string_or(2, kListSeparators);
  if (!call.budget.spend_bytes(call.string(1).size() * separators.size())) return Value::error();
  const std::vector<std::string_view> items = string_list(call.string(1), separators);
  if (items.empty()) return {};
  Pattern pattern(call.string(0), call.string_or(3, ""), call.budget);
  if (!pattern.valid()) return Value::error();
  return Value::of_boolean(std::ranges::any_of(items, [&](std::string_view item) { return pattern.find(item); }));
}

/// Appends the call's replacement, with \0 to \9 filled in. False if it names a group that the match lacks.
bool append_replacement(std::string& text, const Call& call, const Pattern& pattern) {
  const std::string& replacement = call.string(2);
  if (!call.budget.spend_bytes(replacement.size())) return false;
  for (size_t i = 0; i < replacement.size(); ++i) {
    if (replacement[i] != '\\' || !is_digit(replacement[i + 1])) {
      text += replacement[i];
      continue;
    }
    const auto group = pattern.group(replacement[++i] - '0');
    if (!group || !call.budget.spend_bytes(group->second - group->first)) return false;
    text.append(call.string(1), group->first, group->second - group->first);
  }
  return true;
}

template <bool kKeepsRest, bool kRepeats>
Value substitute(const Call& call) {
  const std::string options = lower_case(call.string_or(3, ""));
  const bool keeps_rest = kKeepsRest || options.contains('f');
  const bool repeats = kRepeats || (!kKeepsRest && options.contains('g'));
  Pattern pattern(call.string(0), options, call.budget);
  if (!pattern.valid()) return Value::error();
  const std::string& subject = call.string(1);
  std::string text;
  size_t copied = 0;
  for (size_t from = 0; from <= subject.size() && pattern.find(subject, from);) {
    const auto [start, end] = *pattern.group(0);
    if (keeps_rest) text.append(subject, copied, start - copied);
    if (!append_replacement(text, call, pattern)) return Value::error();
    copied = end;
    from = end > start ? end : end + 1;
    if (!repeats) break;
  }
  return Value::of_string(keeps_rest ? text + subject.substr(copied) : text);
}

constexpr auto kRegexpFunctions = std::to_array<Function>({
    {"regexp", "ss|s", kUndefined, matches},
    {"regexpMember", "sl|s", kUndefined, list_matches},
    {"stringList_regexpMember", "ss|ss", kError, string_list_matches},
    {"regexps", "sss|s", kUndefined, substitute<false, false>},
    {"replace", "sss|s", kUndefined, substitute<true, false>},
    {"replaceAll", "sss|s", kUndefined, substitute<true, true>},
});

}  // namespace

std::span<const Function> regexp_functions() { return kRegexpFunctions; }

}  // namespace muster::classad
