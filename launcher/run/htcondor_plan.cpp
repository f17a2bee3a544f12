#include "launcher/run/htcondor_plan.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <numeric>

#include "launcher/os/process.hpp"
#include "launcher/run/attached.hpp"
#include "launcher/run/submitted_plan.hpp"
#include "launcher/staging/paths.hpp"
#include "launcher/variables/outer_job.hpp"
#include "rank_mapper/text.hpp"

namespace muster::run {
namespace {

namespace fs = std::filesystem;
using htcondor::Slot;
using rank_mapper::MapHost;

std::string machine_of(const std::string& slot_name) { return slot_name.substr(slot_name.rfind('@') + 1); }

/// A machine's first slot goes by the machine's name, and any other as "slot2.node1".
std::vector<MapHost> hosts_of(const Slot& slot, std::span<const HtcondorNode> nodes) {
  std::map<std::string, int> seen;
  std::vector<MapHost> hosts;
  for (const std::string& slot_name : slot.nodes) {
    const std::string machine = machine_of(slot_name);
    const std::string name = seen[machine]++ == 0 ? machine : replace_all(slot_name, "@", ".");
    hosts.push_back({.name = name, .aliases = {name}, .slots = nodes[hosts.size()].cpus, .reserved = true});
  }
  return hosts;
}

/// -H names machines, and a count there is for all of a machine's slots together.
void narrow(const Slot& slot, std::span<const rank_mapper::HostEntry> wanted, HtcondorLaunch& launch) {
  std::map<std::string, std::vector<size_t>> nodes_on;
  std::vector<MapHost> machines;
  for (const size_t node : std::exchange(launch.nodes, {})) {
    const std::string name = machine_of(slot.nodes[node]);
    if (nodes_on[name].empty()) machines.push_back({.name = name, .aliases = {name.substr(0, name.find('.'))}});
    nodes_on[name].push_back(node);
  }
  const std::vector<MapHost> all = std::exchange(launch.hosts, {});
  for (const MapHost& machine : rank_mapper::narrow_hosts(machines, wanted)) {
    const std::vector<size_t>& nodes = nodes_on[machine.name];
    for (int place = 0, count = static_cast<int>(nodes.size()); place < count; ++place) {
      MapHost host = all[nodes[place]];
      if (machine.rank_limit) host.rank_limit = (*machine.rank_limit + count - 1 - place) / count;
      if (host.rank_limit == 0) break;
      if (place == 0) host.aliases.push_back(machine.aliases[0]);
      launch.hosts.push_back(std::move(host));
      launch.nodes.push_back(nodes[place]);
    }
  }
}

HtcondorLaunch on_every_node(const Slot& slot, std::span<const HtcondorNode> nodes) {
  HtcondorLaunch launch{.nodes = std::vector<size_t>(nodes.size()), .hosts = hosts_of(slot, nodes)};
  std::iota(launch.nodes.begin(), launch.nodes.end(), 0);
  return launch;
}

/// HTCondor 23 sets neither, and Open MPI 5 does not start without a home.
void add_account_variables(os::Environment& environment) {
  const passwd* account = ::getpwuid(::geteuid());
  environment.emplace("HOME", account != nullptr ? account->pw_dir : "/");
  if (account != nullptr) environment.emplace("USER", account->pw_name);
}

void describe_job(const Slot& slot, wire::Job& job) {
  job.set_name(std::format("{}.{}", slot.job.integer("ClusterId").value_or(0), slot.job.integer("ProcId").value_or(0)));
  if (slot.job.boolean("MusterVisibleCpus").value_or(false)) job.set_visible_cpus(true);
}

void set_ending(const Slot& slot, leader::Settings& settings) {
  settings.end_signal = os::parse_signal(slot.job.string("KillSig").value_or("")).value_or(SIGTERM);
  settings.grace = std::chrono::seconds(1);  // HTCondor wants the slots back within two.
}

/// Shell text that gives a command one of this process's own files, if that is a plain one.
std::string redirection(int descriptor, std::string_view sign) {
  const std::string file = htcondor::file_behind(descriptor);
  return file.empty() ? "" : std::format(" {}{}{}", descriptor, sign, shell_quote(file));
}

}  // namespace

HtcondorLaunch launch_request(const Slot& slot, std::span<const HtcondorNode> nodes,
                              command_line::LaunchRequest& request) {
  HtcondorLaunch launch = on_every_node(slot, nodes);
  rank_mapper::MapRequest& mapping = request.mapping;
  if (const int ranks = static_cast<int>(slot.job.integer("MusterRanksPerSlot").value_or(0));
      ranks > 0 && !mapping.ranks_per_host) {
    for (MapHost& host : launch.hosts) host.rank_limit = ranks;
    if (!mapping.cpus_per_rank) mapping.cpus_per_rank = std::max(slot.cpus / ranks, 1);
  } else {
    spread_over_reservation(request, launch.hosts.size());
  }
  if (!request.hosts.empty()) narrow(slot, request.hosts, launch);
  add_account_variables(request.environment);
  // With IF_NEEDED, some nodes may work in the job's own folder and others in scratch.
  const bool is_mixed = std::ranges::any_of(
      nodes, [&](const HtcondorNode& node) { return node.transfers_files != slot.transfers_files; });
  launch.settings = attached_settings(request, [&slot, is_mixed](leader::Plan& plan) {
    describe_job(slot, plan.job);
    if (is_mixed) plan.job.set_caller_work_folder(slot.folder);
    plan.job.set_caller_scratch(slot.scratch);
    plan.job.set_folder_first(true);
  });
  set_ending(slot, launch.settings);
  return launch;
}

HtcondorLaunch launch_each_node(const Slot& slot, std::span<const HtcondorNode> nodes) {
  HtcondorLaunch launch = on_every_node(slot, nodes);
  launch.settings.make_plan = [&slot, nodes, mask = os::current_umask()](std::span<const MapHost> hosts) {
    leader::Plan plan{.map = rank_mapper::map_ranks({.programs = {{}}, .ranks_per_host = 1}, hosts),
                      .program_per_rank = true};
    for (const HtcondorNode& node : nodes) plan.programs.push_back(node.command);
    plan.streams = [](int) {
      return leader::RankStreams{.output = {{.descriptor = STDOUT_FILENO}}, .error = {{.descriptor = STDERR_FILENO}}};
    };
    describe_job(slot, plan.job);
    plan.job.set_umask(mask);
    return plan;
  };
  launch.settings.messages = {.descriptor = STDERR_FILENO};
  set_ending(slot, launch.settings);
  // HTCondor itself is told to wait for all nodes, so that their files come back.
  classad::Ad policy;
  policy.set_string("ParallelShutdownPolicy", slot.job.string("MusterShutdownPolicy").value_or(""));
  launch.settings.shutdown = shutdown_policy(policy);
  return launch;
}

mpi::Program own_node_command(const Slot& slot, std::span<const std::string> arguments) {
  command_line::Program program{{arguments.begin(), arguments.end()}, fs::current_path(), os::current_environment()};
  variables::remove_slot_wide_thread_variables(program.environment);
  add_account_variables(program.environment);
  program.environment[staging::kWorkFolderVariable] = program.folder;
  const fs::path copy = slot.scratch / fs::path(arguments[0]).filename();
  if (slot.transfers_files && fs::is_regular_file(copy)) {
    fs::permissions(copy, fs::perms::owner_exec, fs::perm_options::add);
    program.arguments[0] = copy;
  }
  // Streams that all nodes share go through node 0.
  std::string own_files = redirection(STDIN_FILENO, "<");
  if (slot.job.boolean(htcondor::kOwnOutput).value_or(false)) own_files += redirection(STDOUT_FILENO, ">>");
  if (slot.job.boolean(htcondor::kOwnError).value_or(false)) own_files += redirection(STDERR_FILENO, ">>");
  if (!own_files.empty()) {
    program.arguments.insert(program.arguments.begin(), {"/bin/bash", "-pc", "exec \"$@\"" + own_files, "muster"});
  }
  return to_message(program);
}

}  // namespace muster::run
