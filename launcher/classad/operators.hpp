#pragma once

#include "launcher/classad/node.hpp"

namespace muster::classad {

Value apply(Operator which, const Value& left, const Value& right);

/// `sign` is one of + - ! ~
Value apply_unary(char sign, const Value& operand);

/// The result of `left && ...` or `left || ...`, if the right side cannot change it.
std::optional<Value> short_circuit(Operator which, const Value& left);

}  // namespace muster::classad
