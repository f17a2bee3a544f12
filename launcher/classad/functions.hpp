// The built-in functions.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/classad/value.hpp"

namespace muster::classad {

/// The work left to one evaluation. A step is one operation, or a few bytes of text made or read.
class Budget {
 public:
  /// False once it has run out, and from then on.
  bool spend(size_t steps) {
    left_ = steps < left_ ? left_ - steps : 0;
    return left_ > 0;
  }
  bool spend_bytes(size_t bytes) { return spend(1 + bytes / kBytesPerStep); }
  void exhaust() { left_ = 0; }
  bool exhausted() const { return left_ == 0; }

 private:
  static constexpr size_t kBytesPerStep = 8;
  size_t left_ = 500'000;
};

struct Call {
  std::vector<Value> arguments;
  Budget& budget;
  std::optional<int64_t> now;

  const Value& operator[](size_t index) const { return arguments[index]; }
  bool has(size_t index) const { return index < arguments.size(); }
  const std::string& string(size_t index) const { return *arguments[index].string(); }
  std::string_view string_or(size_t index, std::string_view fallback) const {
    return has(index) ? string(index) : fallback;
  }
  int64_t time() const;
};

/// What an undefined argument makes of a call.
enum class IfUndefined : uint8_t { kUndefined, kUndefinedDespiteErrors, kError, kCall };

struct Function {
  std::string_view name;
  /// A letter each: s string, t anything as text, i integer, n anything as a number, l list, v any value but error,
  /// a anything. Those after a | may be left out, and a final * takes any number more of anything.
  std::string_view parameters;
  IfUndefined if_undefined;
  /// Null for those that choose what to evaluate, which are the evaluator's.
  Value (*body)(const Call&);

  bool takes(size_t count) const;
  /// Checks and converts the arguments, then runs the body.
  Value call(Call call) const;
};

const Function* find_function(std::string_view name);
std::vector<std::string_view> function_names();

std::span<const Function> number_functions();
std::span<const Function> string_functions();
std::span<const Function> list_functions();
std::span<const Function> regexp_functions();

/// What string() makes of a value.
std::string string_form(const Value& value);

/// What real() makes of a value.
Value real_form(const Value& value);

/// The trimmed, non-empty items of a string list.
std::vector<std::string_view> string_list(std::string_view text, std::string_view separators);
inline constexpr std::string_view kListSeparators = ", ";

}  // namespace muster::classad
