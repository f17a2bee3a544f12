// Taking expressions apart, to explain them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "launcher/classad/node.hpp"

namespace muster::classad {

/// What `&&` joins at the top, through any parentheses. An expression with no `&&` is its own one clause.
std::vector<Expression> clauses(const Expression& expression);

struct Reference {
  /// kEither is a bare name: MY's attribute if it has one, else TARGET's.
  Scope scope;
  std::string name;
};

/// Each attribute that the expression names, once, in order of appearance.
std::vector<Reference> references(const Expression& expression);

/// The attributes that `expression` would look for in TARGET, directly or through those of `my`.
std::vector<std::string> target_references(const Expression& expression, const Ad& my);

/// Calls `visit` on every part of the expression, outermost first.
void for_each_node(const Expression& expression, const std::function<void(const Node&)>& visit);

/// What is wrong with the first call to a function that does not exist, or with the wrong number of arguments.
std::optional<std::string> find_bad_call(const Expression& expression);

}  // namespace muster::classad
