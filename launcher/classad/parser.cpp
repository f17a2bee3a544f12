// A precedence-climbing parser that reads straight from the text.
#include <algorithm>
#include <charconv>
#include <format>

#include "launcher/classad/node.hpp"
#include "rank_mapper/text.hpp"

namespace muster::classad {
namespace {

using Kind = Node::Kind;

constexpr int kMaxNesting = 100;
constexpr size_t kMaxTextBytes = size_t{16} << 20;
constexpr int kMaxTerms = 100'000;

Expression make(Kind kind, std::vector<Expression> operands, std::string name = {}) {
  return Expression(Node{.kind = kind, .content = Value::of_string(std::move(name)), .operands = std::move(operands)});
}

std::optional<Value> keyword_value(std::string_view word) {
  if (equal_ignoring_case(word, "true")) return Value::of_boolean(true);
  if (equal_ignoring_case(word, "false")) return Value::of_boolean(false);
  if (equal_ignoring_case(word, "undefined")) return Value();
  if (equal_ignoring_case(word, "error")) return Value::error();
  return std::nullopt;
}

class Parser {
 public:
  Parser(std::string_view text, Escapes escapes) : text_(text), escapes_(escapes) {
    if (text.size() > kMaxTextBytes) fail(std::format("the expression is longer than {} MiB", kMaxTextBytes >> 20));
    advance(0);
  }

  Expression whole_expression() {
    Expression expression = conditional();
    if (peek() == '=') fail("unexpected '='; to compare, write '=='");
    if (at_ < text_.size()) fail("expected an operator or the end of the expression");
    return expression;
  }

  std::string name_and_equals() {
    std::string found = name();
    expect("=");
    return found;
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const { throw SyntaxError(problem, text_, at_); }

  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool sees(std::string_view token) const { return peek() == token[0] && text_.substr(at_).starts_with(token); }

  /// Moves on, and then past any space and comments.
  void advance(size_t count) {
    at_ += count;
    while (true) {
      if (peek() == ' ' || (peek() >= '\t' && peek() <= '\r')) {
        ++at_;
      } else if (sees("//")) {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (sees("/*")) {
        const size_t end = text_.find("*/", at_ + 2);
        if (end == std::string_view::npos) fail("this comment has no closing */");
        at_ = end + 2;
      } else {
        return;
      }
    }
  }

  bool accept(std::string_view token) {
    if (!sees(token)) return false;
    advance(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (accept(token)) return;
    fail(peek() == '=' ? "unexpected '='; to compare, write '=='" : std::format("expected '{}'", token));
  }

  void descend() {
    if (++depth_ > kMaxNesting) fail(std::format("the expression is nested more than {} deep", kMaxNesting));
  }

  std::string_view next_word() const {
    size_t length = 0;
    while (is_name_letter(peek(length))) ++length;
    return text_.substr(at_, length);
  }

  std::string name() {
    if (peek() == '\'') return quoted();
    const std::string_view word = next_word();
    if (word.empty() || is_digit(word[0])) fail("expected an attribute name");
    advance(word.size());
    return std::string(word);
  }

  Expression conditional() {
    descend();
    Expression result = binary(1);
    if (accept("?")) {
      if (accept(":")) {
        result = make(Kind::kLooseDefault, {result, conditional()});
      } else {
        const Expression chosen = conditional();
        expect(":");
        result = make(Kind::kConditional, {result, chosen, conditional()});
      }
    }
    --depth_;
    return result;
  }

  struct NextOperator {
    Operator which = Operator::kOr;
    size_t length = 0;
    int precedence() const { return length > 0 ? syntax_of(which).precedence : 0; }
  };

  NextOperator next_operator() const {
    if (at_ == text_.size()) return {};
    for (size_t i = 0; i < kOperators.size(); ++i) {
      if (sees(kOperators.at(i).text)) return {static_cast<Operator>(i), kOperators.at(i).text.size()};
    }
    const std::string_view word = next_word();
    if (equal_ignoring_case(word, "is")) return {Operator::kIs, word.size()};
    if (equal_ignoring_case(word, "isnt")) return {Operator::kIsNot, word.size()};
    return {};
  }

  Expression binary(int lowest) {
    Expression left = unary();
    for (NextOperator next = next_operator(); next.precedence() >= lowest;) {
      std::vector<Expression> operands = {left};
      std::string operators;
      for (const int level = next.precedence(); next.precedence() == level; next = next_operator()) {
        advance(next.length);
        operators += static_cast<char>(next.which);
        operands.push_back(binary(level + 1));
      }
      left = make(Kind::kChain, std::move(operands), std::move(operators));
    }
    return left;
  }

  Expression unary() {
    if (++terms_ > kMaxTerms) fail(std::format("the expression has more than {} terms", kMaxTerms));
    const char sign = peek();
    const bool has_sign = sign == '+' || sign == '!' || sign == '~' || (sign == '-' && !is_digit(peek(1)));
    if (!has_sign) return postfix();
    descend();
    advance(1);
    Expression result = make(Kind::kUnary, {unary()}, std::string(1, sign));
    --depth_;
    return result;
  }

  Expression postfix() {
    const int outer_depth = depth_;
    Expression result = primary();
    while (sees("[") || sees(".") || sees("?:")) {
      descend();
      if (accept("[")) {
        result = make(Kind::kSubscript, {result, conditional()});
        expect("]");
      } else if (accept(".")) {
        result = make(Kind::kSelect, {result}, name());
      } else {
        expect("?:");
        result = make(Kind::kDefault, {result, unary()});
      }
    }
    depth_ = outer_depth;
    return result;
  }

  Expression primary() {
    if (peek() == '"') {
      std::string bytes = quoted();
      while (peek() == '"') bytes += quoted();
      return Expression(Value::of_string(std::move(bytes)));
    }
    if (is_digit(peek()) || ((peek() == '.' || peek() == '-') && is_digit(peek(1)))) return Expression(number());
    if (peek() == '\'') return make(Kind::kAttribute, {}, quoted());
    if (is_name_letter(peek())) return named();
    if (accept("{")) return make(Kind::kList, items("}"));
    if (accept("[")) return record();
    if (!accept("(")) fail(at_ == text_.size() ? "the expression ends where a value should be" : "expected a value");
    const Expression inner = conditional();
    expect(")");
    return make(Kind::kParentheses, {inner});
  }

  Expression named() {
    std::string word = name();
    if (std::optional<Value> value = keyword_value(word)) return Expression(std::move(*value));
    if (accept("(")) return make(Kind::kCall, items(")"), std::move(word));
    const bool is_mine = equal_ignoring_case(word, "my");
    if ((is_mine || equal_ignoring_case(word, "target")) && accept(".")) {
      return Expression(Node{Kind::kAttribute, is_mine ? Scope::kMy : Scope::kTarget, Value::of_string(name())});
    }
    return make(Kind::kAttribute, {}, std::move(word));
  }

  std::vector<Expression> items(std::string_view closer) {
    std::vector<Expression> found;
    while (!accept(closer)) {
      found.push_back(conditional());
      if (!accept(",") && !sees(closer)) expect(closer);
    }
    return found;
  }

  Expression record() {
    constexpr int kMaxFields = 1000;
    Ad fields;
    for (int count = 0; !accept("]"); ++count) {
      if (count == kMaxFields) fail(std::format("the record has more than {} attributes", kMaxFields));
      const std::string field = name_and_equals();
      fields.set(field, conditional());
      if (!accept(";") && !sees("]")) expect("]");
    }
    return Expression(Node{.kind = Kind::kRecord, .content = Value::of_record(std::move(fields))});
  }

  Value number() {
    const char* const start = text_.data() + at_;
    const char* const limit = text_.data() + text_.size();
    int64_t integer = 0;
    double real = 0;
    const std::from_chars_result as_integer = std::from_chars(start, limit, integer);
    const char after = as_integer.ptr == limit ? '\0' : *as_integer.ptr;
    const bool is_real = after == '.' || after == 'e' || after == 'E';
    const auto [end, error] = is_real ? std::from_chars(start, limit, real) : as_integer;
    if (error != std::errc()) fail("this number is too large");
    const size_t sign = peek() == '-' ? 1 : 0;
    if (!is_real && peek(sign) == '0' && is_digit(peek(sign + 1))) fail("a number cannot start with 0");
    at_ += static_cast<size_t>(end - start);
    if (is_name_letter(peek())) fail("a number in an expression cannot have a unit or letters after it");
    advance(0);
    return is_real ? Value::of_real(real) : Value::of_integer(integer);
  }

  std::string quoted() {
    const size_t start = at_;
    const char mark = text_[at_++];
    std::string bytes;
    while (true) {
      const size_t run = at_;
      while (at_ < text_.size() && text_[at_] != mark && text_[at_] != '\\') ++at_;
      bytes += text_.substr(run, at_ - run);
      if (at_ == text_.size()) throw SyntaxError("this quote is not closed", text_, start);
      if (text_[at_++] == mark) break;
      if (at_ < text_.size()) bytes += escapes_ == Escapes::kFull ? escaped() : escaped_quote(mark);
    }
    advance(0);
    return bytes;
  }

  /// The quote that ends the text closes its string, so "C:\" is whole.
  char escaped_quote(char mark) { return peek() == mark && at_ + 1 < text_.size() ? text_[at_++] : '\\'; }

  char escaped() {
    const auto is_octal = [](char letter) { return letter >= '0' && letter <= '7'; };
    const char letter = text_[at_++];
    if (is_octal(letter)) {
      int code = letter - '0';
      for (int more = letter <= '3' ? 2 : 1; more > 0 && is_octal(peek()); --more) code = code * 8 + text_[at_++] - '0';
      return static_cast<char>(code);
    }
    const size_t known = std::string_view("abfnrtv").find(letter);
    return known == std::string_view::npos ? letter : std::string_view("\a\b\f\n\r\t\v")[known];
  }

  std::string_view text_;
  Escapes escapes_;
  size_t at_ = 0;
  int depth_ = 0;
  int terms_ = 0;
};

}  // namespace

Expression Expression::parse(std::string_view text, Escapes escapes) {
  return Parser(text, escapes).whole_expression();
}

std::pair<std::string, Expression> parse_attribute(std::string_view line, Escapes escapes) {
  Parser parser(line, escapes);
  std::string name = parser.name_and_equals();
  return {std::move(name), parser.whole_expression()};
}

}  // namespace muster::classad
