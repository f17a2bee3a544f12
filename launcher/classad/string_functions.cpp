#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <format>

#include "launcher/classad/functions.hpp"
#include "launcher/classad/node.hpp"
#include "rank_mapper/text.hpp"

namespace muster::classad {
namespace {

using enum IfUndefined;

Value sign_of(int order) { return Value::of_integer(std::clamp(order, -1, 1)); }

Value concatenate(const Call& call) {
  std::string text;
  for (const Value& part : call.arguments) {
    if (part.is_undefined() || part.is_error()) return part;
    text += string_form(part);
  }
  return Value::of_string(std::move(text));
}

Value join_items(const Call& call) {
  std::span<const Value> items = call.arguments;
  if (!call.has(1) && !call[0].is_list() && !call[0].is_undefined()) return Value::of_string("");
  std::string separator;
  if (call.has(1)) {
    if (!call[0].is_undefined()) separator = string_form(call[0]);
    items = items.subspan(1);
  }
  if (items.size() == 1 && items[0].is_list()) items = *items[0].list();
  std::vector<std::string> parts;
  for (const Value& item : items) {
    if (item.is_error() || !call.budget.spend_bytes(separator.size())) return Value::error();
    if (!item.is_undefined()) parts.push_back(string_form(item));
  }
  return parts.empty() && (!items.empty() || call[0].is_undefined()) ? Value()
                                                                     : Value::of_string(join(parts, separator));
}

Value substring(const Call& call) {
  const int64_t size = std::ssize(call.string(0));
  const auto from_either_end = [&](int64_t place) {
    return std::clamp<int64_t>(place < 0 ? size + place : place, 0, size);
  };
  const int64_t start = from_either_end(*call[1].integer());
  int64_t length = call.has(2) ? *call[2].integer() : size;
  if (length < 0) length = std::max<int64_t>(from_either_end(length) - start, 0);
  return Value::of_string(call.string(0).substr(start, length));
}

Value to_lower(const Call& call) { return Value::of_string(lower_case(call.string(0))); }

Value to_upper(const Call& call) {
  std::string text = call.string(0);
  for (char& letter : text) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return Value::of_string(std::move(text));
}

Value compare_exactly(const Call& call) { return sign_of(call.string(0).compare(call.string(1))); }
Value compare_loosely(const Call& call) { return sign_of(compare_ignoring_case(call.string(0), call.string(1))); }

int version_order(const Call& call, size_t left, size_t right) {
  return strverscmp(call.string(left).c_str(), call.string(right).c_str());
}

template <int kLowest, int kHighest>
Value version_order_is(const Call& call) {
  const int order = std::clamp(version_order(call, 0, 1), -1, 1);
  return Value::of_boolean(order >= kLowest && order <= kHighest);
}

Value compare_versions(const Call& call) { return sign_of(version_order(call, 0, 1)); }

Value version_in_range(const Call& call) {
  return Value::of_boolean(version_order(call, 1, 0) <= 0 && version_order(call, 0, 2) <= 0);
}

/// Runs of space count as one separator. Any other separator that comes twice in a run marks an empty item.
Value split_text(const Call& call) {
  const std::string_view text = call.string(0);
  const std::string_view separators = call.string_or(1, ", \t");
  if (!call.budget.spend_bytes(text.size() * separators.size())) return Value::error();
  std::vector<Value> items;
  char previous = '\0';
  for (size_t at = 0; at < text.size() && call.budget.spend(1);) {
    const size_t end = std::min(text.find_first_of(separators, at), text.size());
    if (end > at) {
      items.push_back(Value::of_string(std::string(text.substr(at, end - at))));
      previous = '\0';
      at = end;
      continue;
    }
    if (text[at] == previous && !trim(text.substr(at, 1)).empty()) items.push_back(Value::of_string(""));
    previous = text[at++];
  }
  return Value::of_list(std::move(items));
}

template <bool kBareNameIsFirst>
Value split_at_sign(const Call& call) {
  const std::string& text = call.string(0);
  const size_t sign = text.find('@');
  if (sign == std::string::npos) {
    const Value empty = Value::of_string("");
    return Value::of_list({kBareNameIsFirst ? call[0] : empty, kBareNameIsFirst ? empty : call[0]});
  }
  return Value::of_list({Value::of_string(text.substr(0, sign)), Value::of_string(text.substr(sign + 1))});
}

constexpr auto kStringFunctions = std::to_array<Function>({
    {"strcat", "*", kCall, concatenate},
    {"join", "v*", kCall, join_items},
    {"substr", "si|i", kUndefinedDespiteErrors, substring},
    {"toLower", "t", kUndefined, to_lower},
    {"toUpper", "t", kUndefined, to_upper},
    {"strcmp", "tt", kUndefinedDespiteErrors, compare_exactly},
    {"stricmp", "tt", kUndefinedDespiteErrors, compare_loosely},
    {"versioncmp", "tt", kUndefinedDespiteErrors, compare_versions},
    {"versionLT", "tt", kUndefinedDespiteErrors, version_order_is<-1, -1>},
    {"versionLE", "tt", kUndefinedDespiteErrors, version_order_is<-1, 0>},
    {"versionEQ", "tt", kUndefinedDespiteErrors, version_order_is<0, 0>},
    {"versionGE", "tt", kUndefinedDespiteErrors, version_order_is<0, 1>},
    {"versionGT", "tt", kUndefinedDespiteErrors, version_order_is<1, 1>},
    {"version_in_range", "ttt", kUndefinedDespiteErrors, version_in_range},
    {"split", "s|s", kError, split_text},
    {"splitUserName", "s", kError, split_at_sign<true>},
    {"splitSlotName", "s", kError, split_at_sign<false>},
});

/// A literal in which reals have HTCondor's fixed form.
std::string item_form(const Value& value) { return value.is_string() ? value.text() : string_form(value); }

}  // namespace

std::string string_form(const Value& value) {
  if (value.is_real() && std::isnormal(*value.real())) return std::format("{:.15E}", *value.real());
  if (!value.is_list()) return value.plain_text();
  std::vector<std::string> items;
  for (const Value& item : *value.list()) items.push_back(item_form(item));
  return "{ " + join(items, ",") + " }";
}

std::span<const Function> string_functions() { return kStringFunctions; }

}  // namespace muster::classad
