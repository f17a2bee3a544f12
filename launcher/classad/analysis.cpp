#include "launcher/classad/analysis.hpp"

#include <format>
#include <set>

#include "launcher/classad/functions.hpp"
#include "rank_mapper/text.hpp"

namespace muster::classad {

std::vector<Expression> clauses(const Expression& expression) {
  const Node& node = expression.node();
  if (node.kind == Node::Kind::kParentheses) return clauses(node.operands[0]);
  if (node.kind != Node::Kind::kChain || node.operator_before(1) != Operator::kAnd) return {expression};
  std::vector<Expression> found;
  for (const Expression& operand : node.operands) {
    for (Expression& clause : clauses(operand)) found.push_back(std::move(clause));
  }
  return found;
}

void for_each_node(const Expression& expression, const std::function<void(const Node&)>& visit) {
  const Node& node = expression.node();
  visit(node);
  for (const Expression& operand : node.operands) for_each_node(operand, visit);
  if (const Ad* record = node.content.record()) {
    record->for_each([&](std::string_view, const Expression& field) { for_each_node(field, visit); });
  }
}

std::vector<Reference> references(const Expression& expression) {
  std::vector<Reference> found;
  std::set<std::pair<Scope, std::string>> seen;
  for_each_node(expression, [&](const Node& node) {
    if (node.kind == Node::Kind::kAttribute && seen.emplace(node.scope, lower_case(node.name())).second) {
      found.push_back({node.scope, node.name()});
    }
  });
  return found;
}

std::vector<std::string> target_references(const Expression& expression, const Ad& my) {
  std::vector<std::string> found;
  std::set<std::string> named = {"currenttime"};
  std::set<const Expression*> followed;
  std::vector<const Expression*> pending = {&expression};
  for (size_t i = 0; i < pending.size(); ++i) {
    for (const Reference& reference : references(*pending[i])) {
      const Expression* mine = reference.scope == Scope::kTarget ? nullptr : my.find(reference.name);
      if (mine != nullptr) {
        if (followed.insert(mine).second) pending.push_back(mine);
      } else if (reference.scope != Scope::kMy && named.insert(lower_case(reference.name)).second) {
        found.push_back(reference.name);
      }
    }
  }
  return found;
}

std::optional<std::string> find_bad_call(const Expression& expression) {
  std::optional<std::string> problem;
  for_each_node(expression, [&](const Node& node) {
    if (problem || node.kind != Node::Kind::kCall) return;
    const Function* function = find_function(node.name());
    if (function == nullptr) {
      const std::optional<std::string> meant = closest_word(node.name(), function_names());
      problem =
          std::format("there is no function {}(){}", node.name(), meant ? "; did you mean " + *meant + "()?" : "");
    } else if (!function->takes(node.operands.size())) {
      problem = std::format("{}() does not take {}", function->name, count_of(std::ssize(node.operands), "argument"));
    }
  });
  return problem;
}

}  // namespace muster::classad
