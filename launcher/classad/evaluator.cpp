// Evaluation. The scheduler runs users' expressions, so depth and work are bounded, and past either the result is
// error.
#include <ctime>

#include "launcher/classad/functions.hpp"
#include "launcher/classad/operators.hpp"
#include "rank_mapper/text.hpp"

namespace muster::classad {
namespace {

using Kind = Node::Kind;

constexpr int kMaxDepth = 400;

/// Where names are looked up: the records that enclose an expression, then MY, then TARGET.
struct Context {
  const Ad* my = nullptr;
  const Ad* target = nullptr;
  const Ad* record = nullptr;
  const Context* outer = nullptr;

  Context inside(const Ad& fields) const { return {my, target, &fields, this}; }
};

class Evaluator {
 public:
  explicit Evaluator(std::optional<int64_t> now) : now_(now) {}

  Value run(const Expression& expression, const Context& context) {
    Value value = evaluate(expression, context);
    return budget_.exhausted() ? Value::error() : value;
  }

 private:
  Value evaluate(const Expression& expression, const Context& context) {
    if (depth_ == kMaxDepth) budget_.exhaust();
    if (!budget_.spend(1)) return Value::error();
    ++depth_;
    Value value = dispatch(expression.node(), context);
    --depth_;
    if (value.is_string()) budget_.spend_bytes(value.string()->size());
    return value;
  }

  Value dispatch(const Node& node, const Context& context) {
    switch (node.kind) {
      case Kind::kLiteral:
        break;
      case Kind::kAttribute:
        return attribute(node, context);
      case Kind::kParentheses:
        return evaluate(node.operands[0], context);
      case Kind::kUnary:
        return apply_unary(node.name()[0], evaluate(node.operands[0], context));
      case Kind::kChain:
        return chain(node, context);
      case Kind::kConditional:
        return choose(node, context);
      case Kind::kDefault:
      case Kind::kLooseDefault:
        return first_defined(node, context);
      case Kind::kSubscript:
      case Kind::kSelect:
        return element(node, context);
      case Kind::kCall:
        return call(node, context);
      case Kind::kList:
        return Value::of_list(operands(node, context));
      case Kind::kRecord:
        return record(*node.content.record(), context);
    }
    return node.content;
  }

  std::vector<Value> operands(const Node& node, const Context& context) {
    std::vector<Value> values;
    for (const Expression& operand : node.operands) values.push_back(evaluate(operand, context));
    return values;
  }

  Value attribute(const Node& node, const Context& context) {
    const std::string& name = node.name();
    budget_.spend_bytes(name.size());
    for (const Context* at = &context; node.scope == Scope::kEither && at->record != nullptr; at = at->outer) {
      if (const Expression* field = at->record->find(name)) return evaluate(*field, *at);
    }
    if (node.scope != Scope::kTarget) {
      if (const Expression* mine = context.my->find(name)) return evaluate(*mine, {context.my, context.target});
    }
    if (node.scope != Scope::kMy && context.target != nullptr) {
      if (const Expression* theirs = context.target->find(name)) return evaluate(*theirs, {context.target, context.my});
    }
    return equal_ignoring_case(name, "CurrentTime") ? Value::of_integer(now_ ? *now_ : std::time(nullptr)) : Value();
  }

  Value chain(const Node& node, const Context& context) {
    Value result = evaluate(node.operands[0], context);
    for (size_t i = 1; i < node.operands.size(); ++i) {
      const Operator which = node.operator_before(i);
      if (std::optional<Value> decided = short_circuit(which, result)) return *decided;
      result = apply(which, result, evaluate(node.operands[i], context));
    }
    return result;
  }

  Value choose(const Node& node, const Context& context) {
    const Value condition = evaluate(node.operands[0], context);
    if (!condition.boolean()) return condition.is_undefined() ? Value() : Value::error();
    return evaluate(node.operands[condition.is_true() ? 1 : 2], context);
  }

  Value first_defined(const Node& node, const Context& context) {
    const Value first = evaluate(node.operands[0], context);
    return first.is_undefined() ? evaluate(node.operands[1], context) : first;
  }

  Value element(const Node& node, const Context& context) {
    const Value whole = evaluate(node.operands[0], context);
    const Value key = node.kind == Kind::kSelect ? node.content : evaluate(node.operands[1], context);
    if (whole.is_error() || key.is_error()) return Value::error();
    if (whole.is_undefined() || key.is_undefined()) return {};
    if (whole.is_record() && key.is_string()) return whole.record()->value(*key.string());
    if (!whole.is_list() || !key.is_integer()) return Value::error();
    const int64_t index = *key.integer();
    return index >= 0 && index < std::ssize(*whole.list()) ? (*whole.list())[index] : Value::error();
  }

  /// A record's value holds only constants, so it needs no context later.
  Value record(const Ad& fields, const Context& context) {
    Ad constants;
    fields.for_each([&](std::string_view name, const Expression& field) {
      if (budget_.spend_bytes(name.size())) constants.set(name, Expression(evaluate(field, context.inside(fields))));
    });
    return Value::of_record(std::move(constants));
  }

  Value call(const Node& node, const Context& context) {
    const Function* function = find_function(node.name());
    if (function == nullptr || !function->takes(node.operands.size())) return Value::error();
    if (function->body != nullptr) {
      Call request{operands(node, context), budget_, now_};
      return budget_.exhausted() ? Value::error() : function->call(std::move(request));
    }
    if (function->name == "ifThenElse") return choose(node, context);
    if (function->name == "eval") return evaluate_text(evaluate(node.operands[0], context), context);
    if (function->name == "unparse") return unparse(node.operands[0].node(), context);
    return in_each_record(node, context, function->name == "countMatches");
  }

  Value evaluate_text(const Value& text, const Context& context) {
    constexpr size_t kParseSteps = 200;
    if (!text.is_string()) return text;
    if (!budget_.spend(kParseSteps + 4 * text.string()->size())) return Value::error();
    try {
      return evaluate(Expression::parse(*text.string()), context);
    } catch (const SyntaxError&) {
      return Value::error();
    }
  }

  static Value unparse(const Node& argument, const Context& context) {
    if (argument.kind != Kind::kAttribute) return Value::error();
    const Ad* owner = argument.scope == Scope::kTarget ? context.target : context.my;
    const Expression* found = owner != nullptr ? owner->find(argument.name()) : nullptr;
    return Value::of_string(found != nullptr ? found->text() : "");
  }

  /// As in countMatches(RequireGPUs, AvailableGPUs): an attribute's expression is read inside each record.
  Value in_each_record(const Node& node, const Context& context, bool counts) {
    const Node& first = node.operands[0].node();
    const Expression* named = first.kind == Kind::kAttribute ? context.my->find(first.name()) : nullptr;
    const Value records = evaluate(node.operands[1], context);
    if (records.is_undefined()) return counts ? Value::of_integer(0) : Value();
    if (!records.is_list()) return Value::error();
    std::vector<Value> results;
    for (const Value& item : *records.list()) {
      const Expression& test = named != nullptr ? *named : node.operands[0];
      Value result = item.is_record() ? evaluate(test, context.inside(*item.record())) : Value::error();
      if (!counts || result.is_true()) results.push_back(std::move(result));
    }
    return counts ? Value::of_integer(std::ssize(results)) : Value::of_list(std::move(results));
  }

  std::optional<int64_t> now_;
  Budget budget_;
  int depth_ = 0;
};

}  // namespace

Value Ad::evaluate(const Expression& expression, const Ad* target, std::optional<int64_t> now) const {
  if (const Value* constant = expression.literal()) return *constant;
  return Evaluator(now).run(expression, {this, target});
}

}  // namespace muster::classad
