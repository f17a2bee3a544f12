// What an expression evaluates to.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace muster::classad {

class Ad;

class Value {
 public:
  enum class Type : uint8_t { kUndefined, kError, kBoolean, kInteger, kReal, kString, kList, kRecord };

  /// Undefined.
  Value() = default;
  static Value error();
  static Value of_boolean(bool value);
  static Value of_integer(int64_t value);
  static Value of_real(double value);
  static Value of_string(std::string value);
  static Value of_list(std::vector<Value> items);
  static Value of_record(Ad record);

  Type type() const { return static_cast<Type>(content_.index()); }
  bool is_undefined() const { return type() == Type::kUndefined; }
  bool is_error() const { return type() == Type::kError; }
  bool is_boolean() const { return type() == Type::kBoolean; }
  bool is_integer() const { return type() == Type::kInteger; }
  bool is_real() const { return type() == Type::kReal; }
  bool is_number() const { return is_integer() || is_real(); }
  bool is_string() const { return type() == Type::kString; }
  bool is_list() const { return type() == Type::kList; }
  bool is_record() const { return type() == Type::kRecord; }

  /// As a requirement: true, or a number other than zero.
  bool is_true() const { return boolean().value_or(false); }

  // Booleans and numbers convert to each other. Nothing else does.
  std::optional<bool> boolean() const;
  std::optional<int64_t> integer() const;
  std::optional<double> real() const;

  // Null for a value of another type.
  const std::string* string() const;
  const std::vector<Value>* list() const;
  const Ad* record() const;

  /// As a literal, on one line.
  std::string text() const;
  /// As `-af` prints it: like `text`, but a string is bare.
  std::string plain_text() const;

 private:
  struct Error {};
  using List = std::shared_ptr<const std::vector<Value>>;
  using Record = std::shared_ptr<const Ad>;

  template <typename Content>
  static Value holding(Content content);

  std::variant<std::monostate, Error, bool, int64_t, double, std::string, List, Record> content_;
};

/// A string literal that stands for `bytes`.
std::string quote(std::string_view bytes, char mark = '"');

}  // namespace muster::classad
