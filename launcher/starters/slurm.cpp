#include "launcher/starters/slurm.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <format>

#include "launcher/os/capture.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/starters/call_back.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::starters {
namespace {

using rank_mapper::MapHost;

constexpr const char* kNodeList = "SLURM_JOB_NODELIST";

constexpr std::string_view kStepOptions =
    "--ntasks-per-node=1 --whole --overlap --mpi=none --cpu-bind=none --input=all --kill-on-bad-exit=0 --wait=0 "
    "--chdir=/ --job-name=muster";

/// Each task is this shell, which prints its node's name and its agent's last words once keeper and agent have both
/// gone. Slurm's own way to notice a failed task kills the others, and their keepers could then clear nothing away.
constexpr const char* kTaskScript =
    R"(trap : HUP INT TERM USR1 USR2; set -f; said=$("$@" 2>&1); echo "$SLURMD_NODENAME" $said)";

/// What describes the user's tasks would give an agent one task's share of its node, or send its words elsewhere.
constexpr std::array kTaskSettings = {"SLURM_DISTRIBUTION", "SLURM_HOSTFILE", "SLURM_EXACT",
                                      "SLURM_EXCLUSIVE",    "SLURM_LABELIO",  "SLURM_STDOUTMODE",
                                      "SLURM_STDERRMODE",   "SRUN_OUTPUT",    "SRUN_ERROR"};

/// "4(x2),1" is 4, 4 and 1.
std::vector<int> counts_in(const char* variable, size_t nodes) {
  const std::string text = os::environment_value(variable);
  std::vector<int> counts;
  for (const std::string_view run : words(text, ",")) {
    const std::vector<std::string_view> parts = words(run, "(x)");
    if (parts.empty() || counts.size() > nodes) break;
    counts.insert(counts.end(), parts.size() > 1 ? rank_mapper::parse_count(parts[1], variable) : 1,
                  rank_mapper::parse_count(parts[0], variable));
  }
  return counts;
}

/// Short, unless -H has changed it.
std::string node_list(std::span<const MapHost> hosts) {
  std::vector<std::string> names;
  for (const MapHost& host : hosts) names.push_back(host.name);
  const std::string whole = os::environment_value(kNodeList);
  const bool is_whole =
      std::ranges::equal(rank_mapper::parse_host_list(whole), names, {}, &rank_mapper::HostEntry::name);
  return is_whole ? whole : join(names, ",");
}

os::Environment srun_environment() {
  os::Environment environment = os::current_environment();
  std::erase_if(environment, [](const auto& variable) {
    const std::string& name = variable.first;
    return (name.starts_with("SLURM_") || name.starts_with("SRUN_")) &&
           (name.ends_with("_PER_TASK") || name.starts_with("SLURM_NTASKS") || name.starts_with("SLURM_CPU_BIND") ||
            std::ranges::contains(kTaskSettings, name));
  });
  return environment;
}

std::string explain(const std::string& errors) {
  std::vector<std::string> lines;
  for (const std::string_view line : words(errors, "\n")) {
    if (lines.size() < 3 && !line.contains("cpu-bind")) lines.emplace_back(line);
  }
  return std::format("srun could not start {} on every node: {}", agent_program(), join(lines, "; "));
}

/// Such as "*** STEP 7.0 ON node1 CANCELLED AT ... DUE TO TIME LIMIT ***".
void pass_on_verdicts(const std::string& errors) {
  for (const std::string_view line : words(errors, "\n")) {
    if (line.contains("***") || line.contains("oom")) tell_user(line);
  }
}

/// Tells the leader of each agent that has ended, as kTaskScript reports them.
class TaskEnds {
 public:
  TaskEnds(os::EventLoop& loop, os::Fd reports, std::span<const MapHost> hosts, std::optional<leader::Leader>& leader)
      : reports_(std::move(reports)), watch_(loop, reports_.get()), leader_(leader) {
    for (const MapHost& host : hosts) index_of_.emplace(host.name, index_of_.size());
    watch_.when_readable([this] { read(); });
  }

  /// False if there was nothing to read.
  bool read() {
    std::array<char, 4096> buffer{};
    const ssize_t count = ::read(reports_.get(), buffer.data(), buffer.size());
    if (count != 0) watch_.when_readable([this] { read(); });
    unread_.append(buffer.data(), std::max<ssize_t>(count, 0));
    for (size_t end = 0; (end = unread_.find('\n')) != std::string::npos; unread_.erase(0, end + 1))
      take(unread_.substr(0, end));
    return count > 0;
  }

 private:
  void take(const std::string& line) {
    const std::string node = line.substr(0, line.find(' '));
    const auto found = index_of_.find(node);
    if (!leader_ || found == index_of_.end()) return;
    const std::string said = told_by_child(line.substr(node.size()));
    const bool is_missing = said.contains(agent_program());
    leader_->agent_ended(found->second,
                         std::format("cannot use {}: {}{}", node, said.empty() ? "its agent ended" : said,
                                     is_missing ? "; install Muster at the same path there" : ""));
  }

  os::Fd reports_;
  os::Watch watch_;
  std::optional<leader::Leader>& leader_;
  std::map<std::string, size_t> index_of_;
  std::string unread_;
};

}  // namespace

bool is_inside_slurm() {
  if (!os::environment_value("SLURM_JOB_NODELIST_HET_GROUP_1").empty())
    throw InputError(
        "this is a heterogeneous Slurm job, which Muster cannot span; ask for one allocation, or use srun");
  return !os::environment_value("SLURM_JOB_ID").empty() && !os::environment_value(kNodeList).empty();
}

std::vector<MapHost> slurm_allocation() {
  const std::vector<rank_mapper::HostEntry> nodes = rank_mapper::parse_host_list(os::environment_value(kNodeList));
  const std::vector<int> cpus = counts_in("SLURM_JOB_CPUS_PER_NODE", nodes.size());
  if (cpus.size() != nodes.size()) {
    throw InputError(std::format("SLURM_JOB_CPUS_PER_NODE describes {}, and {} names {}; leave both as Slurm set them",
                                 count_of(std::ssize(cpus), "node"), kNodeList, nodes.size()));
  }
  // Inside a step, as in `srun --pty bash`, the tasks are that step's, and say nothing of the job.
  const bool in_step = !os::environment_value("SLURM_STEP_NUM_TASKS").empty();
  const std::vector<int> tasks = counts_in("SLURM_TASKS_PER_NODE", nodes.size());
  std::vector<MapHost> hosts;
  for (const rank_mapper::HostEntry& node : nodes) {
    const size_t index = hosts.size();
    hosts.push_back({.name = node.name, .aliases = {node.name}, .slots = cpus[index], .reserved = true});
    if (!in_step && tasks.size() == nodes.size()) hosts.back().rank_limit = tasks[index];
  }
  return hosts;
}

wire::Result run_with_srun(os::EventLoop& loop, const std::vector<MapHost>& hosts, leader::Settings settings) {
  const size_t count = hosts.size();
  const std::string nodes = node_list(hosts);
  std::optional<leader::Leader> leader(std::in_place, loop, hosts, std::move(settings));
  os::Pipe reports = os::make_pipe();
  TaskEnds ends(loop, std::move(reports.read), hosts, leader);
  std::optional<CallBack> call_back(std::in_place, loop, *leader);
  // srun copies its standard input to every task.
  const os::Fd order = os::memory_file(call_back->order());
  const os::Fd errors = os::memory_file();
  std::vector<std::string> command = {"srun", std::format("--nodes={}", count), std::format("--ntasks={}", count),
                                      "--nodelist=" + nodes};
  for (const std::string_view option : words(kStepOptions)) command.emplace_back(option);
  command.insert(command.end(), {"/bin/sh", "-c", kTaskScript, "sh", agent_program(), "srun", nodes});
  const pid_t srun = os::spawn({.arguments = command,
                                .environment = srun_environment(),
                                .descriptors = {order.get(), reports.write.get(), errors.get()}});
  reports.write.reset();
  const os::ExitWatch step(loop, srun, [&] {
    while (ends.read()) continue;
    const std::string why = explain(os::read_memory_file(errors));
    for (size_t index = 0; leader && index < count; ++index) leader->agent_ended(index, why);
  });
  wire::Result result = leader->run();
  call_back.reset();
  leader.reset();
  if (!reap_soon(loop, srun)) step.send_signal(SIGTERM);
  if (result.exit_code() != 0) pass_on_verdicts(os::read_memory_file(errors));
  return result;
}

}  // namespace muster::starters
