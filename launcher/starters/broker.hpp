// Agents on CPUs that a broker lends: a pool's scheduler, or the job that this process is part of.
#pragma once

#include <deque>
#include <optional>
#include <span>

#include "launcher/leader/plan.hpp"
#include "launcher/wire/link.hpp"

namespace muster::starters {

/// A grant, and the means to meet its agents.
struct Lease {
  wire::Grant grant;
  os::Fd listener;
  std::string key;
  /// A scheduler's: locked for as long as the job runs.
  os::Fd result_file;
};

/// The leader's side of broker.proto. Each call runs the loop until it has its answer, and throws if the broker goes.
class Broker {
 public:
  /// `name` is for messages: "the pool's scheduler".
  Broker(os::EventLoop& loop, os::Fd socket, std::string name);

  void send(const wire::ToBroker& request) { link_.send(request); }

  /// The next message. Reasons for waiting are shown to the user on the way, and a refusal is thrown.
  wire::FromBroker receive();
  os::Fd take_descriptor() { return link_.take_descriptor(); }

  wire::Offer list_hosts(std::span<const std::string> names);

  Lease reserve(wire::Reserve request, bool on_one_machine);

  /// Runs a job on a lease's hosts. It goes on if the broker goes away.
  wire::Result run(Lease& lease, std::vector<rank_mapper::MapHost> hosts, leader::Settings settings);

  /// Gives the CPUs back.
  void report(const Lease& lease, const wire::Result& result);

 private:
  os::EventLoop& loop_;
  wire::Link link_;
  std::string name_;
  /// A broker may say more before its first words have been acted on.
  std::deque<wire::FromBroker> unread_;
  std::optional<std::string> closed_;
  os::Callback on_news_;
};

/// A grant's hosts, each with its CPUs as its slots.
std::vector<rank_mapper::MapHost> reserved_hosts(const wire::Grant& grant);

}  // namespace muster::starters
