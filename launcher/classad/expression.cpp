// Expressions as text.
#include <algorithm>
#include <format>

#include "launcher/classad/node.hpp"
#include "rank_mapper/text.hpp"

namespace muster::classad {
namespace {

std::string joined_operands(const Node& node) {
  std::string text;
  for (const Expression& operand : node.operands) text += (text.empty() ? "" : ",") + operand.text();
  return text;
}

std::string chain_text(const Node& node) {
  std::string text = node.operands[0].text();
  for (size_t i = 1; i < node.operands.size(); ++i) {
    text += std::format(" {} {}", syntax_of(node.operator_before(i)).text, node.operands[i].text());
  }
  return text;
}

/// Against a digit, a minus would become part of the number.
std::string unary_text(const std::string& sign, const std::string& operand) {
  return sign + (sign == "-" && is_digit(operand[0]) ? " " : "") + operand;
}

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; }

}  // namespace

std::string text_with_caret(std::string_view text, size_t offset) {
  constexpr size_t kReach = 70;
  offset = std::min(offset, text.size());
  size_t start = offset - std::min(offset, kReach);
  size_t end = std::min(text.size(), offset + kReach);
  while (start < offset && continues_character(text[start])) ++start;
  while (end > offset && end < text.size() && continues_character(text[end])) --end;
  std::string shown(text.substr(start, end - start));
  std::replace_if(shown.begin(), shown.end(), is_control, ' ');
  const std::string_view cut = start > 0 ? "..." : "";
  const std::string_view before = text.substr(start, offset - start);
  const size_t column = cut.size() + before.size() - std::ranges::count_if(before, continues_character);
  return std::format("    {}{}{}\n    {}^", cut, shown, end < text.size() ? "..." : "", std::string(column, ' '));
}

SyntaxError::SyntaxError(const std::string& problem, std::string_view text, size_t offset)
    : InputError(problem + "\n" + text_with_caret(text, offset)), problem_(problem), offset_(offset) {}

bool is_plain_name(std::string_view name) {
  constexpr std::array kReserved = {"true", "false", "undefined", "error", "is", "isnt", "my", "target"};
  return !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, is_name_letter) &&
         std::ranges::none_of(kReserved, [&](const char* word) { return equal_ignoring_case(name, word); });
}

std::string name_text(std::string_view name) { return is_plain_name(name) ? std::string(name) : quote(name, '\''); }

std::string record_text(const Ad& record) {
  std::string text;
  record.for_each([&](std::string_view name, const Expression& expression) {
    text += std::format("{}{} = {}", text.empty() ? "" : "; ", name_text(name), expression.text());
  });
  return "[ " + text + " ]";
}

Expression::Expression(Value literal) : Expression(Node{.content = std::move(literal)}) {}
Expression::Expression(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

const Node& Expression::node() const {
  static const Node kUndefined;
  return node_ ? *node_ : kUndefined;
}

const Value* Expression::literal() const { return node().kind == Node::Kind::kLiteral ? &node().content : nullptr; }

std::string Expression::text() const {
  using Kind = Node::Kind;
  constexpr std::array kScopes = {"", "MY.", "TARGET."};
  const Node& top = node();
  const auto operand = [&](size_t index) { return top.operands[index].text(); };
  switch (top.kind) {
    case Kind::kLiteral:
    case Kind::kRecord:
      break;
    case Kind::kAttribute:
      return kScopes.at(static_cast<size_t>(top.scope)) + name_text(top.name());
    case Kind::kParentheses:
      return "(" + operand(0) + ")";
    case Kind::kUnary:
      return unary_text(top.name(), operand(0));
    case Kind::kChain:
      return chain_text(top);
    case Kind::kConditional:
      return std::format("{} ? {} : {}", operand(0), operand(1), operand(2));
    case Kind::kDefault:
      return operand(0) + " ?: " + operand(1);
    case Kind::kLooseDefault:
      return operand(0) + " ? : " + operand(1);
    case Kind::kSubscript:
      return std::format("{}[{}]", operand(0), operand(1));
    case Kind::kSelect:
      return operand(0) + (top.operands[0].literal() != nullptr ? " ." : ".") + name_text(top.name());
    case Kind::kCall:
      return std::format("{}({})", top.name(), joined_operands(top));
    case Kind::kList:
      return "{ " + joined_operands(top) + " }";
  }
  return top.content.text();
}

}  // namespace muster::classad
