// `muster pool VERB`, apart from `muster` because of the libraries that it loads.
#include <netdb.h>
#include <pwd.h>

#include <csignal>
#include <filesystem>
#include <format>
#include <print>

#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"
#include "launcher/os/socket.hpp"
#include "launcher/pool/admin/daemons.hpp"
#include "launcher/pool/admin/pool.hpp"
#include "launcher/pool/admin/settings.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "launcher/usage/options.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::pool {
namespace {

using std::filesystem::exists;
using usage::Options;

wire::PoolSettings read_settings(const std::string& path) {
  constexpr size_t kMostBytes = size_t{4} << 20;
  wire::PoolSettings settings = parse_settings(os::read_file(path, kMostBytes), path);
  settings.set_source(std::filesystem::absolute(path));
  for (const wire::UserLimits& user : settings.users()) {
    if (::getpwnam(user.name().c_str()) != nullptr) continue;
    tell_user(std::format("{}: [users.{}] has no effect, because this host has no such account", path, user.name()));
  }
  return settings;
}

/// For a plain `pool up`.
wire::PoolSettings usual_settings(const Pool& pool, const std::string& file) {
  const std::optional<wire::PoolSettings> last = pool.last_plan();
  if (!last) return exists(file) ? read_settings(file) : one_host_settings(false);
  if (exists(file) && last->source() != std::filesystem::absolute(file).string()) {
    tell_user(std::format("the pool starts as it last did; for {0}, run `muster pool up --config {0}`", file));
  }
  if (last->source().empty()) return *last;
  if (exists(last->source())) return read_settings(last->source());
  tell_user(last->source() + " is gone, so the pool starts with the settings that it last had");
  return *last;
}

int report(const std::vector<std::string>& problems, std::string_view conclusion) {
  if (problems.empty()) return 0;
  throw Failure(std::format("{}\n  {}", join(problems, "\n  "), conclusion));
}

int up(const Options& options) {
  options.operands(0, 0);
  if (options.has("config") + options.has("H") + options.has("simulate") > 1) {
    options.refuse("give only one of --config, -H and --simulate");
  }
  std::optional<wire::PoolSettings> settings;
  if (const auto path = options.value("config")) settings = read_settings(*path);
  if (options.has("H")) settings = settings_for_hosts(join(options.values("H"), ","), false);
  if (options.has("simulate")) settings = settings_for_hosts(join(options.values("simulate"), ","), true);

  const std::string folder = pool_folder();
  Pool pool(folder);
  if (!settings) settings = usual_settings(pool, config_file(folder));
  if (options.has("foreground")) {
    if (pool.is_running()) throw Failure(std::format("the pool at {} is running already", folder));
    ensure_key(folder);
    pool.save_plan(settings);
    become_daemon({"muster-scheduler", "foreground", folder}, settings->SerializeAsString());
  }
  pool.up(*settings);
  std::println("the pool is up, with {}", count_of(settings->hosts_size(), "host"));
  return 0;
}

/// What `muster submit` runs when there is no pool.
int embed() {
  Pool pool(pool_folder());
  if (!pool.is_running()) pool.up(one_host_settings(true));
  return 0;
}

int down(const Options& options) {
  options.operands(0, 0);
  const std::string folder = pool_folder();
  if (!exists(queue_file(folder))) {
    std::println("no pool is running");
    return 0;
  }
  report(Pool(folder).down(), "something may still be running; run `muster pool down` again once that is mended");
  std::println("the pool is down");
  return 0;
}

int reload(const Options& options) {
  options.operands(0, 0);
  const std::string folder = pool_folder();
  Pool pool(folder);
  if (!pool.is_running()) throw Failure("the pool is not running; `muster pool up` starts it");
  if (!pool.plan() || pool.plan()->source().empty()) {
    throw InputError("the pool was not started from a file; change it with `muster pool up --config FILE` or -H");
  }
  const wire::PoolSettings settings = read_settings(pool.plan()->source());
  report(pool.reload(settings), "the rest has been applied");
  std::println("applied {}: {}", settings.source(), count_of(settings.hosts_size(), "host"));
  return 0;
}

int init(const Options& options) {
  options.operands(0, 0);
  const std::string folder = pool_folder();
  const std::string path = config_file(folder);
  const std::string hosts = options.value("H").value_or(os::host_name());
  settings_for_hosts(hosts, false);
  Pool pool(folder);
  if (exists(path)) throw InputError(path + " is there already; edit it, or remove it to start afresh");
  ensure_key(folder);
  os::write_file(path, commented_settings(hosts), 0644);
  pool.follow_file(path);
  std::println("wrote {} and {}\nedit the first, then run `muster pool up`", path, key_file(folder));
  return 0;
}

wire::Contact find_scheduler(const Options& options) {
  const std::string& place = options.operands(1, 1)[0];
  const size_t colon = place.rfind(':');
  const int64_t port = colon != std::string::npos ? parse_integer(place.substr(colon + 1)).value_or(0) : 0;
  if (port < 1 || port > UINT16_MAX) options.refuse(std::format("'{}' lacks the `port` of the pool's file", place));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(place.substr(0, colon).c_str(), nullptr, &hints, &found)) {
    throw Failure(std::format("cannot find {}: {}", place.substr(0, colon), ::gai_strerror(error)));
  }
  wire::Contact scheduler;
  for (const addrinfo* next = found; next != nullptr; next = next->ai_next)
    scheduler.add_addresses(os::format_address(next->ai_addr));
  ::freeaddrinfo(found);
  scheduler.set_port(port);
  return scheduler;
}

int join_pool(const Options& options) {
  const std::string folder = pool_folder();
  const std::string own_name = os::host_name();
  wire::HostSettings host =
      settings_for_hosts(options.value("name").value_or(own_name.substr(0, own_name.find('.'))), false).hosts(0);
  host.set_local(options.operands(0, 1).empty());
  wire::Contact scheduler;
  if (!host.local()) {
    scheduler = find_scheduler(options);
    scheduler.set_key(os::read_file(options.value("key").value_or(key_file(folder)), 4096));
  }
  become_daemon({"muster-node", "foreground"}, node_setup(folder, host, scheduler).SerializeAsString());
}

int run(std::span<const std::string> arguments) {
  const std::map<std::string, int (*)(const Options&)> verbs = {
      {"up", up}, {"down", down}, {"reload", reload}, {"init", init}, {"join", join_pool}};
  std::signal(SIGPIPE, SIG_IGN);
  os::fill_standard_descriptors();
  const std::string verb = arguments.empty() ? "" : arguments[0];
  if (verb == "embed") return embed();
  if (!verbs.contains(verb)) throw InputError("muster-pool is started by Muster itself; see muster help pool");
  return verbs.at(verb)(Options(usage::pool_command("pool " + verb), arguments.subspan(1)));
}

}  // namespace
}  // namespace muster::pool

int main(int argc, char** argv) {
  return muster::run_main([&] { return muster::pool::run(std::vector<std::string>(argv + 1, argv + argc)); });
}
