// The syntax tree behind an Expression.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/classad/ad.hpp"

namespace muster::classad {

// clang-format off
enum class Operator : char {
  kOr, kAnd, kBitOr, kBitXor, kBitAnd,
  kIs, kIsNot, kEqual, kNotEqual,
  kShiftRightUnsigned, kShiftRight, kShiftLeft,
  kLessOrEqual, kGreaterOrEqual, kLess, kGreater,
  kAdd, kSubtract, kMultiply, kDivide, kRemainder,
};

struct OperatorSyntax {
  std::string_view text;
  int precedence;
};

/// In the order of Operator, in which no spelling comes after one that it starts with.
inline constexpr std::array<OperatorSyntax, 21> kOperators = {{
  {"||", 1}, {"&&", 2}, {"|", 3}, {"^", 4}, {"&", 5},
  {"=?=", 6}, {"=!=", 6}, {"==", 6}, {"!=", 6},
  {">>>", 8}, {">>", 8}, {"<<", 8},
  {"<=", 7}, {">=", 7}, {"<", 7}, {">", 7},
  {"+", 9}, {"-", 9}, {"*", 10}, {"/", 10}, {"%", 10},
}};
// clang-format on

inline const OperatorSyntax& syntax_of(Operator which) { return kOperators.at(static_cast<size_t>(which)); }

enum class Scope : uint8_t { kEither, kMy, kTarget };

struct Node {
  enum class Kind : uint8_t {
    kLiteral,
    kAttribute,
    kParentheses,
    kUnary,
    /// Operands joined by operators of one precedence. It is flat, so a long list of clauses is not deep.
    kChain,
    kConditional,
    /// a ?: b, which binds tighter than any operator.
    kDefault,
    /// a ? : b, which binds like a conditional.
    kLooseDefault,
    kSubscript,
    kSelect,
    kCall,
    kList,
    kRecord,
  };

  Kind kind = Kind::kLiteral;
  Scope scope = Scope::kEither;
  /// A literal; a record's ad; the name of an attribute or function; a unary sign; a chain's operators, one a byte.
  Value content;
  std::vector<Expression> operands;

  const std::string& name() const { return *content.string(); }
  Operator operator_before(size_t operand) const { return static_cast<Operator>(name()[operand - 1]); }
};

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
inline bool is_control(char letter) { return static_cast<unsigned char>(letter) < ' ' || letter == '\x7f'; }
inline bool is_name_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || is_digit(letter) || letter == '_';
}

/// Whether `name` can be written without quotes.
bool is_plain_name(std::string_view name);
std::string name_text(std::string_view name);
std::string record_text(const Ad& record);

/// Like strcasecmp in the C locale.
int compare_ignoring_case(std::string_view left, std::string_view right);

/// Reads "Name = expression".
std::pair<std::string, Expression> parse_attribute(std::string_view line, Escapes escapes);

}  // namespace muster::classad
