// Bringing a pool up and down. One such command works on a folder at a time.
#pragma once

#include <optional>

#include "launcher/pool/client/connection.hpp"

namespace muster::pool {

class Pool {
 public:
  /// Makes the folder if need be, and waits for any other command that is at work on it.
  explicit Pool(std::string folder);

  /// The settings that it was last started with, unless it has been taken down since.
  const std::optional<wire::PoolSettings>& plan() const { return plan_; }
  /// The same, whether or not it has been taken down.
  std::optional<wire::PoolSettings> last_plan() const;
  bool is_running() const;

  /// Starts whatever is missing. If the settings are new and a host cannot be started, all is put back as it was.
  void up(const wire::PoolSettings& settings);
  /// Applies settings to the running scheduler. Returns what went wrong with the missing hosts, which it starts.
  std::vector<std::string> reload(const wire::PoolSettings& settings);
  /// Returns what could not be made sure of.
  std::vector<std::string> down();
  void save_plan(const std::optional<wire::PoolSettings>& settings);
  /// Has the next plain `up` or `reload` read this file, however the pool was started.
  void follow_file(const std::string& path);

 private:
  wire::Reply ask(const wire::Request& request);
  wire::Reply configure(const wire::PoolSettings& settings);
  std::vector<std::string> shut_down(const wire::PoolSettings& settings, const std::vector<wire::HostSettings>& hosts);

  std::string folder_;
  os::Fd lock_;
  std::optional<wire::PoolSettings> plan_;
  std::optional<Connection> scheduler_;
  /// In the queue, after `shut_down`.
  int64_t jobs_left_ = 0;
};

/// This machine alone.
wire::PoolSettings one_host_settings(bool embedded);

}  // namespace muster::pool
