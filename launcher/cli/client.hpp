// Reaching the scheduler of the pool that this command means.
#pragma once

#include <functional>

#include "launcher/pool/client/connection.hpp"

namespace muster::cli {

/// "7" or "7.0".
wire::Selection parse_job(std::string_view text);

/// Where no scheduler runs, it starts one to read the queue, or the embedded pool if the request needs hosts.
class Client {
 public:
  Client();

  /// The first reply. If the scheduler is restarted meanwhile, the request is made again.
  wire::Reply ask(const wire::Request& request);
  /// The same, calling `meanwhile` a few times a second.
  wire::Reply ask(const wire::Request& request, const os::Callback& meanwhile);
  void tell(const wire::Request& request) { connection_->send(request); }

  /// Calls `on_row` with each row's cells as they come.
  void query(const wire::Query& query, const std::function<void(std::span<const std::string>)>& on_row);

  /// Prints what there is to say of the jobs once they have ended, and returns the exit code.
  int wait(const wire::Selection& jobs, const os::Callback& meanwhile = {});

 private:
  void connect(const wire::Request& request, bool needs_hosts);
  void connect_when_back(const wire::Request& request);
  void start_embedded() const;

  std::string folder_;
  std::optional<pool::Connection> connection_;
  /// The pool has answered, so if it is gone now, it may only be restarting.
  bool was_up_ = false;
};

}  // namespace muster::cli
