// What the job needs of its hosts.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>

#include "launcher/classad/analysis.hpp"
#include "launcher/classad/job_codes.hpp"
#include "launcher/submit/job_draft.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

using classad::Expression;
using classad::Value;

/// A power of 1024.
enum class Unit { kKibibyte = 1, kMebibyte = 2 };

/// A number with an optional K, M, G or T, rounded up to whole `unit`s.
std::optional<int64_t> parse_size(std::string_view text, Unit unit) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  const std::string suffix = lower_case(trim(text.substr(static_cast<size_t>(end - text.data()))));
  if (!suffix.empty()) {
    const size_t power = std::string_view("kmgtp").find(suffix[0]);
    const std::string rest = suffix.substr(1);
    if (power == std::string_view::npos || (!rest.empty() && rest != "b" && rest != "ib")) return std::nullopt;
    number *= std::pow(1024.0, static_cast<int>(power) + 1 - static_cast<int>(unit));
  }
  return number >= 0 && number < 0x1p62 ? std::optional(static_cast<int64_t>(std::ceil(number))) : std::nullopt;
}

/// A bare word that neither the job nor a host defines was left for the user to fill in.
bool is_placeholder(const JobDraft& job, const classad::Node& node) {
  if (node.kind != classad::Node::Kind::kAttribute || node.scope == classad::Scope::kTarget) return false;
  const std::string name = lower_case(node.name());
  const auto is_part = [&](std::string_view part) { return name.starts_with(part); };
  constexpr std::array kRealNames = {"cpus", "gpus", "memory", "disk", "total", "detected", "request", "imagesize"};
  return !job.macros.attributes().contains(std::string(kAttributePrefix) + name) &&
         std::ranges::none_of(kRealNames, is_part);
}

/// Sets the command's attribute, if the command is there.
bool set_amount(JobDraft& job, std::string_view command, double lowest, std::optional<Unit> unit = {}) {
  const std::optional<Setting> setting = job.get(command);
  if (!setting || equal_ignoring_case(setting->value, "undefined")) return false;
  const std::string_view attribute = find_command(command)->attribute;
  if (const std::optional<int64_t> size = unit ? parse_size(setting->value, *unit) : std::nullopt) {
    job.set_integer(attribute, *size);
    return true;
  }
  const std::string wanted = unit ? "a size such as 512 MB or 2 GB" : std::format("a number of at least {}", lowest);
  const Value constant = constant_value(setting->value);
  const bool is_formula = setting->value.find_first_of("()?*+/") != std::string::npos;
  if (constant.is_number() ? *constant.real() < lowest : !constant.is_undefined() && !is_formula)
    setting->reject(wanted);
  Expression expression = setting->expression();
  if (is_placeholder(job, expression.node())) setting->reject(wanted);
  job.set(attribute, std::move(expression));
  return true;
}

Expression read_condition(JobDraft& job, const Setting& setting) {
  Expression expression = setting.expression();
  if (expression.literal() != nullptr && expression.literal()->is_string()) {
    setting.fail("this is a string, not a condition; take off the outer quotes");
  }
  for (const classad::Reference& reference : classad::references(expression)) {
    if (!setting.value.contains("'" + reference.name + "'")) continue;
    setting.fail("single quotes name an attribute; a string needs double quotes, and a condition none",
                 setting.value.find('\''));
  }
  for (const Expression& clause : classad::clauses(expression)) {
    const Value constant = classad::references(clause).empty() ? classad::Ad().evaluate(clause) : Value();
    if (clause.node().kind == classad::Node::Kind::kChain && constant.is_boolean() && clause.text().starts_with('"')) {
      job.note(setting,
               std::format("{} is always {}; an attribute's name takes no quotes", clause.text(), constant.text()));
    }
  }
  return expression;
}

/// CUDA's way: 11.2 is 11020.
int64_t runtime_version(const Setting& setting) {
  const std::vector<std::string_view> parts = split(setting.value, '.');
  const std::optional<int64_t> major = parse_integer(parts[0]);
  const std::optional<int64_t> minor = parts.size() > 1 ? parse_integer(parts[1]) : 0;
  if (!major || !minor || *major < 0 || *minor < 0 || *minor > 99 || parts.size() > 2)
    setting.reject("a version such as 12.1");
  return *major >= 1000 ? *major : *major * 1000 + *minor * 10;
}

}  // namespace

bool read_universe(JobDraft& job) {
  const std::optional<Setting> setting = job.get("universe");
  if (!setting || setting->value == std::to_string(kVanillaUniverse)) return false;
  if (setting->value == std::to_string(kParallelUniverse)) return true;
  for (const std::string_view other : words("docker container grid java vm local scheduler standard")) {
    if (!equal_ignoring_case(setting->value, other)) continue;
    setting->fail(std::format(
        "Muster does not support the {} universe; use vanilla or parallel, or submit with --to htcondor", other));
  }
  return equal_ignoring_case(setting->value, "mpi") || setting->one_of("vanilla, parallel") == "parallel";
}

void set_size(JobDraft& job) {
  job.set_integer("JobUniverse", job.parallel ? kParallelUniverse : kVanillaUniverse);
  const std::optional<Setting> count = job.get("machine_count");
  if (count && !job.parallel) job.note(*count, "machine_count has no effect without universe = parallel");
  if (count || !job.parallel) {
    job.set_integer("MinHosts", job.nodes());
    job.set_integer("MaxHosts", job.nodes());
  }
  if (!set_amount(job, "request_cpus", 1)) job.set_integer("RequestCpus", 1);
  set_amount(job, "request_memory", 0, Unit::kMebibyte);
  set_amount(job, "request_disk", 0, Unit::kKibibyte);
}

void set_gpus(JobDraft& job) {
  std::vector<std::string> tests;
  if (set_amount(job, "gpus_minimum_capability", 0)) tests.emplace_back("Capability >= GPUsMinCapability");
  if (set_amount(job, "gpus_maximum_capability", 0)) tests.emplace_back("Capability <= GPUsMaxCapability");
  if (set_amount(job, "gpus_minimum_memory", 0, Unit::kMebibyte)) tests.emplace_back("GlobalMemoryMb >= GPUsMinMemory");
  if (const std::optional<Setting> runtime = job.get("gpus_minimum_runtime")) {
    job.set_integer("GPUsMinRuntime", runtime_version(*runtime));
    tests.emplace_back("MaxSupportedVersion >= GPUsMinRuntime");
  }
  if (const std::optional<Setting> own = job.get("require_gpus")) {
    const std::string test = read_condition(job, *own).text();
    const bool binds_loosely = !tests.empty() && (test.contains("||") || test.contains(" ? "));
    tests.insert(tests.begin(), binds_loosely ? "(" + test + ")" : test);
  }
  const bool requested = set_amount(job, "request_gpus", 0) || job.macros.attributes().contains("MY.RequestGPUs");
  if (tests.empty()) return;
  if (!requested) return job.notes.add("the conditions on GPUs have no effect without request_gpus");
  job.set("RequireGPUs", Expression::parse(join(tests, " && ")));
}

void set_requirements(JobDraft& job) {
  const std::optional<Setting> requirements = job.get("requirements");
  job.set("Requirements", requirements ? read_condition(job, *requirements) : Expression(Value::of_boolean(true)));
  const std::optional<Setting> rank = job.get("rank");
  job.set("Rank", rank ? rank->expression() : Expression(Value::of_real(0)));
}

std::optional<std::string> find_unknown_host_attribute(const classad::Ad& job,
                                                       std::span<const std::string> host_attributes) {
  const Expression* requirements = job.find("Requirements");
  if (requirements == nullptr) return std::nullopt;
  const NameSet known(host_attributes.begin(), host_attributes.end());
  for (const Expression& clause : classad::clauses(*requirements)) {
    // A clause that also reads what hosts do have may be true of one, and so may one that allows for the lack.
    const std::vector<std::string> names = classad::target_references(clause, job);
    const auto is_known = [&](const std::string& name) { return known.contains(name); };
    if (names.empty() || std::ranges::any_of(names, is_known) || job.evaluate(clause).is_true()) continue;
    const std::vector<std::string_view> candidates(host_attributes.begin(), host_attributes.end());
    const std::string meant = suggestion(names[0], candidates);
    return std::format("the requirement {} cannot be met, because no host has the attribute {}{}", shown(clause.text()),
                       names[0], meant.empty() ? "; `muster status -long` lists what hosts have" : meant);
  }
  return std::nullopt;
}

}  // namespace muster::submit
