// Proves which networks lead from this host to another. An address can be filtered, or mean a different host here.
#pragma once

#include <list>
#include <optional>

#include "launcher/os/socket.hpp"
#include "launcher/wire/job.pb.h"

namespace muster::agent {

class Prober {
 public:
  /// Starts to answer other hosts' probes with `node_name`.
  Prober(os::EventLoop& loop, const std::string& node_name);

  uint16_t port() const { return port_; }
  void probe(const wire::Probe& target, std::function<void(const wire::Probed&)> on_done);

 private:
  struct Attempt {
    os::Fd socket;
    std::optional<os::Watch> watch;
  };

  void answered(std::list<Attempt>::iterator attempt);
  void finish();

  os::EventLoop& loop_;
  uint16_t port_ = 0;
  std::optional<os::Acceptor> acceptor_;
  std::string expected_name_;
  std::list<Attempt> attempts_;
  wire::Probed result_;
  std::function<void(const wire::Probed&)> on_done_;
  os::Timer deadline_;
};

}  // namespace muster::agent
