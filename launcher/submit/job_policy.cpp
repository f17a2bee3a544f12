// How the queue treats the job, and the commands and attributes that go into its ad as they are.
#include <climits>
#include <csignal>
#include <cstring>
#include <format>

#include "launcher/classad/job_codes.hpp"
#include "launcher/classad/node.hpp"
#include "launcher/os/process.hpp"
#include "launcher/submit/job_draft.hpp"
#include "launcher/submit/script.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

using classad::Expression;
using classad::Value;

constexpr int kDefaultRetries = 2;

std::string signal_name(const Setting& setting) {
  if (const std::optional<int> number = os::parse_signal(setting.value))
    return std::string("SIG") + sigabbrev_np(*number);
  setting.reject("a signal such as SIGINT or 2");
}

[[noreturn]] void refuse(const Definition& definition, std::string_view name, std::string_view feature) {
  definition.line.fail(
      std::format("{}: Muster does not support {}; remove the line, or submit with --to htcondor", name, feature));
}

/// The attributes that Muster itself reads, where a wrong value would otherwise pass for none.
void check_attribute(std::string_view name, const Setting& setting, const Expression& expression) {
  constexpr auto kOwnNames =
      std::to_array<std::string_view>({"MusterPlacement", "MusterRanksPerSlot", "MusterVisibleCpus"});
  const auto is = [&](std::string_view other) { return equal_ignoring_case(name, other); };
  if (is("MusterPlacement") || is("ParallelShutdownPolicy")) {
    const std::string choice =
        setting.one_of(is("MusterPlacement") ? "distinct, spread, pack" : "WAIT_FOR_ALL, WAIT_FOR_NODE0");
    if (expression.literal() == nullptr)
      setting.fail(std::format("a string needs double quotes: +{} = \"{}\"", name, choice));
  } else if (is("MusterVisibleCpus")) {
    if (expression.literal() == nullptr || !expression.literal()->boolean()) setting.reject("true or false");
  } else if (is("MusterRanksPerSlot")) {
    setting.integer(1, SHRT_MAX);
  } else if (const std::string meant = suggestion(name, kOwnNames); !meant.empty()) {
    setting.definition->line.fail(std::format("Muster has no attribute {}{}", name, meant));
  }
  if (is("ClusterId") || is("ProcId") || is("Owner") || is("JobStatus") || is("JobUniverse") || is("MinHosts") ||
      is("MaxHosts") || is("QDate")) {
    setting.definition->line.fail(std::format("{} is set by Muster; remove the line", name));
  }
}

}  // namespace

void set_standing(JobDraft& job) {
  const std::optional<Setting> priority = job.get("priority");
  job.set_integer("JobPrio", priority ? priority->integer(INT_MIN, INT_MAX) : 0);
  if (const std::optional<Setting> name = job.get("batch_name")) job.set_string("JobBatchName", name->unquoted());
  const bool held = job.flag("hold", false);
  job.set_integer("JobStatus", std::to_underlying(held ? JobStatus::kHeld : JobStatus::kIdle));
  if (!held) return;
  job.set_string("HoldReason", "submitted on hold at user's request");
  job.set_integer("HoldReasonCode", kSubmittedOnHold);
}

void set_retries(JobDraft& job) {
  const std::optional<Setting> retries = job.get("max_retries");
  const std::optional<Setting> until = job.get("retry_until");
  const std::optional<Setting> success = job.get("success_exit_code");
  const std::optional<Setting> remove = job.get("on_exit_remove");
  if (!retries && !until && !success) {
    if (remove) job.set("OnExitRemove", remove->expression());
    return;
  }
  job.set_integer("JobMaxRetries", retries ? retries->integer(0, INT_MAX) : kDefaultRetries);
  if (success) job.set_integer("JobSuccessExitCode", success->integer(INT_MIN, INT_MAX));
  std::string done =
      std::format("NumJobCompletions > JobMaxRetries || ExitCode =?= {}", success ? "JobSuccessExitCode" : "0");
  const auto add = [&](const Setting& setting) {
    const std::string test = setting.expression().text();
    done += test.contains(" ? ") ? " || (" + test + ")" : " || " + test;
  };
  if (until && parse_count(until->value)) {
    done += std::format(" || ExitCode =?= {}", *parse_count(until->value));
  } else if (until) {
    add(*until);
  }
  if (remove) add(*remove);
  job.set("OnExitRemove", Expression::parse(done));
}

void set_limits(JobDraft& job) {
  if (const std::optional<Setting> signal = job.get("kill_sig")) job.set_string("KillSig", signal_name(*signal));
  for (const std::string_view command : {"allowed_execute_duration", "allowed_job_duration"}) {
    const std::optional<Setting> limit = job.get(command);
    if (!limit) continue;
    const Value seconds = constant_value(limit->value);
    if (!seconds.is_undefined() && !(seconds.is_number() && *seconds.real() >= 0)) limit->reject("a number of seconds");
    job.set(find_command(command)->attribute, limit->expression());
  }
}

void apply_command(JobDraft& job, const Command& command) {
  using enum Command::Handling;
  const std::optional<Setting> setting = job.get(command.name);
  if (!setting) return;
  if (command.handling == kExpression) job.set(command.attribute, setting->expression());
  if (command.handling == kString) job.set_string(command.attribute, setting->unquoted());
  if (command.handling == kBoolean) job.set(command.attribute, Expression(Value::of_boolean(setting->boolean())));
  if (command.handling == kIgnored) job.note(*setting, setting->definition->name + " has no effect in Muster");
  if (command.handling != kRefused) return;
  // Some are harmless when they only repeat what happens anyway.
  const bool on_by_default =
      command.name == "transfer_input" || command.name == "transfer_output" || command.name == "transfer_error";
  if (!equal_ignoring_case(setting->value, on_by_default ? "true" : "false")) {
    refuse(*setting->definition, setting->definition->name, command.feature);
  }
}

void apply_attribute(JobDraft& job, const Definition& definition) {
  const std::string_view name = std::string_view(definition.name).substr(kAttributePrefix.size());
  const Setting setting{job.macros.expand(definition), &definition};
  Expression expression = setting.value.empty() ? Expression() : setting.expression();
  check_attribute(name, setting, expression);
  const std::string_view feature = feature_behind_attribute(name);
  if (!feature.empty() && expression.text() != "false" && expression.text() != "undefined") {
    refuse(definition, "+" + std::string(name), feature);
  }
  job.ad.set(name, std::move(expression));
}

}  // namespace muster::submit
