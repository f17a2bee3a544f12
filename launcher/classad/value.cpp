#include "launcher/classad/value.hpp"

#include <cmath>
#include <format>
#include <limits>

#include "launcher/classad/node.hpp"

namespace muster::classad {
namespace {

std::string real_text(double value) {
  if (std::isnan(value)) return "real(\"NaN\")";
  if (std::isinf(value)) return value < 0 ? "real(\"-INF\")" : "real(\"INF\")";
  std::string text = std::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace

template <typename Content>
Value Value::holding(Content content) {
  Value value;
  value.content_.emplace<Content>(std::move(content));
  return value;
}

Value Value::error() { return holding(Error{}); }
Value Value::of_boolean(bool value) { return holding(value); }
Value Value::of_integer(int64_t value) { return holding(value); }
Value Value::of_real(double value) { return holding(value); }
Value Value::of_string(std::string value) { return holding(std::move(value)); }
Value Value::of_list(std::vector<Value> items) {
  return holding(std::make_shared<const std::vector<Value>>(std::move(items)));
}
Value Value::of_record(Ad record) { return holding(std::make_shared<const Ad>(std::move(record))); }

std::optional<bool> Value::boolean() const {
  const std::optional<double> number = real();
  return number ? std::optional(*number != 0) : std::nullopt;
}

std::optional<int64_t> Value::integer() const {
  if (is_integer()) return std::get<int64_t>(content_);
  const std::optional<double> number = real();
  if (!number) return std::nullopt;
  // Out of range, HTCondor gives what the processor does.
  return std::fabs(*number) < 0x1p63 ? static_cast<int64_t>(*number) : std::numeric_limits<int64_t>::min();
}

std::optional<double> Value::real() const {
  if (is_boolean()) return std::get<bool>(content_) ? 1 : 0;
  if (is_integer()) return static_cast<double>(std::get<int64_t>(content_));
  if (is_real()) return std::get<double>(content_);
  return std::nullopt;
}

const std::string* Value::string() const { return std::get_if<std::string>(&content_); }
const std::vector<Value>* Value::list() const { return is_list() ? std::get<List>(content_).get() : nullptr; }
const Ad* Value::record() const { return is_record() ? std::get<Record>(content_).get() : nullptr; }

std::string Value::text() const {
  switch (type()) {
    case Type::kUndefined:
      return "undefined";
    case Type::kError:
      return "error";
    case Type::kBoolean:
      return is_true() ? "true" : "false";
    case Type::kInteger:
      return std::to_string(std::get<int64_t>(content_));
    case Type::kReal:
      return real_text(std::get<double>(content_));
    case Type::kString:
      return quote(*string());
    case Type::kRecord:
      return record_text(*record());
    case Type::kList:
      break;
  }
  std::string items;
  for (const Value& item : *list()) items += (items.empty() ? "" : ",") + item.text();
  return "{ " + items + " }";
}

std::string Value::plain_text() const { return is_string() ? *string() : text(); }

std::string quote(std::string_view bytes, char mark) {
  std::string quoted(1, mark);
  quoted.reserve(bytes.size() + 2);
  for (const char byte : bytes) {
    if (byte == mark || byte == '\\') {
      quoted += '\\';
      quoted += byte;
    } else if (byte == '\n') {
      quoted += "\\n";
    } else if (byte == '\t') {
      quoted += "\\t";
    } else if (is_control(byte)) {
      quoted += std::format("\\{:03o}", static_cast<int>(byte));
    } else {
      quoted += byte;
    }
  }
  quoted += mark;
  return quoted;
}

}  // namespace muster::classad
