// Making links between hosts.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "launcher/os/socket.hpp"
#include "launcher/wire/link.hpp"
#include "launcher/wire/liveness.hpp"
#include "launcher/wire/tls.hpp"

namespace muster::wire {

using OnLink = std::function<void(std::unique_ptr<Link>)>;

/// Gives a link for each caller that holds the key. Others are dropped, and cannot keep those that hold it out.
class SecureListener {
 public:
  /// `expected` hosts may all call at once.
  SecureListener(os::EventLoop& loop, os::Fd listener, std::string key, OnLink on_link, size_t expected = 0);

 private:
  struct Caller {
    explicit Caller(os::EventLoop& loop) : deadline(loop) {}
    os::Timer deadline;
    std::unique_ptr<Handshake> handshake;
  };

  void greet(os::Fd connection);

  os::EventLoop& loop_;
  std::string key_;
  OnLink on_link_;
  size_t most_callers_;
  std::list<Caller> callers_;
  os::Acceptor acceptor_;
};

/// Calls all of a listener's addresses at once, and keeps the first that proves to be it. An address can be unreachable
/// from here, or mean another host, as a container bridge's does. It may be destroyed in its callbacks.
class SecureConnector {
 public:
  /// `patience` is for the listener's kernel to answer.
  SecureConnector(os::EventLoop& loop, const std::vector<std::string>& addresses, uint16_t port, std::string key,
                  OnLink on_link, std::function<void(const std::string& why)> on_failure,
                  os::Clock::duration patience = kSilenceLimit);

 private:
  struct Attempt {
    std::string address;
    std::string failure;
    os::Fd socket;
    std::unique_ptr<os::Watch> watch;
    std::unique_ptr<Handshake> handshake;
  };

  void connected(Attempt& attempt);
  void fail(Attempt& attempt, std::string why);
  void give_up();

  os::EventLoop& loop_;
  uint16_t port_;
  std::string key_;
  OnLink on_link_;
  std::function<void(const std::string&)> on_failure_;
  std::list<Attempt> attempts_;
  os::Timer deadline_;
};

/// The addresses by which other hosts might reach this one.
std::vector<std::string> own_addresses();

}  // namespace muster::wire
