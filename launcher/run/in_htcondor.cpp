#include "launcher/run/in_htcondor.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <format>
#include <set>

#include "launcher/htcondor/outputs.hpp"
#include "launcher/os/capture.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/run/attached.hpp"
#include "launcher/run/htcondor_follower.hpp"
#include "launcher/starters/call_back.hpp"
#include "rank_mapper/text.hpp"

namespace muster::run {
namespace {

using command_line::LaunchRequest;
using htcondor::Meeting;
using htcondor::Note;
using htcondor::Slot;
using Prepare = std::function<HtcondorLaunch(std::span<const HtcondorNode>)>;

constexpr std::chrono::seconds kAskAfterAgents{1};
/// For a node's departure note, once its agent has ended. A host that was lost may never write one.
constexpr std::chrono::seconds kDepartureLimit{60};
constexpr std::chrono::seconds kDepartureLimitAfterLoss{3};

void call_off(Meeting& meeting, const std::exception& error) {
  Note note{.bytes = error.what()};
  note.facts.set_integer(kExitCodeFact, exit_code_of(error));
  meeting.post(Meeting::Round::kArrival, note);
}

/// An agent that cannot call back can still be heard of through its node's departure note.
void report_failed_agents(Meeting& meeting, std::span<const size_t> nodes, leader::Leader& leader) {
  for (size_t index = 0; index < nodes.size(); ++index) {
    const std::optional<Note> note =
        nodes[index] != 0 ? meeting.look(Meeting::Round::kDeparture, nodes[index]) : std::nullopt;
    if (!note) continue;
    leader.agent_ended(index, std::format("cannot use {}: {}", meeting.name_of(nodes[index]),
                                          note->facts.string(kFailureFact).value_or("its agent ended")));
  }
}

wire::Result lead_agents(os::EventLoop& loop, Meeting& meeting, const Slot& slot, HtcondorLaunch launch) {
  os::Timer inquiry(loop);
  launch.settings.make_plan = [&inquiry, make_plan = std::move(launch.settings.make_plan)](auto hosts) {
    inquiry.cancel();
    return make_plan(hosts);
  };
  std::optional<leader::Leader> leader(std::in_place, loop, std::move(launch.hosts), std::move(launch.settings));
  std::optional<starters::CallBack> call_back(std::in_place, loop, *leader);
  Note answer{.bytes = call_back->order()};
  const size_t index = std::ranges::find(launch.nodes, 0U) - launch.nodes.begin();
  std::optional<os::ExitWatch> own_agent;
  pid_t keeper = 0;
  if (index < launch.nodes.size()) {
    const os::Fd input = os::memory_file(answer.bytes);
    keeper =
        os::spawn({.arguments = htcondor_agent_command(slot, index), .descriptors = {input.get(), -1, STDERR_FILENO}});
    own_agent.emplace(loop, keeper, [&] { leader->agent_ended(index, "node 0's agent ended at once"); });
  }
  std::string list;
  for (const size_t node : launch.nodes) list += std::format("{} ", node);
  answer.facts.set_string(kNodesFact, list);
  meeting.post(Meeting::Round::kArrival, answer);
  const os::Callback inquire = [&] {
    report_failed_agents(meeting, launch.nodes, *leader);
    inquiry.start(kAskAfterAgents, inquire);
  };
  inquiry.start(kAskAfterAgents, inquire);
  wire::Result result = leader->run();
  inquiry.cancel();
  own_agent.reset();
  call_back.reset();
  leader.reset();
  if (keeper != 0) starters::reap_soon(loop, keeper);
  return result;
}

/// HTCondor ends a job when node 0 exits, and cuts short the files that other nodes are still sending back. Returns
/// those of transfer_output_files that no node has.
std::vector<std::string> see_others_off(Meeting& meeting, const Slot& slot, std::span<const HtcondorNode> nodes,
                                        std::chrono::seconds limit) {
  std::set<std::string> made;
  std::set<std::string> lacked;
  const auto since = std::chrono::steady_clock::now();
  for (size_t node = 0; node < nodes.size(); ++node) {
    const std::optional<Note> note = node == 0 ? departure_note(slot) : meeting.await_departure(node, since, limit);
    if (!note) continue;
    for (const auto& [fact, names] : {std::pair(kMadeFact, &made), {kLackedFact, &lacked}}) {
      const std::string list = note->facts.string(fact).value_or("");
      for (const std::string_view name : words(list, ",")) names->emplace(name);
    }
    if (node != 0 && nodes[node].transfers_files && !nodes[node].is_in_script) meeting.await_end(node);
  }
  std::vector<std::string> missing;
  std::ranges::set_difference(lacked, made, std::back_inserter(missing));
  return missing;
}

/// Whatever goes wrong before the launch, the other nodes hear of it.
int meet_and_lead(os::EventLoop& loop, const Slot& slot, mpi::Program command, const Prepare& prepare) {
  Meeting meeting(slot);
  std::vector<HtcondorNode> nodes = {own_node(slot, std::move(command))};
  HtcondorLaunch launch;
  try {
    while (nodes.size() < slot.nodes.size()) nodes.push_back(node_from_arrival(meeting.await_arrival(nodes.size())));
    launch = prepare(nodes);
  } catch (const std::exception& error) {
    call_off(meeting, error);
    throw;
  }
  const bool leaves_last =
      slot.is_executable && nodes.size() > 1 && std::ranges::any_of(nodes, &HtcondorNode::transfers_files);
  // The log is first read now, before any node can end.
  if (leaves_last && !meeting.has_ended(1).has_value() && slot.job.string("ParallelShutdownPolicy") != "WAIT_FOR_ALL") {
    tell_user(
        "the job has no log that Muster can read, so files that other nodes send back may be cut short; add "
        "`log = job.log` to the submit file");
  }
  const wire::Result result = lead_agents(loop, meeting, slot, std::move(launch));
  if (std::ranges::any_of(std::span(nodes).subspan(1), &HtcondorNode::is_in_script)) {
    Note farewell;
    farewell.facts.set_integer(kExitCodeFact, result.exit_code());
    meeting.post(Meeting::Round::kDeparture, farewell);
  }
  if (!leaves_last || result.outcome() == wire::Result::STOPPED) return result.exit_code();
  htcondor::obey_signals();
  const std::vector<std::string> missing = see_others_off(
      meeting, slot, nodes, result.outcome() == wire::Result::LOST ? kDepartureLimitAfterLoss : kDepartureLimit);
  if (missing.empty() || result.exit_code() != 0) return result.exit_code();
  throw Failure(std::format("no node made {}; correct transfer_output_files", abridged_list(missing)));
}

int take_part(os::EventLoop& loop, const Slot& slot, std::span<const std::string> arguments, const ParseWords& parse) {
  if (arguments.size() > 1 && arguments[0] == "--each-node") {
    const mpi::Program command = own_node_command(slot, arguments.subspan(1));
    if (slot.node != 0) return follow_first_node(loop, slot, command);
    return meet_and_lead(loop, slot, command, [&](auto nodes) { return launch_each_node(slot, nodes); });
  }
  std::optional<LaunchRequest> request;
  try {
    request = parse(arguments);
  } catch (const InputError& error) {
    // Only node 0 need have the files that the command line names.
    if (slot.node != 0) return follow_first_node(loop, slot, {});
    Meeting meeting(slot);
    call_off(meeting, error);
    throw;
  }
  if (!request->reply.empty()) return std::fputs(request->reply.c_str(), stdout) < 0 ? exit_code::kFailed : 0;
  if (request->dry_run) {
    const std::vector<HtcondorNode> alike(slot.nodes.size(), own_node(slot, {}));
    if (slot.node == 0) show_map(*request, launch_request(slot, alike, *request).hosts);
    return 0;
  }
  if (slot.node != 0) return follow_first_node(loop, slot, {});
  for (const std::string& note : request->notes) tell_user(note);
  return meet_and_lead(loop, slot, {}, [&](auto nodes) { return launch_request(slot, nodes, *request); });
}

void restore_line_ends(std::vector<std::string>& arguments) {
  for (std::string& argument : arguments) argument = htcondor::without_line_marks(argument);
  for (const auto& [name, value] : os::current_environment())
    ::setenv(name.c_str(), htcondor::without_line_marks(value).c_str(), 1);
}

}  // namespace

int run_in_htcondor(os::EventLoop& loop, std::span<const std::string> given, const ParseWords& parse) {
  const Slot slot = htcondor::this_slot();
  std::vector<std::string> arguments(given.begin(), given.end());
  if (slot.job.boolean(htcondor::kHasLineMarks).value_or(false)) restore_line_ends(arguments);
  const int code = run_main([&] { return take_part(loop, slot, arguments, parse); });
  htcondor::withhold_what_is_absent(slot);
  return code;
}

}  // namespace muster::run
