#include "launcher/pool/admin/daemons.hpp"

#include <fcntl.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <format>

#include "launcher/os/capture.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "launcher/ssh/remote_commands.hpp"
#include "launcher/wire/secure_link.hpp"
#include "rank_mapper/text.hpp"

namespace muster::pool {
namespace {

std::string program_path(const std::string& name) { return os::installed_path("libexec/muster/" + name); }

std::string complaint_in(std::string_view errors) {
  constexpr std::string_view kPrefix = "muster: ";
  const size_t start = errors.rfind(kPrefix);
  return std::string(trim(start == std::string_view::npos ? errors : errors.substr(start + kPrefix.size())));
}

class LocalCommand {
 public:
  LocalCommand(std::vector<std::string> arguments, std::string_view input) {
    const os::Fd source = os::memory_file(input);
    os::Pipe errors = os::make_pipe();
    pid_ = os::spawn({.arguments = std::move(arguments), .descriptors = {source.get(), -1, errors.write.get()}});
    errors_ = std::move(errors.read);
  }

  /// Waits for it, and returns its complaint if it failed.
  std::optional<std::string> failure() const {
    const std::string errors = os::read_all(errors_.get(), "a daemon's errors", size_t{1} << 20);
    const int code = os::exit_code_from_status(os::wait_for(pid_));
    if (code == 0) return std::nullopt;
    return errors.empty() ? std::format("its daemon exited with code {}", code) : complaint_in(errors);
  }

 private:
  pid_t pid_;
  os::Fd errors_;
};

std::string describe(const ssh::RemoteCommand& command, const ssh::RemoteResult& result) {
  if (!result.failure.empty()) return result.failure;
  if (result.exit_code == exit_code::kNotFound || result.exit_code == exit_code::kNotExecutable) {
    return std::format("{}: cannot run {} there ({}); install Muster at the same path on every host", command.host,
                       command.arguments[0], complaint_in(result.errors));
  }
  return std::format("{}: {}", command.host, complaint_in(result.errors));
}

/// Names the pool without giving its key away.
std::string pool_id(const std::string& key) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::SHA256(reinterpret_cast<const unsigned char*>(key.data()), key.size(), digest.data());
  return std::format("{:02x}{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2], digest[3]);
}

}  // namespace

void start_scheduler(const std::string& folder, const std::string& mode, const wire::PoolSettings& settings) {
  const LocalCommand command({program_path("muster-scheduler"), mode, folder}, settings.SerializeAsString());
  if (const std::optional<std::string> failure = command.failure()) throw Failure(*failure);
}

void become_daemon(std::vector<std::string> arguments, const std::string& input) {
  check(::dup2(os::memory_file(input).get(), STDIN_FILENO), "hand a daemon its settings");
  arguments[0] = program_path(arguments[0]);
  os::exec(arguments[0], arguments);
}

std::string ensure_key(const std::string& folder) {
  const std::string path = key_file(folder);
  if (os::read_file_or_empty(path).empty()) os::write_file(path, os::random_bytes(wire::kKeyBytes));
  std::string key = os::read_file(path);
  if (key.size() != wire::kKeyBytes) throw Failure(path + " is not a pool's key; remove it to have a new one made");
  return key;
}

wire::NodeSetup node_setup(const std::string& folder, const wire::HostSettings& host, const wire::Contact& scheduler) {
  wire::NodeSetup setup;
  setup.set_protocol_version(wire::kProtocolVersion);
  setup.set_name(host.name());
  setup.set_simulated(host.simulated());
  if (host.local()) {
    setup.set_folder(folder);
  } else {
    *setup.mutable_scheduler() = scheduler;
    setup.set_pool_id(pool_id(scheduler.key()));
  }
  return setup;
}

std::map<std::string, std::string> command_nodes(const std::string& folder, const std::string& mode,
                                                 std::span<const wire::HostSettings> hosts, uint16_t port) {
  wire::Contact scheduler;
  if (!std::ranges::all_of(hosts, &wire::HostSettings::local)) {
    for (const std::string& address : wire::own_addresses()) scheduler.add_addresses(address);
    scheduler.set_port(port);
    scheduler.set_key(ensure_key(folder));
  }
  const std::vector<std::string> arguments = {program_path("muster-node"), mode};
  std::map<std::string, LocalCommand> local;
  std::vector<ssh::RemoteCommand> remote;
  for (const wire::HostSettings& host : hosts) {
    const std::string input = node_setup(folder, host, scheduler).SerializeAsString();
    if (host.local()) {
      local.try_emplace(host.name(), arguments, input);
    } else {
      remote.push_back({host.name(), host.user(), arguments, input});
    }
  }

  std::map<std::string, std::string> failures;
  if (size_t left = remote.size(); left > 0) {
    os::EventLoop loop;
    const ssh::RemoteCommands running(loop, remote, [&](size_t index, const ssh::RemoteResult& result) {
      if (!result.failure.empty() || result.exit_code != 0)
        failures[remote[index].host] = describe(remote[index], result);
      if (--left == 0) loop.stop();
    });
    loop.run();
  }
  for (const auto& [name, command] : local) {
    if (const std::optional<std::string> failure = command.failure()) failures[name] = name + ": " + *failure;
  }
  return failures;
}

}  // namespace muster::pool
