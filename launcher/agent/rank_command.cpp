#include "launcher/agent/rank_command.hpp"

#include <unistd.h>

#include <filesystem>
#include <format>
#include <fstream>

#include "launcher/agent/other_launchers.hpp"
#include "launcher/agent/site_slot.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/socket.hpp"
#include "launcher/staging/paths.hpp"
#include "launcher/variables/defaults.hpp"
#include "launcher/variables/gpus.hpp"
#include "launcher/variables/threads.hpp"
#include "launcher/variables/visible_cpus.hpp"
#include "pmix_server/linked_library.hpp"
#include "pmix_server/server.hpp"
#include "pmix_server/tuning.hpp"
#include "rank_mapper/text.hpp"

namespace muster::agent {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDefaultPath = "/usr/local/bin:/usr/bin:/bin";

/// The caller's scratch folder stands for this host's.
std::string localized(const JobContext& context, std::string text) {
  const std::string& theirs = context.job.caller_scratch();
  const std::string& ours = context.session.outer_scratch;
  return theirs.empty() || ours.empty() ? text : replace_all(text, theirs, ours);
}

/// So does its working folder, which may be scratch on one host and the job's own folder on another.
std::string localized_path(const JobContext& context, const std::string& path) {
  const std::optional<std::string> rest = staging::part_after(context.job.caller_work_folder(), path);
  return rest && !context.order.work_folder().empty() ? context.order.work_folder() + *rest : localized(context, path);
}

os::Environment base_environment(const JobContext& context, const mpi::Program& program) {
  os::Environment environment;
  const wire::AgentOrder::Surroundings& slot = context.order.slot();
  for (int index = 0; index < slot.names_size(); ++index) environment[slot.names(index)] = slot.values().at(index);
  for (const auto* entries : {&context.job.environment(), &program.environment()}) {
    for (const mpi::Entry& entry : *entries) {
      if (!pmix_server::is_launcher_variable(entry.name()))
        environment[entry.name()] = localized(context, entry.value());
    }
  }
  if (environment.contains("HOSTNAME")) environment["HOSTNAME"] = os::host_name();
  const std::string wrappers = os::installed_path("libexec/muster/bin") + ":";
  std::string& path = environment.try_emplace("PATH", kDefaultPath).first->second;
  if (!path.starts_with(wrappers)) path.insert(0, wrappers);
  return environment;
}

bool is_folder(const std::string& path) { return ::access((path + "/.").c_str(), X_OK) == 0; }

std::string choose_folder(const JobContext& context, const mpi::Program& program, const os::Environment& environment,
                          std::string& notice) {
  std::string folder =
      context.order.has_slot() ? context.order.slot().folder() : localized_path(context, program.folder());
  if (is_folder(folder)) return folder;
  const std::string why = error_text(errno);
  if (program.folder() != context.job.optional_folder()) {
    throw Failure(std::format("cannot enter the folder {}: {}", folder, why));
  }
  const auto home = environment.find("HOME");
  std::string instead = home != environment.end() && is_folder(home->second) ? home->second : "/";
  notice = std::format("cannot enter {} ({}), so ranks there start in {}", folder, why, instead);
  return instead;
}

std::string find_program(const std::string& name, const std::string& folder, const std::string& path,
                         bool folder_first) {
  if (name.contains('/')) return fs::path(folder) / name;
  if (auto found = os::find_program(name, folder_first ? ".:" + path : path + ":.", folder)) return *found;
  std::string nearby = fs::path(folder) / name;
  if (!name.empty() && ::access(nearby.c_str(), F_OK) == 0) return nearby;  // Starting it will say what is wrong.
  throw Failure(std::format("cannot find {} in {} or on PATH; check the name, and that this host has it", name, folder),
                exit_code::kNotFound);
}

/// The library of the program, or of one that its first arguments name, as in `env X=1 ./app`. A script or a tool can
/// choose any library later, and is then not tuned for one; Python's own search path does say where mpi4py will look.
pmix_server::LinkedLibrary library_of(const os::Command& command) {
  const os::Environment& environment = *command.environment;
  const auto variable = environment.find("LD_LIBRARY_PATH");
  const std::string library_path = variable != environment.end() ? variable->second : "";
  const auto own = pmix_server::linked_mpi_library(command.program, library_path);
  if (own && (!own->name.empty() || fs::path(command.program).filename().string().starts_with("python"))) return *own;
  constexpr size_t kMostArgumentsTried = 8;
  for (size_t i = 1; i < std::min(command.arguments.size(), kMostArgumentsTried); ++i) {
    const auto named = pmix_server::linked_mpi_library(fs::path(command.folder) / command.arguments[i], library_path);
    if (!named || named->name.empty()) continue;
    // These two run it, and may clear its environment. Another tool may only read it.
    const fs::path tool = fs::path(command.program).filename();
    return {.name = tool == "env" || tool == "sudo" ? named->name : "", .path = named->path};
  }
  return {};
}

void add_submitted_job_variables(const JobContext& context, const wire::Launch::Rank& rank,
                                 os::Environment& environment) {
  const std::string scratch = context.session.make_scratch(rank.node());
  environment["_CONDOR_SCRATCH_DIR"] = scratch;
  environment["_CONDOR_PROCNO"] = std::to_string(rank.node());
  const std::string& job_ad = environment["_CONDOR_JOB_AD"] = scratch + "/.job.ad";
  const std::string& host_ad = environment["_CONDOR_MACHINE_AD"] = scratch + "/.machine.ad";
  // As under HTCondor, temporary files go when the job does.
  const std::string temporary = scratch + "/.tmp";
  for (const char* name : {"TMPDIR", "TMP", "TEMP"}) environment.emplace(name, temporary);
  if (!fs::create_directory(temporary)) return;  // An earlier rank of the node may be reading the ads.
  os::write_file(job_ad, rank.job_ad());
  os::write_file(host_ad, rank.host_ad());
}

void overlay(const os::Environment& variables, os::Environment& environment) {
  for (const auto& [name, value] : variables) environment[name] = value;
}

std::string first_line_of(const std::string& path) {
  std::string start(256, '\0');
  std::ifstream(path).read(start.data(), static_cast<std::streamsize>(start.size()));
  return start.substr(0, start.find_first_of(std::string_view("\n\0", 2)));
}

std::vector<std::string> unchosen_interfaces(const wire::Job& job) {
  std::vector<std::string> names;
  if (!job.interfaces_chosen()) return names;
  for (const os::Interface& interface : os::network_interfaces()) names.push_back(interface.name);
  names.emplace_back("lo");
  std::erase_if(names, [&](const std::string& name) { return std::ranges::contains(job.interfaces(), name); });
  return names;
}

}  // namespace

PreparedProgram prepare_program(const JobContext& context, const mpi::Program& program, bool crowded) {
  const wire::Job& job = context.job;
  PreparedProgram prepared;
  os::Command& command = prepared.command;
  os::Environment& environment = command.environment.emplace(base_environment(context, program));
  for (const std::string& argument : program.arguments())
    command.arguments.push_back(localized_path(context, argument));
  command.folder = choose_folder(context, program, environment, prepared.notice);
  if (environment.contains("PWD")) {
    std::error_code differs;
    if (!fs::equivalent(environment["PWD"], command.folder, differs)) environment["PWD"] = command.folder;
  }
  command.program = find_program(command.arguments.at(0), command.folder, environment["PATH"], job.folder_first());
  if (!context.order.mpi()) return prepared;

  const pmix_server::LinkedLibrary library = library_of(command);
  prepared.library = library.name;
  const pmix_server::Surroundings surroundings{.folder = context.session.folder,
                                               .library = library.path,
                                               .has_fabric = job.has_fabric(),
                                               .has_gpu = job.has_gpu(),
                                               .crowded = crowded,
                                               .interfaces = {job.interfaces().begin(), job.interfaces().end()},
                                               .interfaces_chosen = job.interfaces_chosen(),
                                               .other_interfaces = unchosen_interfaces(job)};
  variables::add_defaults(pmix_server::default_variables(surroundings, environment), environment);
  return prepared;
}

os::Command rank_command(const JobContext& context, const PreparedProgram& program, const wire::Launch& launch,
                         int local_rank) {
  const wire::Launch::Rank& rank = launch.ranks(local_rank);
  const mpi::World& world = launch.world();
  const bool bound = !rank.cpus().empty();
  os::Command command = program.command;
  // A guest agent is confined already, and the ranks that its program spawns may use the rest of the outer job.
  const auto& cpus = bound || (world.has_parent() && context.session.is_guest) ? rank.cpus() : context.order.cpus();
  command.cpus.assign(cpus.begin(), cpus.end());
  if (context.order.has_slot()) return command;

  os::Environment& environment = *command.environment;
  overlay({{"MUSTER_RANK", std::to_string(rank.rank())},
           {"MUSTER_SIZE", std::to_string(world.host_of_rank_size())},
           {"MUSTER_LOCAL_RANK", std::to_string(local_rank)},
           {"MUSTER_LOCAL_SIZE", std::to_string(launch.ranks_size())},
           {"MUSTER_NODE", std::to_string(rank.node())},
           {"MUSTER_CPUS", std::to_string(rank.cpu_count())},
           {"MUSTER_CPU_LIST", rank_mapper::format_cpu_list(command.cpus.empty() ? context.cpus : command.cpus)},
           {"MUSTER_JOB", context.job.name()},
           {"MUSTER_FOLDER", command.folder},
           {"MUSTER_HOSTFILE", host_file(context.session)},
           {"MUSTER_SOCKET", call_socket(context.session)}},
          environment);
  if (!rank.job_ad().empty()) add_submitted_job_variables(context, rank, environment);
  if (rank.has_gpus()) {
    // A reservation's are defaults, so that an mpirun call can tell whether its script has changed them.
    const os::Environment gpus = variables::gpu_variables(rank.gpus());
    for (const auto& variable : gpus) environment.erase(variable.first);
    (context.job.reserved() ? variables::add_defaults : overlay)(gpus, environment);
  }
  if (context.job.visible_cpus()) variables::show_only_own_cpus(environment);
  variables::add_defaults(variables::thread_variables(rank.cpu_count(), context.job.reserved(), environment),
                          environment);
  variables::add_defaults(other_launcher_variables(context.session, rank.rank() == 0), environment);
  if (context.order.mpi()) {
    overlay(pmix_server::identity_variables({rank.rank(), world.host_of_rank_size(), local_rank, launch.ranks_size(),
                                             bound, world.has_parent(), kPmiDescriptor}),
            environment);
    overlay(pmix_server::Server::rank_variables(pmix_server::process_of(world.id(), rank.rank()),
                                                context.job.store() == wire::Job::SHARED),
            environment);
  }
  fit_to_site_slot(command);
  return command;
}

pid_t start_program(os::Command command) {
  try {
    return os::spawn(command);
  } catch (const Failure& failure) {
    std::error_code ignored;
    if (!fs::is_regular_file(command.program, ignored)) throw;
    if (::access(command.program.c_str(), X_OK) != 0) {
      throw Failure(std::format("{}; make it executable with chmod +x", failure.what()), failure.code());
    }
    const std::string line = first_line_of(command.program);
    const auto explain = [&](const std::string& why) {
      return Failure(std::format("cannot run {}: {}", command.program, why), exit_code::kNotExecutable);
    };
    if (line.ends_with('\r')) throw explain("its lines end as on Windows; convert it with dos2unix");
    if (line.starts_with("\xEF\xBB\xBF")) throw explain("it starts with a byte-order mark; save it as plain UTF-8");
    if (line.starts_with("#!")) throw explain(std::format("its interpreter, {}, cannot be run", trim(line.substr(2))));
    if (line.starts_with("\177ELF")) {
      throw failure.code() == exit_code::kNotFound ? explain("its dynamic loader is missing; build it for this host")
                                                   : failure;
    }
    command.arguments[0] = std::exchange(command.program, "/bin/sh");
    command.arguments.insert(command.arguments.begin(), "sh");
    return os::spawn(command);
  }
}

}  // namespace muster::agent
