#include "launcher/submit/job_draft.hpp"

#include <algorithm>
#include <format>

#include "launcher/classad/analysis.hpp"
#include "launcher/submit/script.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

size_t comment_start(std::string_view value) { return std::min(value.find(" #"), value.find("\t#")); }

}  // namespace

std::string Setting::message(std::string_view problem, size_t offset) const {
  const Line& line = definition->line;
  const bool as_written = std::string_view(line.text).substr(definition->offset) == value;
  if (as_written || offset == 0 || offset > value.size()) {
    return line.message(problem, definition->offset + (as_written && offset <= value.size() ? offset : 0));
  }
  const std::string start = definition->name + " = ";
  return Line{line.file, line.number, start + value}.message(problem, start.size() + offset);
}

void Setting::fail(std::string_view problem, size_t offset) const {
  const size_t comment = comment_start(value);
  if (comment != std::string::npos && offset <= comment + 1) {
    throw InputError(
        message(std::format("the comment would become part of {}; move it to a line of its own", definition->name),
                comment + 1));
  }
  throw InputError(message(problem, offset));
}

void Setting::reject(std::string_view wanted) const {
  fail(std::format("{} needs {}, but got {}", definition->name, wanted, shown(value)));
}

bool Setting::boolean() const {
  const std::optional<bool> truth = parse_truth(value);
  if (!truth) reject("true or false");
  return *truth;
}

int64_t Setting::integer(int64_t lowest, int64_t highest) const {
  const std::optional<int64_t> number = parse_count(value);
  if (!number || *number < lowest || *number > highest)
    reject(std::format("a whole number from {} to {}", lowest, highest));
  return *number;
}

classad::Expression Setting::expression() const {
  classad::Expression parsed =
      parse([](std::string_view text) { return classad::Expression::parse(text, classad::Escapes::kQuoteOnly); });
  if (parsed.literal() != nullptr) return parsed;
  if (const std::optional<std::string> problem = classad::find_bad_call(parsed)) throw InputError(message(*problem));
  return parsed;
}

const std::string& Setting::path() const {
  if (comment_start(value) != std::string::npos) reject("a path");
  return value;
}

std::string Setting::one_of(std::string_view choices) const {
  const std::vector<std::string_view> allowed = words(choices, ", ");
  for (const std::string_view choice : allowed) {
    if (equal_ignoring_case(choice, unquoted())) return std::string(choice);
  }
  fail(std::format("{} is {}, which is not one of {}{}", definition->name, shown(value), choices,
                   suggestion(value, allowed)));
}

std::string Setting::unquoted() const {
  return value.size() > 1 && value.front() == '"' && value.back() == '"' ? value.substr(1, value.size() - 2) : value;
}

std::optional<Setting> JobDraft::get(std::string_view command) {
  const Definition* definition = macros.find_setting(command);
  if (definition == nullptr) return std::nullopt;
  std::string value = macros.expand(*definition);
  if (value.empty()) return std::nullopt;
  return Setting{std::move(value), definition};
}

bool JobDraft::flag(std::string_view command, bool otherwise) {
  const std::optional<Setting> setting = get(command);
  return setting ? setting->boolean() : otherwise;
}

std::string JobDraft::folder() {
  const std::optional<Setting> setting = get("initialdir");
  return setting ? absolute_path(submitter.folder, setting->path()) : submitter.folder;
}

int64_t JobDraft::nodes() {
  const std::optional<Setting> setting = parallel ? get("machine_count") : std::nullopt;
  return setting ? setting->integer(1, kMaxNodes) : 1;
}

void JobDraft::set(std::string_view name, classad::Expression expression) {
  const Macros::Table& own = macros.attributes();
  if (own.empty() || !own.contains(std::string(kAttributePrefix).append(name))) ad.set(name, std::move(expression));
}

void JobDraft::set_string(std::string_view name, std::string value) {
  set(name, classad::Expression(classad::Value::of_string(std::move(value))));
}

void JobDraft::set_integer(std::string_view name, int64_t value) {
  set(name, classad::Expression(classad::Value::of_integer(value)));
}

void JobDraft::note(const Setting& setting, std::string_view text) {
  notes.add(setting.definition->line.message(text));
}

bool JobDraft::should_check(char check, std::string_view path) {
  static const std::string kTrialText = std::to_string(kTrialCluster);
  const auto has = [&](std::string_view part) { return path.contains(part); };
  if (has("$$(") || has(kNodeMark) || has(kTrialText)) return false;
  return checked.insert(check + std::string(path)).second && !flag("skip_filechecks", false);
}

}  // namespace muster::submit
