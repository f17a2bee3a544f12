#include "launcher/run/in_job.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/os/socket.hpp"
#include "launcher/run/attached.hpp"
#include "launcher/staging/paths.hpp"
#include "launcher/variables/defaults.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::run {
namespace {

using command_line::LaunchRequest;
using rank_mapper::MapHost;

constexpr const char* kJobsAgent = "the job's agent";

std::string socket_path() { return os::environment_value("MUSTER_SOCKET"); }
std::string own_scratch() { return os::environment_value("_CONDOR_SCRATCH_DIR"); }
std::string own_work_folder() { return os::environment_value(staging::kWorkFolderVariable); }
int own_rank() { return static_cast<int>(parse_integer(os::environment_value("MUSTER_RANK")).value_or(0)); }

/// The current folder as every node would spell it. Empty if the script has stayed where it started.
std::string folder_moved_to() {
  std::error_code ignored;
  const auto real = [&](const std::string& path) { return std::filesystem::canonical(path, ignored).string(); };
  // Scratch may be inside the folder in which it started.
  std::string folder = staging::moved_path(real("."), real(own_scratch()), ".");
  folder = staging::moved_path(folder, real(os::environment_value("MUSTER_FOLDER")), ".");
  return folder == "." ? "" : folder;
}

/// The call as every node would spell it.
wire::Call describe_call(std::span<const std::string> arguments) {
  const std::string session = std::filesystem::path(socket_path()).parent_path();
  const std::string folder = folder_moved_to();
  std::string signature = folder.empty() ? "mpirun" : std::format("cd {}; mpirun", shell_quote(folder));
  for (std::string argument : arguments) {
    argument = staging::moved_path(argument, own_work_folder(), "SCRATCH");
    if (!own_scratch().empty()) argument = replace_all(argument, own_scratch(), "SCRATCH");
    signature += " " + shell_quote(replace_all(argument, session, "SESSION"));
  }
  wire::Call call;
  call.set_rank(own_rank());
  call.set_signature(signature);
  return call;
}

/// The job's hosts, narrowed to those that the request names.
std::vector<MapHost> usable_hosts(starters::Broker& job, const wire::Offer& all, const LaunchRequest& request) {
  std::map<std::string, std::vector<std::string>> aliases;
  std::vector<std::string> names;
  for (const rank_mapper::HostEntry& host : request.hosts) names.push_back(host.name);
  if (!names.empty()) {
    const wire::Offer named = job.list_hosts(names);
    for (int index = 0; index < named.hosts_size(); ++index) aliases[named.hosts(index).name()].push_back(names[index]);
  }
  std::vector<MapHost> hosts;
  for (const wire::HostCpus& host : all.hosts()) {
    hosts.push_back({.name = host.name(), .aliases = aliases[host.name()], .slots = host.cpus(), .reserved = true});
    hosts.back().aliases.push_back(host.name());
  }
  return names.empty() ? hosts : rank_mapper::narrow_hosts(hosts, request.hosts);
}

/// A call takes all the CPUs of the hosts that its ranks are on, so that they can be shared among threads. One in the
/// background has others beside it, and takes only what its ranks need.
void ask_for_cpus(LaunchRequest& request, std::span<const MapHost> hosts, wire::Reserve& reserve) {
  std::vector<int> cpus(hosts.size());
  std::transform(hosts.begin(), hosts.end(), cpus.begin(), [](const MapHost& host) { return *host.slots; });
  std::vector<int> needed = cpus;
  if (!rank_mapper::needs_topology(request.mapping)) {
    const rank_mapper::RankMap map = rank_mapper::map_ranks(request.mapping, hosts);
    needed.assign(hosts.size(), 0);
    for (const rank_mapper::RankPlace& rank : map.ranks) needed[rank.host] += request.mapping.cpus_per_rank.value_or(1);
    for (size_t host = 0; host < hosts.size(); ++host) {
      if (is_in_background() || needed[host] == 0) cpus[host] = std::min(cpus[host], needed[host]);
    }
    const int most_ranks = std::ranges::max(needed) / request.mapping.cpus_per_rank.value_or(1);
    const auto chooses_gpus = [&](const auto& program) { return !gpu_choice(request, program).empty(); };
    if (std::ranges::none_of(request.programs, chooses_gpus))
      reserve.set_gpus_per_slot(most_ranks * request.gpus_per_rank.value_or(0));
    for (size_t program = 0; program < map.program_sizes.size(); ++program) {
      request.mapping.programs[program].ranks = map.program_sizes[program];
    }
  }
  reserve.mutable_call()->set_movable(request.hosts.empty());
  for (size_t host = 0; host < hosts.size(); ++host) {
    wire::HostCpus& wanted = *reserve.add_hosts();
    wanted.set_name(hosts[host].name);
    wanted.set_cpus(cpus[host]);
    wanted.set_needed_cpus(std::min(needed[host], cpus[host]));
  }
}

int launch(starters::Broker& job, starters::Lease& lease, std::vector<MapHost> hosts, leader::Settings settings) {
  const wire::Result result = job.run(lease, std::move(hosts), std::move(settings));
  job.report(lease, result);
  return result.exit_code();
}

leader::Settings settings_for(const LaunchRequest& request, const starters::Lease& lease) {
  return attached_settings(request, [&lease](leader::Plan& plan) {
    plan.job.set_name(lease.grant.job());
    plan.job.set_caller_scratch(own_scratch());
    plan.job.set_caller_work_folder(own_work_folder());
    if (variables::was_given_default("CUDA_VISIBLE_DEVICES")) hide_unreserved_gpus(plan);
  });
}

int lead(starters::Broker& job, LaunchRequest request, wire::Reserve reserve) {
  for (const std::string& note : request.notes) tell_user(note);
  const wire::Offer all = job.list_hosts({});
  const std::vector<MapHost> usable = usable_hosts(job, all, request);
  if (!is_in_background()) spread_over_reservation(request, usable.size());
  if (request.dry_run) {
    show_map(request, usable);
    return 0;
  }
  ask_for_cpus(request, usable, reserve);
  starters::Lease lease = job.reserve(reserve, all.one_machine());
  std::vector<MapHost> hosts = starters::reserved_hosts(lease.grant);
  for (size_t host = 0; !reserve.call().movable() && host < hosts.size(); ++host) {
    hosts[host].aliases = usable[host].aliases;
    hosts[host].rank_limit = usable[host].rank_limit;
  }
  leader::Settings settings = settings_for(request, lease);
  // The hosts that got no CPUs are there for MPI_Comm_spawn.
  settings.make_plan = [&, make_plan = std::move(settings.make_plan)](std::span<const MapHost> ready) {
    std::optional<leader::Plan> plan = make_plan(ready);
    for (size_t host = 0; hosts.size() == usable.size() && host < usable.size(); ++host)
      plan->spawn_cpus.push_back(*usable[host].slots);
    return plan;
  };
  return launch(job, lease, hosts, std::move(settings));
}

void send_call(starters::Broker& job, const wire::Reserve& reserve) {
  wire::ToBroker message;
  *message.mutable_reserve() = reserve;
  job.send(message);
}

}  // namespace

bool is_inside_job() { return !socket_path().empty(); }

os::Fd connect_to_job() {
  os::Fd socket = os::connect_unix(socket_path());
  if (socket) return socket;
  throw Failure(
      std::format("this process has the environment of job {}, which is over or on another host; unset "
                  "MUSTER_SOCKET to launch outside it",
                  os::environment_value("MUSTER_JOB")));
}

int run_inside_job(os::EventLoop& loop, std::span<const std::string> arguments,
                   const std::function<LaunchRequest()>& parse) {
  starters::Broker job(loop, connect_to_job(), kJobsAgent);
  wire::Reserve reserve;
  *reserve.mutable_call() = describe_call(arguments);
  std::optional<LaunchRequest> request;
  try {
    request = parse();
    if (!request->reply.empty()) return std::fputs(request->reply.c_str(), stdout) < 0 ? exit_code::kFailed : 0;
    if (own_rank() == 0 || request->dry_run) return lead(job, std::move(*request), reserve);
  } catch (const InputError&) {
    // Only node 0 need have the files that the call names. If it fails too, the others must hear of that.
    if (own_rank() == 0) {
      wire::Result refused;
      refused.set_exit_code(exit_code::kBadInput);
      send_call(job, reserve);
      job.report({}, refused);
      throw;
    }
  }
  // Node 0's call passes these on to the ranks.
  for (const int signal : {SIGUSR1, SIGUSR2}) std::signal(signal, SIG_IGN);
  send_call(job, reserve);
  return job.receive().shared_exit_code();
}

int exec_in_job(starters::Broker& job, const std::string& place, wire::Call::Kind kind,
                const command_line::Caller& caller, std::vector<std::string> command) {
  LaunchRequest request{.programs = {{std::move(command), caller.folder}}, .environment = caller.environment};
  request.mapping.programs = {{.ranks = 1}};
  wire::Reserve reserve;
  reserve.mutable_call()->set_kind(kind);
  reserve.add_hosts()->set_name(place);
  starters::Lease lease = job.reserve(reserve, job.list_hosts({&place, 1}).one_machine());
  leader::Settings settings = settings_for(request, lease);
  settings.quiet = true;
  return launch(job, lease, starters::reserved_hosts(lease.grant), std::move(settings));
}

int stand_in_for_ssh(os::EventLoop& loop, std::span<const std::string> arguments, const command_line::Caller& caller) {
  while (!arguments.empty() && arguments[0].starts_with('-')) arguments = arguments.subspan(1);
  if (arguments.size() < 2 || !is_inside_job()) throw InputError("usage, inside a job: muster-rsh HOST COMMAND...");
  starters::Broker job(loop, connect_to_job(), kJobsAgent);
  if (own_rank() == 0) {
    return exec_in_job(job, arguments[0], wire::Call::ON_HOST, caller,
                       {"/bin/sh", "-c", join(arguments.subspan(1), " ")});
  }
  wire::ToBroker message;
  message.set_fail_job(std::format(
      "node {} started a real mpirun, so every node would run a world of its own. Call it as plain `mpirun`, with no "
      "path and no module in front of Muster's on PATH; or call it on node 0 alone: if [ \"$MUSTER_RANK\" = 0 ]",
      own_rank()));
  job.send(message);
  job.receive();  // Until the job ends us. Hydra would hang if we merely failed.
  return exit_code::kCouldNotRun;
}

}  // namespace muster::run
