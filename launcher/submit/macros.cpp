#include "launcher/submit/macros.hpp"

#include <algorithm>
#include <ctime>
#include <format>
#include <functional>

#include "launcher/classad/node.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

constexpr int kMaxDepth = 64;
constexpr size_t kWorkPerReference = 16;
constexpr size_t kMaxValueWork = size_t{8} << 20;
constexpr size_t kMaxWork = size_t{512} << 20;
constexpr size_t kMaxUnsetKept = 100;

}  // namespace

bool is_macro_name(std::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](char letter) { return classad::is_name_letter(letter) || letter == '.'; });
}

Macros::Macros(const std::string& file, const std::string& folder, const Variables& environment, Notes& notes)
    : folder_(folder), environment_(environment), notes_(notes) {
  const auto add = [&](const std::string& name, std::string value, bool varies = false) {
    built_ins_[name] = {.name = name, .value = std::move(value), .line = {file}, .varies = varies};
  };
  for (const char* name : {"Process", "ProcId", "Step", "Row", "ItemIndex"}) add(name, "0", true);
  add("Cluster", "0");
  add("ClusterId", "$(Cluster)");
  add("JobId", "$(ClusterId).$(ProcId)");
  add("Node", "");
  add("Item", "");
  add("SUBMIT_FILE", file);
  add("OPSYS", "LINUX");
  add("IsLinux", "1");
  add("IsWindows", "0");
  const time_t now = std::time(nullptr);
  tm today{};
  localtime_r(&now, &today);
  add("SUBMIT_TIME", std::to_string(now));
  add("Year", std::to_string(today.tm_year + 1900));
  add("Month", std::format("{:02}", today.tm_mon + 1));
  add("Day", std::format("{:02}", today.tm_mday));
}

const Definition* Macros::define(const Definition& definition) {
  if (definition.is_attribute()) attributes_[definition.name] = &definition;
  if (const Command* command = find_command(definition.name)) settings_[command->name][definition.name] = &definition;
  return std::exchange(table_[definition.name], &definition);
}

void Macros::undefine(std::string_view name) {
  table_.erase(name);
  attributes_.erase(name);
  const Command* command = find_command(name);
  if (command == nullptr) return;
  settings_[command->name].erase(name);
  if (settings_[command->name].empty()) settings_.erase(command->name);
}

std::vector<std::string_view> Macros::built_in_names() const {
  std::vector<std::string_view> names;
  for (const auto& entry : built_ins_) names.push_back(entry.first);
  return names;
}

const Definition* Macros::find(std::string_view name) const {
  if (const auto own = table_.find(name); own != table_.end()) return own->second;
  const auto standard = built_ins_.find(name);
  return standard != built_ins_.end() ? &standard->second : nullptr;
}

const Definition* Macros::find_setting(std::string_view command) const {
  const auto setting = settings_.find(command);
  if (setting == settings_.end()) return nullptr;
  const Table& spellings = setting->second;
  const auto own = spellings.size() > 1 ? spellings.find(command) : spellings.end();
  return (own != spellings.end() ? own : spellings.begin())->second;
}

void Macros::charge(size_t work, const Definition& cause) {
  work_ += work;
  if (work_ > kMaxWork) cause.fail("the jobs expand to more than 512 MiB of text; submit them in parts");
}

std::string Macros::expand(const Definition& definition) {
  std::string out;
  value_work_ = 0;
  depth_ = 0;
  append_value(out, definition);
  charge(value_work_, definition);
  const std::string_view trimmed = trim(out);
  return trimmed.size() == out.size() ? out : std::string(trimmed);
}

void Macros::append_value(std::string& out, const Definition& definition) {
  definition.used = true;
  varied_ = varied_ || definition.varies;
  append(out, definition.value, definition);
}

std::string Macros::expanded(std::string_view text, const Definition& owner) {
  std::string out;
  append(out, text, owner);
  return out;
}

size_t Macros::closing_parenthesis(std::string_view text, size_t open, const Definition& owner) {
  size_t at = open;
  for (int depth = 0; at < text.size(); ++at) {
    if (text[at] == '(') ++depth;
    if (text[at] == ')' && --depth == 0) break;
  }
  value_work_ += kWorkPerReference + at - open;
  if (value_work_ > kMaxValueWork) owner.fail("the macros here take too many steps to expand");
  return at;
}

void Macros::append(std::string& out, std::string_view text, const Definition& owner) {
  if (++depth_ > kMaxDepth) {
    owner.fail(std::format("macros are nested more than {} deep; does {} refer to itself?", kMaxDepth, owner.name));
  }
  value_work_ += text.size();
  for (size_t dollar = 0; (dollar = text.find('$')) != std::string_view::npos;) {
    out += text.substr(0, dollar);
    text.remove_prefix(dollar);
    size_t open = 1;
    while (open < text.size() && classad::is_name_letter(text[open])) ++open;
    const std::string_view function = text.substr(1, open - 1);
    const bool opens = text.substr(open).starts_with('(') && (function.empty() || is_function(function));
    const size_t close = opens ? closing_parenthesis(text, open, owner) : text.size();
    if (close < text.size() && append_reference(out, {function, text.substr(open + 1, close - open - 1), owner})) {
      text.remove_prefix(close + 1);
    } else {
      const size_t plain = text.starts_with("$$") ? 2 : open;
      out += text.substr(0, plain);
      text.remove_prefix(plain);
    }
    if (out.size() > kMaxValueBytes) break;
  }
  out += text;
  if (out.size() > kMaxValueBytes) owner.fail("this expands to more than 1 MiB");
  --depth_;
}

bool Macros::append_reference(std::string& out, const Use& use) {
  if (!use.function.empty()) {
    out += call(use);
    return true;
  }
  const size_t colon = use.body.find(':');
  std::string_view name = use.body.substr(0, colon);
  std::string computed_name;
  if (name.contains('$')) name = computed_name = expanded(name, use.owner);
  if (!is_macro_name(name)) return false;
  const size_t before = out.size();
  if (const Definition* definition = find(name)) {
    append_value(out, *definition);
  } else if (equal_ignoring_case(name, "DOLLAR")) {
    out += '$';
  } else if (colon == std::string_view::npos && unset_.size() < kMaxUnsetKept && !unset_.contains(name)) {
    unset_.emplace(name, UnsetMacro{use.owner.line, use.offset()});
  }
  if (out.size() == before && colon != std::string_view::npos) append(out, use.body.substr(colon + 1), use.owner);
  return true;
}

size_t Macros::Use::offset() const {
  const size_t found = owner.line.text.find(std::format("${}({}", function, body));
  return found != std::string::npos ? found : owner.offset;
}

std::string Macros::resolve_self_reference(const Definition& definition) {
  const Definition* earlier = find(definition.name);
  std::string out;
  std::string_view text = definition.value;
  value_work_ = 0;
  for (size_t start = 0; (start = text.find("$(")) != std::string_view::npos && out.size() <= kMaxValueBytes;) {
    const size_t name_end = start + 2 + definition.name.size();
    const bool is_self = name_end < text.size() && (text[name_end] == ')' || text[name_end] == ':') &&
                         equal_ignoring_case(text.substr(start + 2, definition.name.size()), definition.name) &&
                         (start == 0 || text[start - 1] != '$');
    const size_t close = is_self ? closing_parenthesis(text, start + 1, definition) : text.size();
    if (close == text.size()) {
      out += text.substr(0, start + 2);
      text.remove_prefix(start + 2);
      continue;
    }
    out += text.substr(0, start);
    if (earlier != nullptr) earlier->used = true;
    if (earlier != nullptr && !earlier->value.empty()) {
      out += earlier->value;
    } else if (close > name_end) {
      out += text.substr(name_end + 1, close - name_end - 1);
    }
    text.remove_prefix(close + 1);
  }
  out += text;
  if (out.size() > kMaxValueBytes) definition.fail("this expands to more than 1 MiB");
  charge(out.size(), definition);
  return out;
}

}  // namespace muster::submit
