#include "launcher/run/attached.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "launcher/command_line/map_picture.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"
#include "launcher/os/status_line.hpp"
#include "launcher/run/job_usage.hpp"
#include "launcher/run/shipments.hpp"
#include "launcher/starters/direct.hpp"

namespace muster::run {
namespace {

bool has_input() {
  struct stat input{};
  return ::fstat(STDIN_FILENO, &input) == 0 &&
         !(S_ISCHR(input.st_mode) && input.st_rdev == makedev(1, 3));  // /dev/null
}

}  // namespace

bool is_in_background() { return os::is_ignored(SIGQUIT); }

void show_map(const command_line::LaunchRequest& request, std::span<const rank_mapper::MapHost> hosts) {
  const auto draw = request.json ? command_line::map_as_json : command_line::draw_map;
  std::fputs(draw(rank_mapper::map_ranks(request.mapping, hosts), hosts, request.programs).c_str(), stdout);
}

leader::Settings attached_settings(const command_line::LaunchRequest& request,
                                   std::function<void(leader::Plan&)> adjust) {
  const DefaultStreams own{
      {.takes_own_input = has_input()}, {.descriptor = STDOUT_FILENO}, {.descriptor = STDERR_FILENO}};
  const auto reserved = std::make_shared<bool>();
  const auto make_plan =
      [&request, own, reserved, adjust = std::move(adjust), mask = os::current_umask(),
       limits = os::soft_limits()](std::span<const rank_mapper::MapHost> hosts) -> std::optional<leader::Plan> {
    if (request.dry_run) {
      show_map(request, hosts);
      return std::nullopt;
    }
    leader::Plan plan = plan_request(request, hosts, own);
    plan.job.set_terminal(::isatty(STDOUT_FILENO) == 1 && request.output_file.empty());
    plan.job.set_umask(mask);
    plan.job.mutable_soft_limits()->Assign(limits.begin(), limits.end());
    plan.job.set_visible_cpus(request.visible_cpus);
    *reserved = hosts[0].reserved;
    // As under mpirun. A folder that the user asked for must be there.
    plan.job.set_optional_folder(std::filesystem::current_path());
    if (request.report_bindings) {
      for (const std::string& line : command_line::describe_bindings(plan.map, hosts)) tell_user(line);
    }
    if (request.stage) plan.shipment = staged_shipment(request, plan.map, hosts.size());
    if (adjust) adjust(plan);
    return plan;
  };
  return {.make_plan = make_plan,
          .interface = request.interface,
          .time_limit = request.time_limit,
          .messages = own.error,
          .describe_usage = usage_describer(request, reserved),
          .verbose = request.verbose,
          .on_progress = os::show_status_line};
}

int run_unreserved(os::EventLoop& loop, const command_line::LaunchRequest& request) {
  std::vector<rank_mapper::HostEntry> hosts = request.hosts;
  if (hosts.empty()) hosts.push_back({.name = os::host_name()});
  // A dry run calls on other hosts only for what the command line does not say of them.
  const auto has_slots = [](const rank_mapper::HostEntry& host) { return host.slots.has_value(); };
  if (request.dry_run && !rank_mapper::needs_topology(request.mapping) &&
      std::all_of(hosts.begin(), hosts.end(), has_slots) &&
      !std::all_of(hosts.begin(), hosts.end(), starters::is_this_host)) {
    std::vector<rank_mapper::MapHost> unseen(hosts.size());
    std::transform(hosts.begin(), hosts.end(), unseen.begin(), starters::unreserved_host);
    show_map(request, unseen);
    return 0;
  }
  return starters::run_directly(loop, hosts, attached_settings(request)).exit_code();
}

}  // namespace muster::run
