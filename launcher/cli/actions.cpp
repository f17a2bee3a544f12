#include <algorithm>

#include <fmt/core.h>

#include "launcher/cli/commands.hpp"
#include "launcher/cli/edits.hpp"
#include "launcher/cli/views.hpp"
#include "launcher/os/failure.hpp"
#include "rank_mapper/host_list.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {
namespace {

using wire::JobAction;

std::vector<wire::Selection> parse_jobs(std::span<const std::string> words) {
  std::vector<wire::Selection> jobs;
  for (const std::string& word : words) jobs.push_back(parse_job(word));
  return jobs;
}

int act_on_jobs(const Invocation& call, JobAction::Verb verb, std::string_view done) {
  const pool::Options options = call.parse({{"constraint const", kValue}, {"all"}, {"reason", kValue}});
  const bool by_rule = options.has("constraint") || options.has("all");
  std::vector<wire::Selection> selections = parse_jobs(options.operands(by_rule ? 0 : 1));
  if (selections.empty()) selections.emplace_back().set_constraint("true");
  wire::Request request;
  JobAction& action = *request.mutable_job_action();
  action.set_verb(verb);
  action.set_reason(options.value("reason").value_or(""));
  Client client;
  int64_t count = 0;
  int code = 0;
  for (wire::Selection& selection : selections) {
    if (options.has("constraint")) selection.set_constraint(read_constraint(options.values("constraint")));
    *action.mutable_selection() = selection;
    try {
      count += client.ask(request).count();
    } catch (const Failure& failure) {
      tell_user(failure.what());
      code = failure.code();
    }
  }
  if (count > 0 || code == 0) fmt::print("{} {}\n", count_of(count, "job"), done);
  return code;
}

}  // namespace

int rm_command(const Invocation& call) { return act_on_jobs(call, JobAction::REMOVE, "removed"); }
int hold_command(const Invocation& call) { return act_on_jobs(call, JobAction::HOLD, "held"); }
int release_command(const Invocation& call) { return act_on_jobs(call, JobAction::RELEASE, "released"); }

int wait_command(const Invocation& call) {
  std::vector<wire::Selection> jobs = parse_jobs(call.parse().operands(1));
  std::ranges::sort(jobs, {}, [](const wire::Selection& job) { return std::pair(job.cluster(), job.proc()); });
  Client client;
  int first_failure = 0;
  for (const wire::Selection& job : jobs) {
    const int code = client.wait(job);
    if (first_failure == 0) first_failure = code;
  }
  return first_failure;
}

int edit_command(const Invocation& call) {
  const std::vector<std::string> operands = call.parse().operands(2);
  classad::Ad attributes;
  for (const std::string& word : std::span(operands).subspan(1)) read_edit(word, attributes);
  wire::Request request;
  JobAction& action = *request.mutable_job_action();
  action.set_verb(JobAction::EDIT);
  *action.mutable_selection() = parse_job(operands[0]);
  action.set_attributes(attributes.own_text());
  fmt::print("{} changed\n", count_of(Client().ask(request).count(), "job"));
  return 0;
}

int host_command(const Invocation& call) {
  const pool::Options options = call.parse({{"reason", kValue}});
  const std::vector<std::string>& operands = options.operands(2);
  const std::map<std::string, std::pair<wire::HostAction::Verb, std::string_view>> verbs = {
      {"drain", {wire::HostAction::DRAIN, "drained"}},
      {"resume", {wire::HostAction::RESUME, "back in service"}},
      {"forget", {wire::HostAction::FORGET, "forgotten"}}};
  if (!verbs.contains(operands[0])) options.refuse(fmt::format("there is no `host {}`", operands[0]));
  const auto [verb, done] = verbs.at(operands[0]);
  wire::Request request;
  wire::HostAction& action = *request.mutable_host_action();
  action.set_verb(verb);
  action.set_reason(options.value("reason").value_or(""));
  for (const rank_mapper::HostEntry& host : rank_mapper::parse_host_list(join(std::span(operands).subspan(1), ","))) {
    action.add_hosts(host.name);
  }
  const int64_t running = Client().ask(request).count();
  fmt::print("{} {}{}\n", count_of(action.hosts_size(), "host"), done,
             running > 0 && verb != wire::HostAction::RESUME ? "; the jobs that are there may finish" : "");
  return 0;
}

}  // namespace muster::cli
