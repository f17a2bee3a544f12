#include "launcher/classad/operators.hpp"

#include <cmath>
#include <compare>
#include <limits>

namespace muster::classad {
namespace {

using enum Operator;

/// Integers wrap round, which only unsigned arithmetic may do.
Value wrapped(uint64_t bits) { return Value::of_integer(static_cast<int64_t>(bits)); }

Value logic(Operator which, const Value& left, const Value& right) {
  if (std::optional<Value> decided = short_circuit(which, left)) return *decided;
  if (std::optional<Value> decided = short_circuit(which, right)) return *decided;
  return left.is_undefined() || right.is_undefined() ? Value() : Value::of_boolean(which == kAnd);
}

Value identity(Operator which, const Value& left, const Value& right) {
  bool same = left.type() == right.type();
  if (same && (left.is_list() || left.is_record())) return Value::error();
  if (same && left.is_string()) same = *left.string() == *right.string();
  return Value::of_boolean((same && left.real() == right.real() && left.integer() == right.integer()) ==
                           (which == kIs));
}

Value comparison(Operator which, const Value& left, const Value& right) {
  std::partial_ordering order = std::partial_ordering::unordered;
  if (left.is_string() && right.is_string()) {
    order = compare_ignoring_case(*left.string(), *right.string()) <=> 0;
  } else if (!left.real() || !right.real()) {
    return Value::error();
  } else if (left.is_real() || right.is_real()) {
    order = *left.real() <=> *right.real();
  } else {
    order = *left.integer() <=> *right.integer();
  }
  switch (which) {
    case kEqual:
      return Value::of_boolean(std::is_eq(order));
    case kNotEqual:
      return Value::of_boolean(std::is_neq(order));
    case kLess:
      return Value::of_boolean(std::is_lt(order));
    case kLessOrEqual:
      return Value::of_boolean(std::is_lteq(order));
    case kGreater:
      return Value::of_boolean(std::is_gt(order));
    default:
      return Value::of_boolean(std::is_gteq(order));
  }
}

Value integer_division(Operator which, int64_t left, int64_t right) {
  if (right == 0) return Value::error();
  if (right == -1 && left == std::numeric_limits<int64_t>::min()) {
    return Value::of_integer(which == kDivide ? std::numeric_limits<int64_t>::max() : 0);
  }
  return Value::of_integer(which == kDivide ? left / right : left % right);
}

template <typename Number>
Number sum_or_product(Operator which, Number left, Number right) {
  if (which == kMultiply) return left * right;
  return which == kAdd ? left + right : left - right;
}

Value arithmetic(Operator which, const Value& left, const Value& right) {
  if (!left.real() || !right.real()) return Value::error();
  if (left.is_real() || right.is_real()) {
    if (which == kRemainder) return Value::error();
    const double result =
        which == kDivide ? *left.real() / *right.real() : sum_or_product(which, *left.real(), *right.real());
    // HTCondor lets minus infinity and NaN through.
    return result == HUGE_VAL ? Value::error() : Value::of_real(result);
  }
  if (which == kDivide || which == kRemainder) return integer_division(which, *left.integer(), *right.integer());
  return wrapped(sum_or_product<uint64_t>(which, *left.integer(), *right.integer()));
}

Value bitwise(Operator which, const Value& left, const Value& right) {
  if (!left.is_integer() || !right.is_integer()) return Value::error();
  const auto bits = static_cast<uint64_t>(*left.integer());
  const auto other = static_cast<uint64_t>(*right.integer());
  const uint64_t distance = other % 64;
  switch (which) {
    case kBitOr:
      return wrapped(bits | other);
    case kBitXor:
      return wrapped(bits ^ other);
    case kBitAnd:
      return wrapped(bits & other);
    case kShiftLeft:
      return wrapped(bits << distance);
    case kShiftRight:
      return Value::of_integer(*left.integer() >> distance);
    default:
      return wrapped(bits >> distance);
  }
}

}  // namespace

std::optional<Value> short_circuit(Operator which, const Value& left) {
  if ((which != kAnd && which != kOr) || left.is_undefined()) return std::nullopt;
  const std::optional<bool> truth = left.boolean();
  if (!truth) return Value::error();
  return *truth == (which == kOr) ? std::optional(Value::of_boolean(*truth)) : std::nullopt;
}

Value apply(Operator which, const Value& left, const Value& right) {
  if (which == kAnd || which == kOr) return logic(which, left, right);
  if (which == kIs || which == kIsNot) return identity(which, left, right);
  if (left.is_error() || right.is_error()) return Value::error();
  if (left.is_undefined() || right.is_undefined()) return {};
  if (which >= kAdd) return arithmetic(which, left, right);
  if (which >= kLessOrEqual || which == kEqual || which == kNotEqual) return comparison(which, left, right);
  return bitwise(which, left, right);
}

Value apply_unary(char sign, const Value& operand) {
  if (operand.is_undefined()) return {};
  if (sign == '!') return operand.boolean() ? Value::of_boolean(!operand.is_true()) : Value::error();
  if (sign == '+') return operand.is_number() ? operand : Value::error();
  if (sign == '-' && operand.is_real()) return Value::of_real(-*operand.real());
  if (!operand.is_integer()) return Value::error();
  const auto bits = static_cast<uint64_t>(*operand.integer());
  return wrapped(sign == '-' ? 0 - bits : ~bits);
}

}  // namespace muster::classad
