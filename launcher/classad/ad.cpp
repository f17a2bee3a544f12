#include "launcher/classad/ad.hpp"

#include <algorithm>

#include "launcher/classad/node.hpp"
#include "rank_mapper/text.hpp"

namespace muster::classad {
namespace {

void append_line(std::string& text, std::string_view name, const Expression& expression) {
  text.append(name_text(name)).append(" = ").append(expression.text()).push_back('\n');
}

}  // namespace

int compare_ignoring_case(std::string_view left, std::string_view right) {
  const auto folded = [](unsigned char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  const size_t shared = std::min(left.size(), right.size());
  for (size_t i = 0; i < shared; ++i) {
    if (left[i] == right[i]) continue;
    if (const int difference = folded(left[i]) - folded(right[i]); difference != 0) return difference;
  }
  return static_cast<int>(left.size() > shared) - static_cast<int>(right.size() > shared);
}

Ad::Ad(std::shared_ptr<const Ad> parent) : parent_(std::move(parent)) {}

Ad Ad::parse(std::string_view text, std::shared_ptr<const Ad> parent, Escapes escapes) {
  std::vector<Attribute> read;
  for (const std::string_view line : words(text, "\n")) {
    const std::string_view content = trim(line);
    if (content.empty() || content[0] == '#') continue;
    auto [name, expression] = parse_attribute(content, escapes);
    read.push_back({std::move(name), std::move(expression)});
  }
  // In order, each one is an append.
  const auto before = [](const Attribute& one, const Attribute& other) {
    return compare_ignoring_case(one.name, other.name) < 0;
  };
  if (!std::is_sorted(read.begin(), read.end(), before)) std::stable_sort(read.begin(), read.end(), before);
  Ad ad(std::move(parent));
  ad.attributes_.reserve(read.size());
  for (Attribute& attribute : read) {
    if (!ad.attributes_.empty() && !before(ad.attributes_.back(), attribute)) ad.attributes_.pop_back();
    ad.attributes_.push_back(std::move(attribute));
  }
  return ad;
}

std::string Ad::own_text() const {
  std::string text;
  for (const Attribute& attribute : attributes_) append_line(text, attribute.name, attribute.expression);
  return text;
}

std::string Ad::long_text() const {
  std::string text;
  for (const Attribute* attribute : all()) append_line(text, attribute->name, attribute->expression);
  return text;
}

size_t Ad::position(std::string_view name) const {
  const auto found = std::partition_point(attributes_.begin(), attributes_.end(), [&](const Attribute& attribute) {
    return compare_ignoring_case(attribute.name, name) < 0;
  });
  return static_cast<size_t>(found - attributes_.begin());
}

bool Ad::holds(size_t index, std::string_view name) const {
  return index < attributes_.size() && equal_ignoring_case(attributes_[index].name, name);
}

void Ad::set(std::string_view name, Expression expression) {
  const size_t index = position(name);
  if (holds(index, name)) {
    attributes_[index].expression = std::move(expression);
  } else {
    attributes_.insert(attributes_.begin() + static_cast<ptrdiff_t>(index), {std::string(name), std::move(expression)});
  }
}

void Ad::set_integer(std::string_view name, int64_t value) { set(name, Expression(Value::of_integer(value))); }
void Ad::set_real(std::string_view name, double value) { set(name, Expression(Value::of_real(value))); }
void Ad::set_boolean(std::string_view name, bool value) { set(name, Expression(Value::of_boolean(value))); }
void Ad::set_string(std::string_view name, std::string_view value) {
  set(name, Expression(Value::of_string(std::string(value))));
}

void Ad::erase(std::string_view name) {
  const size_t index = position(name);
  if (holds(index, name)) attributes_.erase(attributes_.begin() + static_cast<ptrdiff_t>(index));
}

const Expression* Ad::find(std::string_view name) const {
  const size_t index = position(name);
  if (holds(index, name)) return &attributes_[index].expression;
  return parent_ ? parent_->find(name) : nullptr;
}

std::vector<const Ad::Attribute*> Ad::all() const {
  const std::vector<const Attribute*> inherited = parent_ ? parent_->all() : std::vector<const Attribute*>();
  std::vector<const Attribute*> merged;
  auto next = inherited.begin();
  for (const Attribute& own : attributes_) {
    for (int order = 0; next != inherited.end() && (order = compare_ignoring_case((*next)->name, own.name)) <= 0;
         ++next) {
      if (order < 0) merged.push_back(*next);
    }
    merged.push_back(&own);
  }
  merged.insert(merged.end(), next, inherited.end());
  return merged;
}

void Ad::for_each(const std::function<void(std::string_view name, const Expression&)>& visit) const {
  for (const Attribute* attribute : all()) visit(attribute->name, attribute->expression);
}

Value Ad::value(std::string_view name, const Ad* target, std::optional<int64_t> now) const {
  const Expression* expression = find(name);
  return expression != nullptr ? evaluate(*expression, target, now) : Value();
}

std::optional<int64_t> Ad::integer(std::string_view name, const Ad* target) const {
  return value(name, target).integer();
}
std::optional<double> Ad::real(std::string_view name, const Ad* target) const { return value(name, target).real(); }
std::optional<bool> Ad::boolean(std::string_view name, const Ad* target) const { return value(name, target).boolean(); }

std::optional<std::string> Ad::string(std::string_view name, const Ad* target) const {
  const Value found = value(name, target);
  return found.is_string() ? std::optional(*found.string()) : std::nullopt;
}

}  // namespace muster::classad
