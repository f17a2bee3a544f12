#include "launcher/leader/call_broker.hpp"

#include <unistd.h>

#include <algorithm>
#include <format>

#include "launcher/leader/worlds.hpp"
#include "launcher/os/account.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/wire/call_message.hpp"
#include "rank_mapper/text.hpp"

namespace muster::leader {
namespace {

/// Long enough for calls that a script started together to have all arrived.
constexpr std::chrono::seconds kMismatchPatience{2};
constexpr std::chrono::seconds kLongestWaitForSpareCpus{5};

/// In place of a caller's host: it is outside the job, and linked to the leader itself.
constexpr size_t kOutside = SIZE_MAX;

wire::FromBroker refuse(const std::string& message, int code = exit_code::kCouldNotRun) {
  wire::FromBroker reply;
  reply.mutable_refusal()->set_message(message);
  reply.mutable_refusal()->set_exit_code(code);
  return reply;
}

}  // namespace

CallBroker::CallBroker(os::EventLoop& loop, const Hosts& hosts, const Monitor& monitor, std::string job_name,
                       Callbacks callbacks)
    : hosts_(hosts),
      monitor_(monitor),
      job_name_(std::move(job_name)),
      callbacks_(std::move(callbacks)),
      matcher_(monitor.ranks(0).size()),
      mismatch_timer_(loop),
      overdue_timer_(loop) {
  for (const Host& host : hosts) free_cpus_.push_back(host.slots());
  unneeded_cpus_ = free_cpus_;
}

void CallBroker::open(os::EventLoop& loop, const std::string& socket_name, std::map<uint32_t, size_t> host_of_node) {
  host_of_node_ = std::move(host_of_node);
  if (os::Fd listener = socket_name.empty() ? os::Fd() : os::listen_abstract(socket_name)) {
    acceptor_.emplace(loop, std::move(listener),
                      [this, &loop](os::Fd connection) { accept(loop, std::move(connection)); });
  }
}

void CallBroker::accept(os::EventLoop& loop, os::Fd connection) {
  const uid_t uid = os::peer_of(connection.get()).account.uid;
  if (uid != 0 && uid != ::geteuid()) return;
  const uint64_t caller = next_outsider_++;
  outsiders_.try_emplace(caller, loop, std::move(connection))
      .first->second.receive<wire::ToBroker>(
          [this, caller](wire::ToBroker& request) { take(kOutside, wire::call_message(caller, &request)); },
          [this, caller](const std::string&) {
            outsiders_.erase(caller);
            take(kOutside, wire::call_message(caller, nullptr));
          });
}

std::optional<CallBroker::Share> CallBroker::find_slot(const std::string& name) const {
  const std::optional<int64_t> number = parse_integer(name);
  const std::optional<size_t> host = find_host(hosts_, name, kOutside);
  for (const auto& [node, its_host] : host_of_node_) {
    if (number ? number == node : host == its_host) return Share{its_host, 0, node};
  }
  return std::nullopt;
}

void CallBroker::take(size_t host, const wire::CallMessage& message) {
  const wire::ToBroker& request = message.request();
  if (request.has_list_hosts()) return offer(host, message);
  if (request.has_fail_job()) return callbacks_.fail(request.fail_job());
  if (request.has_reserve()) {
    reserve(host, message);
  } else if (const auto known = by_caller_.extract({host, message.caller()})) {
    const CallId id = known.mapped();
    matcher_.finish(id, request.has_result() ? request.result().exit_code() : exit_code::kCouldNotRun);
    calls_.at(id).caller_gone = true;
    forget_if_over(id);
  }
  advance();
}

void CallBroker::take(size_t host, const wire::GuestEnded& ended) {
  Call& call = calls_.at(ended.call());
  const auto share =
      std::find_if(call.shares.begin(), call.shares.end(), [&](const Share& one) { return one.host == host; });
  free_cpus_[host] += share->cpus;
  unneeded_cpus_[host] += share->needed_cpus;
  wire::FromBroker notice;
  notice.mutable_agent_failure()->set_index(share - call.shares.begin());
  notice.mutable_agent_failure()->set_message(ended.failure().empty() ? "its agent ended" : ended.failure());
  reply(ended.call(), std::move(notice));
  --call.live_guests;
  forget_if_over(ended.call());
  advance();
}

void CallBroker::offer(size_t host, const wire::CallMessage& message) {
  wire::FromBroker answer;
  wire::Offer& offer = *answer.mutable_offer();
  const bool caller_is_there =
      host != kOutside || network_of(os::host_identity()) == network_of(hosts_[0].hello.identity());
  offer.set_one_machine(caller_is_there && share_one_network(hosts_));
  const auto add = [&](std::optional<size_t> index) {
    wire::HostCpus& entry = *offer.add_hosts();
    if (!index || index == kOutside) return;
    entry.set_name(hosts_[*index].facts.name);
    entry.set_cpus(hosts_[*index].slots());
  };
  const auto& names = message.request().list_hosts().names();
  for (const std::string& name : names) add(find_host(hosts_, name, host));
  for (size_t index = 0; names.empty() && index < hosts_.size(); ++index) add(index);
  reply(host, message.caller(), std::move(answer));
}

void CallBroker::reserve(size_t host, const wire::CallMessage& message) {
  Call call{host, message.caller(), message.request().reserve()};
  const wire::Call& made = message.request().reserve().call();
  const bool is_world = made.kind() == wire::Call::WORLD;
  for (const wire::HostCpus& wanted : call.request.hosts()) {
    std::optional<Share> share;
    if (made.kind() == wire::Call::IN_SLOT) {
      share = find_slot(wanted.name());
    } else if (const std::optional<size_t> index = find_host(hosts_, wanted.name(), host); index && index != kOutside) {
      share = {*index, is_world ? std::min(wanted.cpus(), hosts_[*index].slots()) : 0};
    }
    if (!share) {
      const std::string why = std::format("job {} has no node or host '{}'; its nodes are 0 to {}", job_name_,
                                          wanted.name(), host_of_node_.rbegin()->first);
      return reply(host, call.caller, refuse(why, exit_code::kBadInput));
    }
    share->needed_cpus = std::min(wanted.needed_cpus(), share->cpus);
    call.shares.push_back(*share);
  }
  const CallId id = next_call_++;
  const bool follows = is_world && made.rank() > 0 && made.rank() < static_cast<int>(monitor_.ranks(0).size());
  if (follows && matcher_.follow({id, made.rank(), made.signature()})) {
    callbacks_.notice(
        std::format("node {} called mpirun after node 0's call had launched, because it seemed idle; what it "
                    "did in between, such as redirecting output to a file, came too late",
                    made.rank()));
  }
  if (!follows && is_world) matcher_.lead(id, made.signature());
  call.waiting = !follows;
  by_caller_[{host, call.caller}] = id;
  calls_.emplace(id, std::move(call));
}

void CallBroker::advance() {
  const std::vector<CallMatcher::Release> releases = matcher_.take_releases();
  for (const auto& [follower, code] : releases) {
    wire::FromBroker shared;
    shared.set_shared_exit_code(code);
    reply(follower, std::move(shared));
  }
  // They were idle only because they waited for us.
  if (!releases.empty() && watching_) callbacks_.watch_activity();
  fail_on_lasting_mismatch();
  if (monitor_.ranks(0)[0].ended && !matcher_.mismatch()) {
    for (const CallMatcher::Follower& follower : matcher_.take_unmatched()) {
      reply(follower.call,
            refuse(std::format("node {} called mpirun, and node 0 ended without doing so; the call that "
                               "launches a job's world is node 0's, and in a `while read` loop it needs </dev/null",
                               follower.rank)));
    }
  }
  for (auto& [id, call] : calls_) {
    if (call.waiting && !call.caller_gone) try_to_grant(id, call);
  }
}

void CallBroker::fail_on_lasting_mismatch() {
  if (!matcher_.mismatch()) return mismatch_timer_.cancel();
  if (mismatch_timer_.running()) return;
  mismatch_timer_.start(kMismatchPatience, [this] {
    const CallMatcher::Mismatch found = *matcher_.mismatch();
    callbacks_.fail(
        std::format("the nodes called mpirun in different ways, and a job has one world at a time; make the calls "
                    "equal, or call it "
                    "on node 0 alone\n  node 0: {}\n  node {}: {}",
                    found.leading_signature, found.follower.rank, found.follower.signature));
  });
}

void CallBroker::try_to_grant(CallId id, Call& call) {
  const bool is_world = call.request.call().kind() == wire::Call::WORLD;
  if (is_world && !matcher_.may_launch(id, monitor_.ranks(0))) {
    if (!std::exchange(watching_, true)) callbacks_.watch_activity();
    return;
  }
  if (!find_room(call)) return;
  call.waiting = false;
  if (is_world) matcher_.launched(id);
  wire::FromBroker answer;
  answer.mutable_grant()->set_job(job_name_);
  for (const Share& share : call.shares) {
    wire::ToAgent message;
    wire::StartGuest& start = *message.mutable_start_guest();
    start.set_call(id);
    start.set_cpu_count(share.cpus);
    if (share.cpus > 0) start.set_gpu_count(call.request.gpus_per_slot());
    if (share.node) start.set_node(*share.node);
    *start.mutable_order()->mutable_leader() = call.request.leader();
    start.mutable_order()->set_index(call.live_guests);
    start.mutable_order()->set_mpi(is_world);
    hosts_[share.host].send(message);
    free_cpus_[share.host] -= share.cpus;
    unneeded_cpus_[share.host] -= share.needed_cpus;
    answer.mutable_grant()->add_hosts()->set_name(hosts_[share.host].facts.name);
    wire::Slot& slot = *answer.mutable_grant()->add_slots();
    slot.set_host(call.live_guests++);
    slot.set_cpus(is_world ? share.cpus : hosts_[share.host].slots());
  }
  reply(id, std::move(answer));
}

bool CallBroker::find_room(Call& call) {
  const bool movable = call.request.call().movable();
  if (fit(call.shares, movable, free_cpus_)) return true;
  std::vector<Share> least = call.shares;
  for (Share& share : least) share.cpus = share.needed_cpus;
  if (!fit(least, movable, unneeded_cpus_)) return false;
  if (call.overdue) {
    callbacks_.notice(
        "an mpirun call shares CPUs with the threads of another, since it may be what that one waits for; start both "
        "with & to keep them apart");
    call.shares = std::move(least);
  } else if (!overdue_timer_.running()) {
    overdue_timer_.start(kLongestWaitForSpareCpus, [this, first_later = next_call_] {
      for (auto& [id, each] : calls_) each.overdue = id < first_later;
      advance();
    });
  }
  return call.overdue;
}

/// Moves a movable call's shares to hosts that have room, if its own have not.
bool CallBroker::fit(std::vector<Share>& shares, bool movable, std::span<const int> free_cpus) {
  const auto fits = [&](const Share& share) { return share.cpus == 0 || share.cpus <= free_cpus[share.host]; };
  if (std::ranges::all_of(shares, fits)) return true;
  if (!movable) return false;
  std::vector<Share> moved;
  std::vector<bool> used(free_cpus.size());
  for (Share share : shares) {
    if (share.cpus == 0) continue;
    for (share.host = 0; share.host < used.size() && (used[share.host] || !fits(share));) ++share.host;
    if (share.host == used.size()) return false;
    used[share.host] = true;
    moved.push_back(share);
  }
  shares = std::move(moved);
  return true;
}

void CallBroker::forget_if_over(CallId id) {
  if (const Call& call = calls_.at(id); call.caller_gone && call.live_guests == 0) calls_.erase(id);
}

void CallBroker::reply(size_t host, uint64_t caller, wire::FromBroker reply) {
  if (host == kOutside) {
    if (const auto found = outsiders_.find(caller); found != outsiders_.end()) found->second.send(reply);
    return;
  }
  wire::ToAgent message;
  message.mutable_call()->set_caller(caller);
  *message.mutable_call()->mutable_reply() = std::move(reply);
  hosts_[host].send(message);
}

void CallBroker::reply(CallId id, wire::FromBroker reply) {
  if (const auto call = calls_.find(id); call != calls_.end())
    this->reply(call->second.host, call->second.caller, std::move(reply));
}

}  // namespace muster::leader
