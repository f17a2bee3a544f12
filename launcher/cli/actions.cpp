#include <algorithm>
#include <print>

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

int carry_out(const wire::Request& request, std::string_view done) {
  const wire::Reply reply = Client().ask(request);
  for (const std::string& note : reply.notes()) tell_user(note);
  if (reply.count() > 0 || reply.exit_code() == 0) std::println("{} {}", count_of(reply.count(), "job"), done);
  return reply.exit_code();
}

int act_on_jobs(const Options& options, JobAction::Verb verb, std::string_view done) {
  const bool by_rule = options.has("constraint") || options.has("all");
  if (!by_rule && options.operands(0).empty()) options.refuse("name a job, or give -constraint or -all");
  std::vector<wire::Selection> selections = parse_jobs(options.operands(0));
  if (selections.empty()) selections.emplace_back().set_constraint("true");
  wire::Request request;
  JobAction& action = *request.mutable_job_action();
  action.set_verb(verb);
  action.set_reason(options.value("reason").value_or(""));
  for (wire::Selection& selection : selections) {
    if (options.has("constraint")) selection.set_constraint(read_constraint(options.values("constraint")));
    *action.add_selections() = std::move(selection);
  }
  return carry_out(request, done);
}

int act_on_hosts(const Options& options, wire::HostAction::Verb verb, std::string_view done) {
  wire::Request request;
  wire::HostAction& action = *request.mutable_host_action();
  action.set_verb(verb);
  action.set_reason(options.value("reason").value_or(""));
  for (const rank_mapper::HostEntry& host : rank_mapper::parse_host_list(join(options.operands(1), ","))) {
    action.add_hosts(host.name);
  }
  const int64_t running = Client().ask(request).count();
  std::println("{} {}{}", count_of(action.hosts_size(), "host"), done,
               running > 0 && verb != wire::HostAction::RESUME ? "; the jobs that are there may finish" : "");
  return 0;
}

}  // namespace

int rm_command(const Options& options) { return act_on_jobs(options, JobAction::REMOVE, "removed"); }
int hold_command(const Options& options) { return act_on_jobs(options, JobAction::HOLD, "held"); }
int release_command(const Options& options) { return act_on_jobs(options, JobAction::RELEASE, "released"); }

int wait_command(const Options& options) {
  std::vector<wire::Selection> jobs = parse_jobs(options.operands(1));
  std::ranges::sort(jobs, {}, [](const wire::Selection& job) { return std::pair(job.cluster(), job.proc()); });
  Client client;
  int first_failure = 0;
  for (const wire::Selection& job : jobs) {
    const int code = client.wait(job);
    if (first_failure == 0) first_failure = code;
  }
  return first_failure;
}

int edit_command(const Options& options) {
  const std::vector<std::string>& operands = options.operands(2);
  classad::Ad attributes;
  for (const std::string& word : std::span(operands).subspan(1)) read_edit(word, attributes);
  wire::Request request;
  JobAction& action = *request.mutable_job_action();
  action.set_verb(JobAction::EDIT);
  *action.add_selections() = parse_job(operands[0]);
  action.set_attributes(attributes.own_text());
  return carry_out(request, "changed");
}

int drain_command(const Options& options) { return act_on_hosts(options, wire::HostAction::DRAIN, "drained"); }
int resume_command(const Options& options) {
  return act_on_hosts(options, wire::HostAction::RESUME, "back in service");
}
int forget_command(const Options& options) { return act_on_hosts(options, wire::HostAction::FORGET, "forgotten"); }

}  // namespace muster::cli
