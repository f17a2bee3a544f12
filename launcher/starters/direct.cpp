#include "launcher/starters/direct.hpp"

#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <format>
#include <list>

#include "launcher/leader/leader.hpp"
#include "launcher/os/account.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"
#include "launcher/ssh/remote_commands.hpp"
#include "launcher/starters/bundled_agents.hpp"
#include "launcher/starters/call_back.hpp"
#include "launcher/wire/secure_link.hpp"
#include "rank_mapper/text.hpp"

namespace muster::starters {
namespace {

using rank_mapper::HostEntry;

bool is_own_address(const std::string& address) {
  static const std::vector<std::string> own = wire::own_addresses();
  return address == "::1" ||
         (address.starts_with("127.") && address.find_first_not_of("0123456789.") == std::string::npos) ||
         std::ranges::contains(own, address);
}

bool resolves_to_this_host(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(name.c_str(), nullptr, &hints, &found) != 0) return false;
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  return is_own_address(os::format_address(found->ai_addr));
}

/// An agent that is this process's child. Its link needs no handshake.
class LocalAgent {
 public:
  LocalAgent(os::EventLoop& loop, leader::Leader& leader, size_t index) {
    auto [ours, theirs] = os::make_socket_pair();
    keeper_ = os::spawn({.arguments = {agent_program(), "link"}, .folder = "/", .descriptors = {theirs.get(), -1, -1}});
    link_ = std::make_unique<wire::Link>(loop, std::move(ours));
    wire::ToNewAgent message;
    message.mutable_order()->set_index(index);
    message.mutable_order()->set_mpi(true);
    link_->send(message);
    link_->receive<wire::FromNewAgent>(
        [this, &leader](wire::FromNewAgent&) { leader.adopt(std::move(link_)); },
        [&leader, index](const std::string&) {
          leader.agent_ended(index, std::format("the agent on this host ended at once; check that /dev/shm or /tmp is "
                                                "writable, and that {} runs",
                                                agent_program()));
        });
  }

  void hang_up() { link_.reset(); }

  /// An init process that reaps no orphans, as in a container, would keep it as a zombie.
  void reap(os::EventLoop& loop) const { reap_soon(loop, keeper_); }

 private:
  pid_t keeper_ = 0;
  std::unique_ptr<wire::Link> link_;
};

std::string explain(const std::string& host, const ssh::RemoteResult& result) {
  if (!result.failure.empty()) return result.failure;
  const std::vector<std::string_view> lines = words(result.errors, "\r\n");
  constexpr std::string_view kOurs = "muster: ";
  for (const std::string_view line : lines) {
    if (line.starts_with(kOurs)) return std::format("cannot use {}: {}", host, line.substr(kOurs.size()));
  }
  return std::format("cannot start {} on {} ({}); install Muster at the same path there", agent_program(), host,
                     lines.empty() ? std::format("exit code {}", result.exit_code) : std::string(lines.back()));
}

/// Agents that sshd starts. The job's key reaches them on standard input, and they call back.
class SshAgents {
 public:
  SshAgents(os::EventLoop& loop, leader::Leader& leader, std::span<const HostEntry> hosts,
            const std::vector<size_t>& remote)
      : call_back_(loop, leader), bundled_(loop) {
    std::vector<ssh::RemoteCommand> commands;
    for (const size_t index : remote) {
      commands.push_back({hosts[index].name, hosts[index].user, {agent_program(), "ssh"}, call_back_.order(index)});
    }
    commands_.emplace(
        loop, commands, [this, &leader, commands, remote](size_t command, const ssh::RemoteResult& result) {
          const auto report = [&leader, index = remote[command], host = commands[command].host](
                                  const ssh::RemoteResult& last) { leader.agent_ended(index, explain(host, last)); };
          if (lacks_command(result)) return bundled_.start(commands[command], report);
          report(result);
        });
  }

 private:
  CallBack call_back_;
  BundledAgents bundled_;
  std::optional<ssh::RemoteCommands> commands_;
};

}  // namespace

bool is_this_host(const HostEntry& host) {
  if (!host.user.empty() && host.user != os::user_name(::geteuid())) return false;
  const std::string own = os::host_name();
  if (equal_ignoring_case(host.name, own) || equal_ignoring_case(host.name, "localhost")) return true;
  if (is_own_address(host.name)) return true;
  // Only a name that looks like ours is worth a lookup, and only the lookup can tell that it is.
  return equal_ignoring_case(split(host.name, '.')[0], split(own, '.')[0]) && resolves_to_this_host(host.name);
}

rank_mapper::MapHost unreserved_host(const HostEntry& host) {
  rank_mapper::MapHost facts{
      .name = host.name, .aliases = {host.name}, .slots = host.slots, .max_slots = host.max_slots};
  if (is_this_host(host) && host.name != os::host_name()) facts.aliases.push_back(facts.name = os::host_name());
  return facts;
}

wire::Result run_directly(os::EventLoop& loop, std::span<const HostEntry> hosts, leader::Settings settings) {
  std::vector<rank_mapper::MapHost> expected;
  for (const HostEntry& host : hosts) expected.push_back(unreserved_host(host));
  std::optional<leader::Leader> leader(std::in_place, loop, std::move(expected), std::move(settings));
  std::list<LocalAgent> local;
  std::vector<size_t> remote;
  for (size_t index = 0; index < hosts.size(); ++index) {
    if (is_this_host(hosts[index])) {
      local.emplace_back(loop, *leader, index);
    } else {
      remote.push_back(index);
    }
  }
  std::optional<SshAgents> ssh;
  if (!remote.empty()) ssh.emplace(loop, *leader, hosts, remote);
  wire::Result result = leader->run();
  ssh.reset();
  leader.reset();
  for (LocalAgent& agent : local) agent.hang_up();
  for (LocalAgent& agent : local) agent.reap(loop);
  return result;
}

}  // namespace muster::starters
