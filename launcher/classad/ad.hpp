// ClassAds: HTCondor's records of named expressions. Jobs and hosts are ads.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/classad/value.hpp"
#include "rank_mapper/input_error.hpp"

namespace muster::classad {

struct Node;

/// What a backslash in a string means.
enum class Escapes {
  /// As in C. This is what `text` writes, and it carries any bytes.
  kFull,
  /// Itself, except before a double quote: in submit files, in `-constraint`, and in HTCondor's ad files.
  kQuoteOnly,
};

/// Its message is the problem, then the text with a caret.
class SyntaxError : public InputError {
 public:
  SyntaxError(const std::string& problem, std::string_view text, size_t offset);
  const std::string& problem() const { return problem_; }
  size_t offset() const { return offset_; }

 private:
  std::string problem_;
  size_t offset_;
};

/// Two indented lines: the part of `text` round `offset`, and a caret under that place.
std::string text_with_caret(std::string_view text, size_t offset);

/// A parsed expression. It never changes, and is cheap to copy.
class Expression {
 public:
  /// The literal `undefined`.
  Expression() = default;
  explicit Expression(Value literal);
  explicit Expression(Node node);

  /// Throws a SyntaxError, which is an InputError with the text and a caret.
  static Expression parse(std::string_view text, Escapes escapes = Escapes::kFull);
  /// Text that parses back to the same expression, on one line.
  std::string text() const;
  /// Its value, if it is a plain constant.
  const Value* literal() const;
  const Node& node() const;

 private:
  std::shared_ptr<const Node> node_;
};

/// Names keep their letter case and are compared without it.
class Ad {
 public:
  Ad() = default;
  /// An ad that has all of `parent`'s attributes until it sets its own: a job, over its cluster.
  explicit Ad(std::shared_ptr<const Ad> parent);

  /// Reads "Name = expression" lines.
  static Ad parse(std::string_view text, std::shared_ptr<const Ad> parent = nullptr, Escapes escapes = Escapes::kFull);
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
  /// Removes its own attribute. The parent's then shows again.
  void erase(std::string_view name);

  /// Null if there is no such attribute.
  const Expression* find(std::string_view name) const;
  /// All attributes, the parent's too, sorted.
  void for_each(const std::function<void(std::string_view name, const Expression&)>& visit) const;

  const std::shared_ptr<const Ad>& parent() const { return parent_; }

  /// With this ad as MY. `now` stands in for the clock. A circular expression, or one that takes too much work, is
  /// error.
  Value evaluate(const Expression& expression, const Ad* target = nullptr, std::optional<int64_t> now = {}) const;
  /// Undefined if there is no such attribute.
  Value value(std::string_view name, const Ad* target = nullptr, std::optional<int64_t> now = {}) const;

  // An attribute's value, if it has that type or one that HTCondor converts to it.
  std::optional<int64_t> integer(std::string_view name, const Ad* target = nullptr) const;
  std::optional<double> real(std::string_view name, const Ad* target = nullptr) const;
  std::optional<bool> boolean(std::string_view name, const Ad* target = nullptr) const;
  std::optional<std::string> string(std::string_view name, const Ad* target = nullptr) const;

 private:
  struct Attribute {
    std::string name;
    Expression expression;
  };

  /// Where `name` is, or belongs.
  size_t position(std::string_view name) const;
  bool holds(size_t index, std::string_view name) const;
  std::vector<const Attribute*> all() const;

  std::shared_ptr<const Ad> parent_;
  std::vector<Attribute> attributes_;  // sorted
};

}  // namespace muster::classad
