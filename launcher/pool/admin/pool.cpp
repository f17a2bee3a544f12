#include "launcher/pool/admin/pool.hpp"

#include <unistd.h>

#include <algorithm>
#include <format>
#include <set>

#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/socket.hpp"
#include "launcher/pool/admin/daemons.hpp"
#include "launcher/pool/admin/settings.hpp"
#include "launcher/pool/daemon/daemon.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "rank_mapper/text.hpp"

namespace muster::pool {
namespace {

using Hosts = std::vector<wire::HostSettings>;

constexpr size_t kMostFailuresShown = 8;

Hosts named_in(const wire::Reply& reply, const wire::PoolSettings& settings) {
  const std::set<std::string> names(reply.hosts().begin(), reply.hosts().end());
  Hosts hosts;
  std::ranges::copy_if(settings.hosts(), std::back_inserter(hosts),
                       [&](const wire::HostSettings& host) { return names.contains(host.name()); });
  return hosts;
}

std::vector<std::string> messages_of(const std::map<std::string, std::string>& failures) {
  std::vector<std::string> messages;
  for (const auto& [host, message] : failures) {
    if (messages.size() < kMostFailuresShown) messages.push_back(message);
  }
  if (failures.size() > kMostFailuresShown) {
    messages.push_back(std::format("and {}", count_of(std::ssize(failures) - std::ssize(messages), "more host")));
  }
  return messages;
}

std::optional<wire::PoolSettings> read_plan(const std::string& path) {
  const std::string saved = os::read_file_or_empty(path);
  wire::PoolSettings plan;
  if (saved.empty() || !plan.ParseFromString(saved)) return std::nullopt;
  return plan;
}

}  // namespace

wire::PoolSettings one_host_settings(bool embedded) {
  wire::PoolSettings settings;
  *settings.add_hosts() = settings_for_host({os::host_name()}, false);
  settings.set_embedded(embedded);
  return settings;
}

Pool::Pool(std::string folder) : folder_(std::move(folder)) {
  make_pool_folder(folder_);
  lock_ = wait_for_lock(admin_lock(folder_));
  plan_ = read_plan(plan_file(folder_));
}

std::optional<wire::PoolSettings> Pool::last_plan() const { return plan_ ? plan_ : read_plan(last_plan_file(folder_)); }

void Pool::follow_file(const std::string& path) {
  ::unlink(last_plan_file(folder_).c_str());
  std::optional<wire::PoolSettings> changed = plan_;
  if (changed) changed->set_source(path);
  save_plan(changed);
}

bool Pool::is_running() const { return static_cast<bool>(os::connect_unix(control_socket(folder_))); }

void Pool::save_plan(const std::optional<wire::PoolSettings>& settings) {
  const std::string path = plan_file(folder_);
  if (settings && !settings->embedded()) {
    if (plan_ && plan_->SerializeAsString() == settings->SerializeAsString()) return;
    os::write_file(path + ".new", settings->SerializeAsString());
    check(::rename((path + ".new").c_str(), path.c_str()), "replace " + path);
    plan_ = settings;
  } else {
    ::unlink(path.c_str());
    plan_.reset();
  }
}

wire::Reply Pool::ask(const wire::Request& request) {
  if (!scheduler_) {
    if (os::Fd socket = os::connect_unix(control_socket(folder_))) scheduler_.emplace(std::move(socket));
  }
  if (scheduler_) scheduler_->send(request);
  std::optional<wire::Reply> reply = scheduler_ ? scheduler_->receive() : std::nullopt;
  if (!reply) throw Failure(std::format("the scheduler stopped; see {}/scheduler.log, and try again", folder_));
  return std::move(*reply);
}

wire::Reply Pool::configure(const wire::PoolSettings& settings) {
  wire::Request request;
  *request.mutable_configure() = settings;
  return ask(request);
}

void Pool::up(const wire::PoolSettings& settings) {
  const std::optional<wire::PoolSettings> earlier = plan_;
  const bool was_running = is_running();
  ensure_key(folder_);
  if (!was_running) start_scheduler(folder_, "start", settings);
  const wire::Reply reply = configure(settings);
  save_plan(settings);
  Hosts started = named_in(reply, settings);
  const std::map<std::string, std::string> failures = command_nodes(folder_, "start", started, reply.port());
  if (failures.empty()) return;

  std::vector<std::string> messages = messages_of(failures);
  if (earlier && earlier->SerializeAsString() == settings.SerializeAsString()) {
    // One dead host must not keep a pool that is at work from its restart.
    messages.emplace_back("the rest of the pool is up");
  } else if (earlier || was_running) {
    configure(earlier.value_or(one_host_settings(true)));
    save_plan(earlier);
  } else {
    // Those that were started and can be reached have joined, and are stopped through the scheduler.
    std::erase_if(started, [](const wire::HostSettings& host) { return !host.local(); });
    shut_down(settings, started);
    save_plan(std::nullopt);
  }
  throw Failure(join(messages, "\n  "));
}

std::vector<std::string> Pool::reload(const wire::PoolSettings& settings) {
  ensure_key(folder_);
  const wire::Reply reply = configure(settings);
  save_plan(settings);
  return messages_of(command_nodes(folder_, "start", named_in(reply, settings), reply.port()));
}

/// `hosts` are those to clear by hand if the scheduler could not.
std::vector<std::string> Pool::shut_down(const wire::PoolSettings& settings, const Hosts& hosts) {
  std::vector<std::string> problems;
  Hosts uncleared = hosts;
  try {
    // Only a scheduler knows the leaders that an earlier one left.
    if (!is_running()) start_scheduler(folder_, "close", settings);
    const std::optional<pid_t> scheduler = lock_holder(scheduler_lock(folder_));
    wire::Request request;
    request.set_shut_down(true);
    const wire::Reply reply = ask(request);
    jobs_left_ = reply.count();
    if (scheduler) wait_for_exit(*scheduler, std::chrono::seconds(10));
    const std::set<std::string> not_told(reply.hosts().begin(), reply.hosts().end());
    std::erase_if(uncleared, [&](const wire::HostSettings& host) { return !not_told.contains(host.name()); });
  } catch (const Failure& failure) {
    problems.emplace_back(failure.what());
  }
  for (const std::string& message : messages_of(command_nodes(folder_, "stop", uncleared, 0)))
    problems.push_back(message);
  return problems;
}

std::vector<std::string> Pool::down() {
  const wire::PoolSettings settings = plan_.value_or(one_host_settings(true));
  const std::vector<std::string> problems = shut_down(settings, {settings.hosts().begin(), settings.hosts().end()});
  // With the plan kept, the command can be run again.
  if (!problems.empty() || !plan_) return problems;
  if (jobs_left_ > 0 && settings.SerializeAsString() != one_host_settings(false).SerializeAsString()) {
    os::write_file(parked_file(folder_), "");
  } else {
    ::unlink(parked_file(folder_).c_str());
  }
  check(::rename(plan_file(folder_).c_str(), last_plan_file(folder_).c_str()), "put away " + plan_file(folder_));
  plan_.reset();
  return {};
}

}  // namespace muster::pool
