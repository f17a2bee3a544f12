// Functions of lists, and of strings that hold lists.
#include <algorithm>
#include <array>
#include <set>

#include "launcher/classad/functions.hpp"
#include "launcher/classad/operators.hpp"
#include "rank_mapper/text.hpp"

namespace muster::classad {
namespace {

using enum IfUndefined;
using enum Operator;

Value size_of(const Call& call) {
  if (call[0].is_string()) return Value::of_integer(std::ssize(call.string(0)));
  if (call[0].is_list()) return Value::of_integer(std::ssize(*call[0].list()));
  if (!call[0].is_record()) return Value::error();
  int64_t count = 0;
  call[0].record()->for_each([&](std::string_view, const Expression&) { ++count; });
  return Value::of_integer(count);
}

template <Operator kTest>
Value member(const Call& call) {
  if (call[1].is_undefined()) return {};
  if (call[0].is_list() || call[0].is_record()) return Value::error();
  return Value::of_boolean(
      std::ranges::any_of(*call[1].list(), [&](const Value& item) { return apply(kTest, call[0], item).is_true(); }));
}

std::optional<Operator> comparison_named(std::string_view name) {
  if (equal_ignoring_case(name, "is")) return kIs;
  if (equal_ignoring_case(name, "isnt")) return kIsNot;
  for (const Operator which : {kIs, kIsNot, kEqual, kNotEqual, kLess, kLessOrEqual, kGreater, kGreaterOrEqual}) {
    if (syntax_of(which).text == name) return which;
  }
  return std::nullopt;
}

template <bool kAll>
Value compare_items(const Call& call) {
  if (call[0].is_undefined()) return {};
  const std::optional<Operator> test = comparison_named(call.string(0));
  if (!test) return Value::error();
  if (call[1].is_undefined()) return {};
  for (const Value& item : *call[1].list()) {
    const Value outcome = apply(*test, item, call[2]);
    if (outcome.is_error()) return outcome;
    if (outcome.is_undefined()) return Value::of_boolean(false);
    if (outcome.is_true() != kAll) return Value::of_boolean(!kAll);
  }
  return Value::of_boolean(kAll);
}

enum class Summary { kSum, kAverage, kLeast, kGreatest };

/// Skips undefined items. Of no items, the result is undefined.
Value summarise(Summary summary, const std::vector<Value>& items) {
  Value result;
  int64_t count = 0;
  bool any_real = false;
  for (const Value& item : items) {
    if (item.is_undefined()) continue;
    if (!item.real()) return Value::error();
    any_real = any_real || item.is_real();
    if (count++ > 0 && summary <= Summary::kAverage) {
      result = apply(kAdd, result, item);
    } else if (count == 1 || apply(summary == Summary::kLeast ? kLess : kGreater, item, result).is_true()) {
      result = item;
    }
  }
  if (summary == Summary::kAverage) return apply(kDivide, result, Value::of_real(static_cast<double>(count)));
  return any_real ? real_form(result) : result;
}

template <Summary kSummary>
Value summarise_list(const Call& call) {
  const Value result = summarise(kSummary, *call[0].list());
  return result.is_undefined() && kSummary <= Summary::kAverage ? Value::of_integer(0) : result;
}

/// An undefined list is empty.
std::vector<std::string_view> items_of(const Call& call, size_t index, size_t separators_index) {
  const bool has_separators = call.has(separators_index) && call[separators_index].is_string();
  const std::string_view separators = has_separators ? call.string(separators_index) : kListSeparators;
  if (call[index].is_undefined() || !call.budget.spend_bytes(call.string(index).size() * separators.size())) return {};
  return string_list(call.string(index), separators);
}

template <Summary kSummary>
Value summarise_string_list(const Call& call) {
  std::vector<Value> numbers;
  bool all_whole = true;
  for (const std::string_view item : items_of(call, 0, 1)) {
    all_whole = all_whole && item.find_first_not_of("+-0123456789") == std::string_view::npos;
    numbers.push_back(real_form(Value::of_string(std::string(item))));
  }
  if (numbers.empty()) return kSummary <= Summary::kAverage ? Value::of_real(0) : Value();
  const Value result = summarise(kSummary, numbers);
  return all_whole && result.is_real() ? Value::of_integer(*result.integer()) : result;
}

Value string_list_size(const Call& call) { return Value::of_integer(std::ssize(items_of(call, 0, 1))); }

template <bool kIgnoreCase>
Value string_list_member(const Call& call) {
  if (call[0].is_undefined()) return call[1].is_undefined() ? Value() : Value::of_boolean(false);
  return Value::of_boolean(std::ranges::any_of(items_of(call, 1, 2), [&](std::string_view item) {
    return kIgnoreCase ? equal_ignoring_case(item, call.string(0)) : item == call.string(0);
  }));
}

/// How many of the first list's items the second has, and how many it lacks.
std::pair<size_t, size_t> overlap(const Call& call, bool ignore_case) {
  const auto key = [&](std::string_view item) { return ignore_case ? lower_case(item) : std::string(item); };
  std::set<std::string> second;
  for (const std::string_view item : items_of(call, 1, 2)) second.insert(key(item));
  const std::vector<std::string_view> first = items_of(call, 0, 2);
  const size_t shared = std::ranges::count_if(first, [&](std::string_view item) { return second.contains(key(item)); });
  return {shared, first.size() - shared};
}

template <bool kIgnoreCase>
Value string_list_subset(const Call& call) {
  if (call[0].is_undefined() && call[1].is_undefined()) return {};
  return Value::of_boolean(overlap(call, kIgnoreCase).second == 0);
}

Value string_lists_intersect(const Call& call) { return Value::of_boolean(overlap(call, false).first > 0); }

constexpr auto kListFunctions = std::to_array<Function>({
    {"size", "v", kUndefined, size_of},
    {"member", "vl", kUndefinedDespiteErrors, member<kEqual>},
    {"identicalMember", "al", kCall, member<kIs>},
    {"anyCompare", "sla", kCall, compare_items<false>},
    {"allCompare", "sla", kCall, compare_items<true>},
    {"sum", "l", kUndefined, summarise_list<Summary::kSum>},
    {"avg", "l", kUndefined, summarise_list<Summary::kAverage>},
    {"min", "l", kUndefined, summarise_list<Summary::kLeast>},
    {"max", "l", kUndefined, summarise_list<Summary::kGreatest>},
    {"stringListSize", "s|s", kError, string_list_size},
    {"stringListSum", "s|s", kError, summarise_string_list<Summary::kSum>},
    {"stringListAvg", "s|s", kError, summarise_string_list<Summary::kAverage>},
    {"stringListMin", "s|s", kError, summarise_string_list<Summary::kLeast>},
    {"stringListMax", "s|s", kError, summarise_string_list<Summary::kGreatest>},
    {"stringListMember", "ss|s", kCall, string_list_member<false>},
    {"stringListIMember", "ss|s", kCall, string_list_member<true>},
    {"stringListSubsetMatch", "ss|s", kCall, string_list_subset<false>},
    {"stringListISubsetMatch", "ss|s", kCall, string_list_subset<true>},
    {"stringListsIntersect", "ss|s", kUndefined, string_lists_intersect},
});

}  // namespace

std::vector<std::string_view> string_list(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> items;
  for (const std::string_view item : words(text, separators)) {
    if (!trim(item).empty()) items.push_back(trim(item));
  }
  return items;
}

std::span<const Function> list_functions() { return kListFunctions; }

}  // namespace muster::classad
