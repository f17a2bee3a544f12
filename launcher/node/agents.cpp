#include "launcher/node/agents.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "launcher/os/failure.hpp"
#include "launcher/pool/daemon/daemon.hpp"
#include "launcher/pool/daemon/log.hpp"

namespace muster::node {
namespace {

constexpr size_t kMostRecentUsers = 4;
constexpr size_t kMostRunsRemembered = 256;
/// By then a job has started, and preparing a spare no longer competes with that.
constexpr std::chrono::seconds kRefillDelay{1};

os::Account own_account() {
  std::vector<gid_t> groups(check(::getgroups(0, nullptr), "read this process's groups"));
  check(::getgroups(static_cast<int>(groups.size()), groups.data()), "read this process's groups");
  return {::geteuid(), ::getegid(), std::move(groups)};
}

}  // namespace

Agents::Agents(os::EventLoop& loop, rank_mapper::Topology topology, const std::string& folder, OnEnded on_ended)
    : loop_(loop),
      topology_(std::move(topology)),
      cores_(topology_),
      ledger_(folder + "/agents"),
      on_ended_(std::move(on_ended)),
      owner_(own_account()),
      refill_(loop) {
  for (LedgerEntry& entry : ledger_.live_entries()) {
    const std::optional<pid_t> keeper = pool::marked_process(entry.keeper);
    if (!keeper) continue;
    const auto agent = agents_.emplace(agents_.end());
    agent->keeper = *keeper;
    agent->process.emplace(loop, *keeper, [this, agent] { ended(agent); });
    cores_.take(entry.cpus);
    taken_gpus_.insert(entry.gpus.begin(), entry.gpus.end());
    agent->holding = std::move(entry);
  }
}

void Agents::configure(const wire::Welcome& welcome) {
  cores_ = rank_mapper::CoreBook(topology_, welcome.first_cpu());
  for (const Agent& agent : agents_) cores_.take(agent.holding.cpus);
  gpus_.assign(welcome.gpus().begin(), welcome.gpus().end());
  if (!server_) {
    server_.emplace(std::vector<std::string>{os::installed_path("libexec/muster/muster-agent"), "spares"});
    // Only now, so that jobs get the limit that the daemon was given.
    os::allow_open_files(size_t{1} << 16);
  }
  prepare_spares();
}

Agents::Handle Agents::fork(const os::Account& account) {
  auto link = std::make_unique<wire::Link>(loop_, server_->start_child(account));
  const auto agent = agents_.emplace(agents_.end());
  agent->account = account;
  agent->link = std::move(link);
  agent->link->receive<wire::FromNewAgent>([this, agent](wire::FromNewAgent& message) { hear(agent, message); },
                                           [this, agent](const std::string&) { ended(agent); });
  return agent;
}

Agents::Handle Agents::spare_for(const os::Account& account, bool mpi) {
  return std::ranges::find_if(agents_, [&](const Agent& agent) {
    return agent.holding.run == 0 && !agent.ending && agent.resting.has_value() != mpi && agent.account == account;
  });
}

void Agents::prepare_spares() {
  refill_.cancel();
  if (closing_ || !server_) return;
  std::vector<os::Account> wanted = recent_;
  wanted.push_back(owner_);
  for (Agent& agent : agents_) {
    if (agent.holding.run == 0 && !std::ranges::contains(wanted, agent.account)) tell_to_end(agent);
  }
  wire::ToNewAgent message;
  message.set_prepare(true);
  try {
    for (const os::Account& account : wanted) {
      if (spare_for(account, true) == agents_.end()) fork(account)->link->send(message);
    }
  } catch (const Failure& failure) {
    pool::log_warning(failure.what());
  }
}

void Agents::describe_runs(wire::Join& join) const {
  for (const uint64_t run : runs()) join.add_runs(run);
  join.set_horizon(horizon_);
  join.mutable_facts()->set_confinement(cgroups_.confinement());
  join.mutable_arrived()->Assign(arrived_.begin(), arrived_.end());
}

void Agents::start(wire::RunOrder order) {
  arrived_.insert(order.run());
  if (arrived_.size() > kMostRunsRemembered) horizon_ = std::max(horizon_, arrived_.extract(arrived_.begin()).value());
  const os::Account account = order.has_account() ? pool::account_of(order.account()) : owner_;
  const bool mpi = order.order().mpi();
  auto agent = spare_for(account, mpi);
  try {
    if (closing_) throw Failure("its node daemon is stopping");
    if (agent == agents_.end()) agent = fork(account);
  } catch (const Failure& failure) {
    return on_ended_(order.run(), failure.what());
  }
  LedgerEntry& holding = agent->holding;
  agent->resting.reset();
  holding = {order.run(), holding.keeper, cores_.take(order.cpus())};
  for (const std::string& gpu : gpus_) {
    if (std::ssize(holding.gpus) < order.gpus() && taken_gpus_.insert(gpu).second) holding.gpus.push_back(gpu);
  }
  agent->order = std::move(*order.mutable_order());
  agent->order->mutable_cpus()->Assign(holding.cpus.begin(), holding.cpus.end());
  agent->order->mutable_gpus()->Assign(holding.gpus.begin(), holding.gpus.end());
  if (agent->keeper != 0) pass_order(*agent);
  if (!mpi) return;

  if (account != owner_) {
    std::erase(recent_, account);
    recent_.insert(recent_.begin(), account);
    recent_.resize(std::min(recent_.size(), kMostRecentUsers));
  }
  refill_.start(kRefillDelay, [this] { prepare_spares(); });
}

void Agents::hear(Handle agent, const wire::FromNewAgent& message) {
  if (message.has_failure()) agent->failure = message.failure();
  if (!message.has_keeper_pid()) return;
  if (agent->keeper != 0) return let_rest(agent);
  agent->keeper = message.keeper_pid();
  agent->process.emplace(loop_, agent->keeper, [] {});
  cgroups_.enter(agent->keeper, agent->account);
  if (agent->ending) {
    tell_to_end(*agent);
  } else if (agent->order) {
    pass_order(*agent);
  }
}

void Agents::pass_order(Agent& agent) {
  try {
    if (agent.holding.keeper.empty()) agent.holding.keeper = pool::process_mark(agent.keeper);
    ledger_.append(agent.holding);
  } catch (const Failure& failure) {
    agent.failure = failure.what();
    return tell_to_end(agent);
  }
  cgroups_.confine(agent.keeper, agent.holding.cpus);
  wire::ToNewAgent message;
  *message.mutable_order() = *std::exchange(agent.order, std::nullopt);
  agent.link->send(message);
}

void Agents::tell_to_end(Agent& agent) {
  agent.ending = true;
  if (agent.process) agent.process->send_signal(SIGTERM);
}

void Agents::end(uint64_t run) {
  for (Agent& agent : agents_) {
    if (agent.holding.run == run && !agent.ending) tell_to_end(agent);
  }
}

void Agents::let_rest(Handle agent) {
  agent->resting.emplace(loop_).start(closing_ ? os::Clock::duration() : os::kLongestRest,
                                      [this, agent] { tell_to_end(*agent); });
  release(std::exchange(agent->holding, {.keeper = agent->holding.keeper}), "");
}

void Agents::release(const LedgerEntry& holding, const std::string& failure) {
  if (holding.run == 0) return;
  cores_.give_back(holding.cpus);
  for (const std::string& gpu : holding.gpus) taken_gpus_.erase(gpu);
  on_ended_(holding.run, failure);
  if (refill_.running() && runs().empty()) prepare_spares();
}

void Agents::ended(Handle agent) {
  const LedgerEntry holding = std::move(agent->holding);
  std::string failure = std::move(agent->failure);
  if (failure.empty() && agent->keeper == 0) failure = "its agent did not start; see the node daemon's log";
  cgroups_.remove(agent->keeper);
  agents_.erase(agent);
  release(holding, failure);
  check_closed();
}

void Agents::close(bool end_runs, os::Callback on_closed) {
  closing_ = true;
  on_closed_ = std::move(on_closed);
  for (Agent& agent : agents_) {
    if ((end_runs || agent.holding.run == 0 || agent.order) && !agent.ending) tell_to_end(agent);
  }
  check_closed();
}

void Agents::check_closed() {
  if (on_closed_ && std::ranges::none_of(agents_, &Agent::ending)) std::exchange(on_closed_, nullptr)();
}

std::vector<uint64_t> Agents::runs() const {
  std::vector<uint64_t> all;
  for (const Agent& agent : agents_) {
    if (agent.holding.run != 0) all.push_back(agent.holding.run);
  }
  return all;
}

}  // namespace muster::node
