// Ads in the JSON form of HTCondor's tools.
#include <cmath>

#include <nlohmann/json.hpp>

#include "launcher/classad/node.hpp"

namespace muster::classad {
namespace {

using Json = nlohmann::json;

Json json_of(const Expression& expression);

Json json_of(const Ad& ad) {
  Json object = Json::object();
  ad.for_each(
      [&](std::string_view name, const Expression& expression) { object[std::string(name)] = json_of(expression); });
  return object;
}

Json json_of(const Expression& expression) {
  const Node& node = expression.node();
  const Value& value = node.content;
  if (value.is_record()) return json_of(*value.record());
  if (node.kind == Node::Kind::kList || value.is_list()) {
    Json array = Json::array();
    for (const Expression& item : node.operands) array.push_back(json_of(item));
    for (size_t i = 0; value.is_list() && i < value.list()->size(); ++i) {
      array.push_back(json_of(Expression((*value.list())[i])));
    }
    return array;
  }
  if (node.kind == Node::Kind::kLiteral) {
    if (value.is_undefined()) return nullptr;
    if (value.is_boolean()) return value.is_true();
    if (value.is_integer()) return *value.integer();
    if (value.is_real() && std::isfinite(*value.real())) return *value.real();
    if (value.is_string()) return *value.string();
  }
  return "/Expr(" + expression.text() + ")/";
}

}  // namespace

std::string Ad::json() const { return json_of(*this).dump(2, ' ', false, Json::error_handler_t::replace); }

}  // namespace muster::classad
