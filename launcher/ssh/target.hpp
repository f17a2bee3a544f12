// Decides whether libssh2 can do all that a host's settings ask.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "launcher/ssh/config.hpp"

namespace muster::ssh {

struct LocalUser {
  std::string name;
  /// From the password database: ssh pays no heed to HOME.
  std::string home;
};

struct Target {
  std::string host_name;
  int port = 22;
  int address_family = 0;
  std::string user;

  std::string known_as;
  std::vector<std::string> known_hosts_files;
  /// The user takes any key from an unknown host, and keeps no record of it.
  bool trusts_unknown_host = false;

  std::vector<std::string> identity_files;
  bool identities_only = false;
  std::string agent_socket;

  // Those that both libssh2 and the settings allow, best first.
  std::vector<std::string> key_exchanges, host_key_types, ciphers, macs, signature_types;
};

/// Empty if the settings need the ssh program, or hold anything unfamiliar.
std::optional<Target> direct_target(const std::string& host, const Settings& settings, const LocalUser& local);

std::chrono::seconds connect_timeout(const Settings& settings);

}  // namespace muster::ssh
