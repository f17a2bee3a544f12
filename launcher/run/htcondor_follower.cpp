#include "launcher/run/htcondor_follower.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "launcher/htcondor/outputs.hpp"
#include "launcher/os/capture.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/starters/call_back.hpp"
#include "rank_mapper/text.hpp"

namespace muster::run {
namespace {

using htcondor::Meeting;
using htcondor::Note;
using htcondor::Slot;

/// HTCondor signals all nodes at about the same time. Node 0 gets this long to end the job as a whole.
constexpr std::chrono::milliseconds kLeadersTurn{300};

Note arrival_note(const HtcondorNode& node) {
  Note note{.bytes = node.command.SerializeAsString()};
  note.facts.set_integer("Cpus", node.cpus);
  note.facts.set_boolean("TransfersFiles", node.transfers_files);
  note.facts.set_boolean("InScript", node.is_in_script);
  return note;
}

struct AgentEnd {
  /// The signal by which HTCondor told this node to stop, if it did.
  int signal = 0;
  std::string failure;
};

AgentEnd run_agent(os::EventLoop& loop, const Slot& slot, size_t index, const std::string& order) {
  const os::Fd input = os::memory_file(order);
  const os::Fd errors = os::memory_file();
  // It closes when keeper and agent have both gone. HTCondor would kill the one that is still clearing up.
  os::Pipe life = os::make_pipe();
  pid_t keeper = 0;
  AgentEnd end;
  os::Timer stop(loop);
  const os::Signals signals(loop, {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}, [&](int signal) {
    if (signal == SIGUSR1 || signal == SIGUSR2) return;  // Node 0 passes them on.
    if (std::exchange(end.signal, signal) == 0) stop.start(kLeadersTurn, [&] { ::kill(keeper, SIGTERM); });
  });
  keeper = os::spawn(
      {.arguments = htcondor_agent_command(slot, index), .descriptors = {input.get(), life.write.get(), errors.get()}});
  life.write.reset();
  os::Watch watch(loop, life.read.get());
  watch.when_readable([&] { loop.stop(); });
  loop.run();
  if (os::wait_for(keeper) == 0) return end;
  const std::string said = told_by_child(os::read_memory_file(errors));
  end.failure = said.empty() ? "its agent was killed" : said;
  return end;
}

int exit_code_in(const std::optional<Note>& note) {
  const std::optional<int64_t> code = note ? note->facts.integer(kExitCodeFact) : std::nullopt;
  return static_cast<int>(code.value_or(exit_code::kCouldNotRun));
}

}  // namespace

HtcondorNode own_node(const Slot& slot, mpi::Program command) {
  return {slot.cpus, slot.transfers_files, !slot.is_executable, std::move(command)};
}

HtcondorNode node_from_arrival(const Note& note) {
  HtcondorNode node{static_cast<int>(note.facts.integer("Cpus").value_or(1)),
                    note.facts.boolean("TransfersFiles").value_or(false),
                    note.facts.boolean("InScript").value_or(false)};
  if (!node.command.ParseFromString(note.bytes)) throw Failure("a node runs another version of Muster");
  return node;
}

Note departure_note(const Slot& slot) {
  std::string made;
  std::string lacked;
  for (const auto& [name, exists] : htcondor::named_outputs(slot)) (exists ? made : lacked) += name + ",";
  Note note;
  note.facts.set_string(kMadeFact, made);
  note.facts.set_string(kLackedFact, lacked);
  return note;
}

std::vector<std::string> htcondor_agent_command(const Slot& slot, size_t index) {
  return {starters::agent_program(), "htcondor", std::to_string(index), std::to_string(slot.cpus)};
}

int follow_first_node(os::EventLoop& loop, const Slot& slot, mpi::Program command) {
  Meeting meeting(slot);
  meeting.post(Meeting::Round::kArrival, arrival_note(own_node(slot, std::move(command))));
  const Note answer = meeting.await_arrival(0);
  const std::optional<std::string> list = answer.facts.string(kNodesFact);
  if (!list) {
    // This node's copy of the error file may be the one that stays.
    if (slot.transfers_files && !slot.is_executable) tell_user(answer.bytes);
    return exit_code_in(answer);
  }
  const std::vector<std::string_view> nodes = words(*list);
  const auto own = std::ranges::find(nodes, std::to_string(slot.node));
  const AgentEnd end = own != nodes.end() ? run_agent(loop, slot, own - nodes.begin(), answer.bytes) : AgentEnd();
  if (end.signal != 0) return exit_code::kSignalBase + end.signal;
  htcondor::obey_signals();
  Note farewell = departure_note(slot);
  if (!end.failure.empty()) farewell.facts.set_string(kFailureFact, end.failure);
  const int own_code = slot.is_executable && end.failure.empty() ? 0 : exit_code::kCouldNotRun;
  try {
    meeting.post(Meeting::Round::kDeparture, farewell);
    if (slot.is_executable) return own_code;
    // A node that takes no part waits for the whole launch.
    const Meeting::Duration limit = own != nodes.end() ? std::chrono::minutes(10) : Meeting::Duration::max();
    return exit_code_in(meeting.await_departure(0, std::chrono::steady_clock::now(), limit));
  } catch (const htcondor::SubmitHostGone&) {
    return own_code;  // Node 0 need not wait for this note, and has spoken for the job.
  }
}

}  // namespace muster::run
