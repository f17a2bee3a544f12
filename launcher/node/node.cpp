#include "launcher/node/node.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "launcher/node/facts.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/pool/daemon/log.hpp"
#include "launcher/pool/pool_folder.hpp"

namespace muster::node {
namespace {

constexpr std::chrono::milliseconds kShortestPause{50};
constexpr std::chrono::milliseconds kLongestPause{2000};

}  // namespace

Node::Node(wire::NodeSetup setup, const rank_mapper::Topology& topology, const std::string& folder)
    : setup_(std::move(setup)),
      folder_(folder),
      facts_(detect_facts(setup_, topology)),
      agents_(loop_, topology, folder, [this](uint64_t run, const std::string& failure) { report(run, failure); }),
      retry_(loop_) {}

bool Node::serve(os::Callback on_joined) {
  on_joined_ = std::move(on_joined);
  const os::Signals stop(loop_, {SIGTERM, SIGINT}, [this](int) {
    if (!leaving_) leave(false);
  });
  retry_.start({}, [this] { call(); });
  loop_.run();
  if (!failure_.empty()) throw Failure(failure_);
  return dismissed_;
}

void Node::clear() {
  leave(true);
  loop_.run();
}

void Node::call() {
  if (!setup_.has_scheduler()) {
    os::Fd socket = os::connect_unix(pool::nodes_socket(setup_.folder()));
    if (!socket) return lose("it is not running");
    return join(std::make_unique<wire::Link>(loop_, std::move(socket)), "127.0.0.1");
  }
  const wire::Contact& scheduler = setup_.scheduler();
  connector_ = std::make_unique<wire::SecureConnector>(
      loop_, std::vector<std::string>(scheduler.addresses().begin(), scheduler.addresses().end()), scheduler.port(),
      scheduler.key(),
      [this](std::unique_ptr<wire::Link> link) {
        std::string address = os::peer_address(link->socket());
        join(std::move(link), std::move(address));
      },
      [this](const std::string& why) { lose(why + "; check the firewall, and that both have the same key"); });
}

void Node::join(std::unique_ptr<wire::Link> link, std::string address) {
  link_ = std::move(link);
  scheduler_address_ = std::move(address);
  wire::FromNode message;
  wire::Join& join = *message.mutable_join();
  join.set_name(setup_.name());
  *join.mutable_facts() = facts_;
  agents_.describe_runs(join);
  link_->send(message);
  link_->receive<wire::ToNode>([this](wire::ToNode& heard) { hear(heard); },
                               [this](const std::string& fault) { lose(fault.empty() ? "it hung up" : fault); });
}

void Node::hear(wire::ToNode& message) {
  if (message.has_welcome()) {
    pause_ = {};
    embedded_ = message.welcome().embedded();
    agents_.configure(message.welcome());
    pool::log_info("joined the pool as " + setup_.name());
    if (on_joined_) std::exchange(on_joined_, nullptr)();
  } else if (message.has_order()) {
    message.mutable_order()->mutable_order()->mutable_leader()->add_addresses(scheduler_address_);
    agents_.start(std::move(*message.mutable_order()));
  } else if (message.has_end_run()) {
    agents_.end(message.end_run());
  } else if (message.has_refusal()) {
    failure_ = message.refusal();
    leave(false);
  } else if (message.has_stop()) {
    leave(true);
  }
}

void Node::lose(const std::string& why) {
  if (on_joined_ && !leaving_) {
    failure_ = "cannot reach the scheduler: " + why;
    leave(false);
  }
  if (pause_ == pause_.zero()) pool::log_warning("no link with the scheduler: " + why);
  link_.reset();
  leave_if_abandoned();
  if (leaving_) return;
  pause_ = std::clamp(2 * pause_, kShortestPause, kLongestPause);
  retry_.start(pause_, [this] { call(); });
}

void Node::report(uint64_t run, const std::string& failure) {
  if (!link_) return leave_if_abandoned();  // The next join says what is left.
  wire::FromNode message;
  message.mutable_agent_ended()->set_run(run);
  message.mutable_agent_ended()->set_failure(failure);
  link_->send(message);
}

void Node::leave_if_abandoned() {
  const bool pool_gone = ::access(folder_.c_str(), F_OK) != 0 && errno == ENOENT;
  if (!leaving_ && (embedded_ || pool_gone) && agents_.runs().empty()) leave(false);
}

void Node::leave(bool end_runs) {
  leaving_ = true;
  dismissed_ |= end_runs;
  retry_.cancel();
  agents_.close(end_runs, [this] { retry_.start({}, [this] { loop_.stop(); }); });
}

}  // namespace muster::node
