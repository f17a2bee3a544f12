// Functions of numbers and of times.
#include <array>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <format>
#include <random>

#include "launcher/classad/functions.hpp"
#include "launcher/classad/operators.hpp"
#include "rank_mapper/text.hpp"

namespace muster::classad {
namespace {

using enum IfUndefined;

Value whole(double number) { return Value::of_integer(*Value::of_real(number).integer()); }

Value to_integer(const Call& call) { return Value::of_integer(*call[0].integer()); }
Value to_real(const Call& call) { return real_form(call[0]); }
Value floor_of(const Call& call) { return call[0].is_integer() ? call[0] : whole(std::floor(*call[0].real())); }
Value ceiling_of(const Call& call) { return call[0].is_integer() ? call[0] : whole(std::ceil(*call[0].real())); }
Value rounded(const Call& call) { return call[0].is_integer() ? call[0] : whole(std::rint(*call[0].real())); }

Value to_boolean(const Call& call) {
  if (!call[0].is_string()) return call[0].boolean() ? Value::of_boolean(call[0].is_true()) : Value::error();
  const std::string word = lower_case(call.string(0));
  return word == "true" || word == "false" ? Value::of_boolean(word == "true") : Value();
}

Value power(const Call& call) {
  const double result = std::pow(*call[0].real(), *call[1].real());
  if (!call[0].is_integer() || !call[1].is_integer() || *call[1].integer() < 0) return Value::of_real(result);
  return whole(std::round(result));
}

Value round_up_to_multiple(const Value& number, const Value& step) {
  const Value size = real_form(step);
  if (!size.is_real()) return Value::error();
  if (std::fabs(*size.real()) <= 1e-8) return number;
  if (!step.is_integer() || !number.is_integer()) {
    return Value::of_real(std::ceil(*real_form(number).real() / *size.real()) * *size.real());
  }
  const Value raised = apply(Operator::kAdd, number, apply(Operator::kSubtract, step, Value::of_integer(1)));
  return apply(Operator::kMultiply, apply(Operator::kDivide, raised, step), step);
}

Value quantize(const Call& call) {
  const Value number = real_form(call[0]);
  if (!number.is_real()) return number;
  const std::vector<Value>* steps = call[1].list();
  if (steps == nullptr) return round_up_to_multiple(call[0], call[1]);
  for (const Value& step : *steps) {
    const Value size = real_form(step);
    if (!size.is_real()) return Value::error();
    if (*size.real() >= *number.real()) return step;
  }
  return steps->empty() ? call[0] : round_up_to_multiple(call[0], steps->back());
}

Value random_below(const Call& call) {
  thread_local std::minstd_rand generator(std::random_device{}());
  const Value bound = call.has(0) ? call[0] : Value::of_real(1);
  if (!bound.is_number() || !(*bound.real() > 0)) return Value::error();
  const double drawn = std::generate_canonical<double, 53>(generator) * *bound.real();
  return bound.is_integer() ? whole(drawn) : Value::of_real(drawn);
}

Value interval(const Call& call) {
  const int64_t total = *call[0].integer();
  const uint64_t seconds = total < 0 ? 0 - static_cast<uint64_t>(total) : total;
  std::string text =
      std::format("{}+{:02}:{:02}:{:02}", seconds / 86400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
  text.erase(0, std::min(text.find_first_not_of("0+:"), text.size() - 1));
  return Value::of_string(total < 0 ? "-" + text : text);
}

Value format_time(const Call& call) {
  if (call.has(0) && !call[0].is_number()) return Value::error();
  const time_t moment = call.has(0) ? *call[0].integer() : call.time();
  tm parts{};
  if (localtime_r(&moment, &parts) == nullptr) return Value::error();
  std::array<char, 1024> text{};
  const size_t length = strftime(text.data(), text.size(), std::string(call.string_or(1, "%c")).c_str(), &parts);
  return Value::of_string(std::string(text.data(), length));
}

constexpr auto kNumberFunctions = std::to_array<Function>({
    {"int", "n", kUndefined, to_integer},
    {"real", "n", kUndefined, to_real},
    {"bool", "v", kUndefined, to_boolean},
    {"floor", "n", kError, floor_of},
    {"ceiling", "n", kError, ceiling_of},
    {"ceil", "n", kError, ceiling_of},
    {"round", "n", kError, rounded},
    {"pow", "nn", kError, power},
    {"quantize", "vv", kError, quantize},
    {"random", "|v", kError, random_below},
    {"interval", "n", kError, interval},
    {"formatTime", "|vs", kError, format_time},
});

}  // namespace

Value real_form(const Value& value) {
  if (!value.is_string()) return value.real() ? Value::of_real(*value.real()) : Value::error();
  char* end = nullptr;
  const double number = std::strtod(value.string()->c_str(), &end);
  return end == value.string()->c_str() ? Value::error() : Value::of_real(number);
}

std::span<const Function> number_functions() { return kNumberFunctions; }

}  // namespace muster::classad
