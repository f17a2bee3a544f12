#include "launcher/run/in_htcondor.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include <fmt/core.h>

#include "launcher/htcondor/departures.hpp"
#include "launcher/htcondor/meeting.hpp"
#include "launcher/os/capture.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/run/attached.hpp"
#include "launcher/run/htcondor_plan.hpp"
#include "launcher/starters/call_back.hpp"
#include "rank_mapper/text.hpp"

namespace muster::run {
namespace {

using command_line::LaunchRequest;
using htcondor::Meeting;
using htcondor::Slot;

// Each message of the meeting is a line and then a protobuf message. A node brings its CPU count and its command.
// Node 0 answers with the nodes that take part and their agents' order, or with this and the reason.
constexpr std::string_view kCalledOff = "called off";

std::pair<std::string, std::string> parts_of(const std::string& message) {
  const size_t end = std::min(message.find('\n'), message.size());
  return {message.substr(0, end), message.substr(std::min(end + 1, message.size()))};
}

std::vector<std::string> agent_command(const Slot& slot, size_t index) {
  return {starters::agent_program(), "htcondor", std::to_string(index), std::to_string(slot.cpus)};
}

int follow(const Slot& slot, const mpi::Program& command) {
  const std::string answer = Meeting(slot).join(fmt::format("{}\n{}", slot.cpus, command.SerializeAsString()));
  const auto [list, order] = parts_of(answer);
  if (list == kCalledOff) {
    if (slot.transfers_files) tell_user(order);  // This node's copy of the error file may be the one that stays.
    return exit_code::kCouldNotRun;
  }
  const std::vector<std::string_view> nodes = words(list);
  const auto own = std::ranges::find(nodes, std::to_string(slot.node));
  if (own == nodes.end()) return 0;
  check(::dup2(os::memory_file(order).get(), STDIN_FILENO), "pass the agent its order");
  os::exec(starters::agent_program(), agent_command(slot, own - nodes.begin()));
}

void call_off(Meeting& meeting, const std::exception& error) {
  meeting.answer(fmt::format("{}\n{}", kCalledOff, error.what()));
}

std::vector<HtcondorNode> gather(Meeting& meeting, const Slot& slot, const mpi::Program& own_command) {
  std::vector<HtcondorNode> nodes = {{slot.cpus, own_command}};
  for (const std::string& brought : meeting.gather()) {
    const auto [cpus, command] = parts_of(brought);
    nodes.push_back({rank_mapper::parse_count(cpus, "a node's CPU count")});
    if (!nodes.back().command.ParseFromString(command)) throw Failure("a node runs another version of Muster");
  }
  return nodes;
}

int lead(os::EventLoop& loop, Meeting& meeting, const Slot& slot, HtcondorLaunch launch) {
  std::optional<leader::Leader> leader(std::in_place, loop, std::move(launch.hosts), std::move(launch.settings));
  std::optional<starters::CallBack> call_back(std::in_place, loop, *leader);
  const std::string order = call_back->order();
  const size_t index = std::ranges::find(launch.nodes, 0U) - launch.nodes.begin();
  std::optional<os::ExitWatch> own_agent;
  pid_t keeper = 0;
  if (index < launch.nodes.size()) {
    const os::Fd input = os::memory_file(order);
    keeper = os::spawn({.arguments = agent_command(slot, index), .descriptors = {input.get(), -1, STDERR_FILENO}});
    own_agent.emplace(loop, keeper, [&] { leader->agent_ended(index, "node 0's agent ended at once"); });
  }
  htcondor::Departures departures(slot);
  std::string answer;
  for (const size_t node : launch.nodes) answer += fmt::format("{} ", node);
  meeting.answer(answer + "\n" + order);
  const wire::Result result = leader->run();
  own_agent.reset();
  call_back.reset();
  leader.reset();
  if (keeper != 0) starters::reap_soon(loop, keeper);
  if (result.outcome() != wire::Result::STOPPED && result.outcome() != wire::Result::LOST) departures.await();
  return result.exit_code();
}

/// Whatever goes wrong before the launch, the other nodes hear of it.
int meet_and_lead(os::EventLoop& loop, const Slot& slot, const mpi::Program& own_command,
                  const std::function<HtcondorLaunch(std::span<const HtcondorNode>)>& prepare) {
  Meeting meeting(slot);
  std::vector<HtcondorNode> nodes;
  HtcondorLaunch launch;
  try {
    nodes = gather(meeting, slot, own_command);
    launch = prepare(nodes);
  } catch (const std::exception& error) {
    call_off(meeting, error);
    throw;
  }
  return lead(loop, meeting, slot, std::move(launch));
}

int run_each_node(os::EventLoop& loop, const Slot& slot, std::span<const std::string> arguments) {
  const mpi::Program command = own_node_command(slot, arguments);
  if (slot.node != 0) return follow(slot, command);
  return meet_and_lead(loop, slot, command, [&](auto nodes) { return launch_each_node(slot, nodes); });
}

}  // namespace

int run_in_htcondor(os::EventLoop& loop, std::span<const std::string> arguments,
                    const std::function<LaunchRequest()>& parse) {
  const Slot slot = htcondor::this_slot();
  if (htcondor::sends_files_at_exit(slot) && !slot.job.string("UserLog")) {
    tell_user(
        "the job has no log, so Muster cannot tell when each node's files are back, and some may be lost; add `log = "
        "job.log` to the submit file");
  }
  if (arguments.size() > 1 && arguments[0] == "--each-node") return run_each_node(loop, slot, arguments.subspan(1));
  std::optional<LaunchRequest> request;
  try {
    request = parse();
  } catch (const InputError& error) {
    // Only node 0 need have the files that the command line names.
    if (slot.node != 0) return follow(slot, {});
    Meeting meeting(slot);
    call_off(meeting, error);
    throw;
  }
  if (!request->reply.empty()) return std::fputs(request->reply.c_str(), stdout) < 0 ? exit_code::kFailed : 0;
  if (request->dry_run) {
    const std::vector<HtcondorNode> alike(slot.nodes.size(), {slot.cpus});
    if (slot.node == 0) show_map(*request, launch_request(slot, alike, *request).hosts);
    return 0;
  }
  if (slot.node != 0) return follow(slot, {});
  for (const std::string& note : request->notes) tell_user(note);
  return meet_and_lead(loop, slot, {}, [&](auto nodes) { return launch_request(slot, nodes, *request); });
}

}  // namespace muster::run
