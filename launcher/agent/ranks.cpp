#include "launcher/agent/ranks.hpp"

#include <fcntl.h>
#include <pty.h>
#include <sys/wait.h>

#include <csignal>
#include <set>

#include "launcher/agent/process_tree.hpp"
#include "launcher/os/failure.hpp"

namespace muster::agent {
namespace {

constexpr size_t kDescriptorsPerRank = 5;
constexpr size_t kOwnDescriptors = 128;

/// A terminal makes C libraries flush each line. It is raw, so that it changes no byte. Hosts have only so many.
os::Pipe make_output_pipe(bool as_terminal) {
  termios raw{};
  ::cfmakeraw(&raw);
  int ours = -1;
  int theirs = -1;
  if (!as_terminal || ::openpty(&ours, &theirs, nullptr, &raw, nullptr) != 0) return os::make_pipe();
  return {os::Fd(ours), os::Fd(theirs)};
}

meter::Meter::Setup meter_setup(const JobContext& context, wire::Link& leader) {
  meter::Meter::Setup setup{.nested = context.session.is_guest,
                            .on_over_memory = [&leader](const std::string& figures) {
                              wire::ToLeader message;
                              message.set_over_memory(figures);
                              leader.send(message);
                            }};
  if (!context.order.cpus().empty()) setup.reserved_cpus = context.cpus;
  if (!context.job.memory().empty()) setup.memory = context.job.memory().at(static_cast<int>(context.order.index()));
  return setup;
}

}  // namespace

void send_event(wire::Link& leader, const mpi::Process& process, wire::RankEvent::Kind kind, int code) {
  wire::ToLeader message;
  *message.mutable_event()->mutable_process() = process;
  message.mutable_event()->set_kind(kind);
  message.mutable_event()->set_code(code);
  leader.send(message);
}

Ranks::Ranks(os::EventLoop& loop, wire::Link& leader, pmix_server::Host& host, const JobContext& context,
             os::Callback on_output_end)
    : loop_(loop),
      leader_(leader),
      host_(host),
      context_(context),
      on_output_end_(std::move(on_output_end)),
      meter_(loop, meter_setup(context, leader)) {
  credit_.add(context.job.output_window());
}

wire::Started Ranks::start(const wire::Launch& launch) {
  wire::Started started;
  started.set_world(launch.world().id());
  os::allow_open_files((ranks_.size() + launch.ranks_size()) * kDescriptorsPerRank + kOwnDescriptors);
  if (context_.order.mpi()) serve_pmi1(launch);
  std::map<uint32_t, PreparedProgram> programs;
  for (int local_rank = 0; local_rank < launch.ranks_size(); ++local_rank) {
    const wire::Launch::Rank& rank = launch.ranks(local_rank);
    try {
      const auto [entry, is_new] = programs.try_emplace(rank.program());
      PreparedProgram& program = entry->second;
      if (is_new) program = prepare_program(context_, launch.programs().at(rank.program()), launch.crowded());
      if (!program.library.empty()) started.set_library(program.library);
      if (!program.notice.empty()) started.set_notice(program.notice);
      start_rank(launch, local_rank, program);
    } catch (const std::exception& error) {
      started.set_failure(error.what());
      started.set_failed_rank(rank.rank());
      started.set_exit_code(exit_code_of(error));
      break;
    }
  }
  return started;
}

void Ranks::serve_pmi1(const wire::Launch& launch) {
  std::map<int, uint32_t> programs;
  for (const wire::Launch::Rank& rank : launch.ranks()) programs[rank.rank()] = rank.program_number();
  const uint32_t world = launch.world().id();
  pmi_servers_.try_emplace(
      world, host_, launch.world(), context_.job.tag(), programs,
      [this, world](int rank, const std::string& line) { pmi_sockets_.at({world, rank}).send(line); });
}

void Ranks::start_rank(const wire::Launch& launch, int local_rank, const PreparedProgram& program) {
  const uint32_t world = launch.world().id();
  const int number = launch.ranks(local_rank).rank();
  os::Command command = rank_command(context_, program, launch, local_rank);
  if (world == 0) {
    const auto [node, is_new] = nodes_.try_emplace(launch.ranks(local_rank).node(), command);
    if (!is_new) node->second.cpus.insert(node->second.cpus.end(), command.cpus.begin(), command.cpus.end());
  }
  os::Pipe input = launch.ranks(local_rank).takes_input() ? os::make_pipe() : os::Pipe();
  os::Pipe output = make_output_pipe(context_.job.terminal());
  os::Pipe error = os::make_pipe();
  command.descriptors = {input.read.get(), output.write.get(), error.write.get()};
  std::pair<os::Fd, os::Fd> pmi;
  if (context_.order.mpi()) {
    pmi = os::make_socket_pair();
    command.descriptors.push_back(pmi.second.get());
  }
  // Linux may schedule each session as a unit, and then a rank that yields its core would not yield it to its peer.
  command.leads = os::Command::kGroup;
  rank_mapper::CpuList cpus = command.cpus;
  const pid_t pid = start_program(std::move(command));
  Rank& rank = ranks_[pid] = {.process = pmix_server::process_of(world, number)};
  meter_.add_rank(pid, rank.process, launch.ranks(local_rank).cpu_count(), std::move(cpus));

  OutputPipe::Setup setup{loop_, leader_, credit_, world == 0 && launch.world().host_of_rank_size() == 1, [this] {
                            --open_streams_;
                            on_output_end_();
                          }};
  if (input.write)
    setup.awaits_input = [this, pid, number] { return waits_to_read(pid, inputs_.at(number).descriptor()); };
  outputs_.emplace_back(setup, rank.process, false, std::move(output.read));
  outputs_.emplace_back(setup, rank.process, true, std::move(error.read));
  open_streams_ += 2;
  if (input.write) {
    inputs_.try_emplace(number, loop_, std::move(input.write), [this, number](size_t bytes) {
      wire::ToLeader message;
      message.mutable_input_credit()->set_rank(number);
      message.mutable_input_credit()->set_bytes(bytes);
      leader_.send(message);
    });
  }
  if (pmi.first) {
    auto serve = [this, world, number](std::string_view bytes) {
      return pmi_servers_.at(world).receive(number, bytes);
    };
    rank.pmi = &pmi_sockets_.try_emplace({world, number}, loop_, std::move(pmi.first), serve).first->second;
  }
}

void Ranks::add_input(const wire::Input& input) {
  if (const auto found = inputs_.find(input.rank()); found != inputs_.end())
    found->second.add(input.data(), input.ends());
}

void Ranks::drain_output() {
  for (OutputPipe& output : outputs_) output.drain();
}

void Ranks::reap() {
  int status = 0;
  for (pid_t child = 0; (child = meter_.reap(status)) > 0;) {
    const auto found = ranks_.find(child);
    if (found == ranks_.end() || !std::exchange(found->second.running, false)) continue;
    const Rank& rank = found->second;
    // What it said before it ended must be reported first: its last PMI-1 line, and upcalls that are already posted.
    if (rank.pmi != nullptr) rank.pmi->read();
    host_.post([this, &rank, status] {
      send_event(leader_, rank.process, rank.ended_by_us ? wire::RankEvent::ENDED_BY_US : wire::RankEvent::EXITED,
                 status);
    });
  }
}

void Ranks::forward_signal(int signal) {
  for (const auto& [pid, rank] : ranks_) {
    if (rank.running) ::killpg(pid, signal);
  }
}

void Ranks::excuse_living() {
  for (auto& [pid, rank] : ranks_) {
    if (rank.running && !rank.ended_by_us) rank.ended_by_us = !meter::read_stat(pid).dying;
  }
}

void Ranks::signal_to_end(int signal) {
  excuse_living();
  // By whole groups, which also reaches a child that was forked a moment after we looked.
  const std::vector<meter::Stat> processes = descendants();
  std::set<pid_t> groups;
  for (const meter::Stat& process : processes) {
    if (is_attached(process) && groups.insert(process.group).second) ::killpg(process.group, signal);
  }
  for (const meter::Stat& process : processes) {
    if (process.state == 'T') ::kill(process.pid, SIGCONT);
  }
}

std::map<pid_t, int> Ranks::first_world() const {
  std::map<pid_t, int> numbers;
  for (const auto& [pid, rank] : ranks_) {
    if (rank.process.world() == 0) numbers[pid] = rank.process.rank();
  }
  return numbers;
}

}  // namespace muster::agent
