// ClassAds: HTCondor's records of named expressions. Jobs and hosts are ads.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace muster::classad {

class Value;

/// A parsed expression. It never changes, and is cheap to copy.
class Expression {
 public:
  /// Throws an InputError with the text and a caret.
  static Expression parse(std::string_view text);
  /// Text that parses back to the same expression, on one line.
  std::string text() const;
};

/// Names keep their letter case and are compared without it.
class Ad {
 public:
  Ad() = default;
  /// An ad that has all of `parent`'s attributes until it sets its own: a job, over its cluster.
  explicit Ad(std::shared_ptr<const Ad> parent);

  /// Reads "Name = expression" lines.
  static Ad parse(std::string_view text, std::shared_ptr<const Ad> parent = nullptr);
  /// Its own attributes, as lines that `parse` reads.
  std::string own_text() const;
  /// All attributes, the parent's too, sorted: the `-long` form.
  std::string long_text() const;
  /// All attributes as one JSON object, in the form of `condor_q -json`.
  std::string json() const;

  void set(std::string_view name, Expression expression);
  void set_integer(std::string_view name, int64_t value);
  void set_real(std::string_view name, double value);
  void set_boolean(std::string_view name, bool value);
  void set_string(std::string_view name, std::string_view value);
  void erase(std::string_view name);

  /// Null if there is no such attribute.
  const Expression* find(std::string_view name) const;
  void for_each(const std::function<void(std::string_view name, const Expression&)>& visit) const;

  /// With this ad as MY.
  Value evaluate(const Expression& expression, const Ad* target = nullptr) const;

  // An attribute's value, if it has that type or one that HTCondor converts to it.
  std::optional<int64_t> integer(std::string_view name, const Ad* target = nullptr) const;
  std::optional<double> real(std::string_view name, const Ad* target = nullptr) const;
  std::optional<bool> boolean(std::string_view name, const Ad* target = nullptr) const;
  std::optional<std::string> string(std::string_view name, const Ad* target = nullptr) const;
};

}  // namespace muster::classad
