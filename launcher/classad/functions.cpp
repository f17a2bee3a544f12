#include "launcher/classad/functions.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "launcher/classad/node.hpp"
#include "rank_mapper/text.hpp"

namespace muster::classad {
namespace {

using enum IfUndefined;
using Type = Value::Type;

template <Type kType>
Value has_type(const Call& call) {
  return Value::of_boolean(call[0].type() == kType);
}

Value time_now(const Call& call) { return Value::of_integer(call.time()); }
Value first_argument(const Call& call) { return call[0]; }

constexpr auto kGeneralFunctions = std::to_array<Function>({
    {"ifThenElse", "aaa", kCall, nullptr},
    {"eval", "a", kCall, nullptr},
    {"unparse", "a", kCall, nullptr},
    {"countMatches", "aa", kCall, nullptr},
    {"evalInEachContext", "aa", kCall, nullptr},
    {"debug", "a", kCall, first_argument},
    {"string", "t", kUndefined, first_argument},
    {"time", "", kCall, time_now},
    {"isUndefined", "a", kCall, has_type<Type::kUndefined>},
    {"isError", "a", kCall, has_type<Type::kError>},
    {"isBoolean", "a", kCall, has_type<Type::kBoolean>},
    {"isInteger", "a", kCall, has_type<Type::kInteger>},
    {"isReal", "a", kCall, has_type<Type::kReal>},
    {"isString", "a", kCall, has_type<Type::kString>},
    {"isList", "a", kCall, has_type<Type::kList>},
    {"isClassAd", "a", kCall, has_type<Type::kRecord>},
});

/// Sorted by name.
const std::vector<const Function*>& all_functions() {
  static const std::vector<const Function*> kAll = [] {
    std::vector<const Function*> all;
    for (const auto group : {std::span<const Function>(kGeneralFunctions), number_functions(), string_functions(),
                             list_functions(), regexp_functions()}) {
      for (const Function& function : group) all.push_back(&function);
    }
    std::sort(all.begin(), all.end(), [](const Function* one, const Function* other) {
      return compare_ignoring_case(one->name, other->name) < 0;
    });
    return all;
  }();
  return kAll;
}

char parameter_at(std::string_view parameters, size_t index) {
  if (index >= parameters.find('|')) ++index;
  return index < parameters.size() && parameters[index] != '*' ? parameters[index] : 'a';
}

/// False if the argument does not suit the parameter.
bool convert(char parameter, Value& argument) {
  if (parameter == 't' && !argument.is_string()) argument = Value::of_string(string_form(argument));
  if (parameter == 'n' && !argument.is_number()) argument = real_form(argument);
  return (parameter != 's' || argument.is_string()) && (parameter != 'i' || argument.is_integer()) &&
         (parameter != 'l' || argument.is_list()) && (parameter != 'n' || argument.is_number());
}

}  // namespace

int64_t Call::time() const { return now ? *now : std::time(nullptr); }

bool Function::takes(size_t count) const {
  const size_t required = std::min(parameters.find_first_of("|*"), parameters.size());
  return count >= required && (parameters.ends_with('*') || count == required || count < parameters.size());
}

Value Function::call(Call call) const {
  const bool any_undefined = std::ranges::any_of(call.arguments, &Value::is_undefined);
  if (any_undefined && if_undefined == kUndefinedDespiteErrors) return {};
  for (size_t i = 0; call.has(i); ++i) {
    if (call[i].is_error() && parameter_at(parameters, i) != 'a') return Value::error();
  }
  if (any_undefined && if_undefined != kCall) return if_undefined == kError ? Value::error() : Value();
  for (size_t i = 0; call.has(i); ++i) {
    if (!call[i].is_undefined() && !convert(parameter_at(parameters, i), call.arguments[i])) return Value::error();
  }
  return body(call);
}

const Function* find_function(std::string_view name) {
  const std::vector<const Function*>& all = all_functions();
  const auto found = std::partition_point(all.begin(), all.end(), [&](const Function* function) {
    return compare_ignoring_case(function->name, name) < 0;
  });
  return found != all.end() && equal_ignoring_case((*found)->name, name) ? *found : nullptr;
}

std::vector<std::string_view> function_names() {
  std::vector<std::string_view> names;
  for (const Function* function : all_functions()) names.push_back(function->name);
  return names;
}

}  // namespace muster::classad
