#include "launcher/agent/agent.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "launcher/agent/other_launchers.hpp"
#include "launcher/agent/process_tree.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/staging/sighting.hpp"

namespace muster::agent {
namespace {

constexpr std::chrono::milliseconds kLingerTick{100};
constexpr int kLingerTicks = 5;
/// More than a filter such as tee can have in hand when its rank ends.
constexpr uint64_t kLingerBytesPerStream = 2 << 20;

/// With no leader to ask. It is short because a scheduler may give the CPUs to another job once the lease is over.
wire::End own_end_order() {
  wire::End order;
  order.set_signal(SIGTERM);
  order.set_grace_ms(1000);
  return order;
}

rank_mapper::Topology cpus_of(const hardware::Hardware& hardware, const wire::AgentOrder& order) {
  if (order.cpus().empty()) return hardware.cpus();
  return rank_mapper::restrict_to(hardware.cpus(), {order.cpus().begin(), order.cpus().end()});
}

}  // namespace

Agent::Agent(os::EventLoop& loop, const Session& session, const hardware::Hardware& hardware, MpiHost& mpi,
             const wire::AgentOrder& order, std::unique_ptr<wire::Link> leader)
    : loop_(loop),
      hardware_(hardware),
      mpi_(mpi),
      leader_(std::move(leader)),
      relay_(loop, *leader_, [this](wire::ToAgent& message) { guarded([&] { take(message); }); }),
      cpus_(cpus_of(hardware, order)),
      context_{session, order, rank_mapper::cpu_ids(cpus_)},
      signals_(loop, {SIGCHLD, SIGTERM},
               [this](int signal) {
                 if (signal == SIGTERM) return fail("its agent was told to stop, or its keeper was killed");
                 if (ranks_) ranks_->reap();
                 advance_ending();
               }),
      depot_(loop, session.scratch, *leader_, [&session](uint32_t node) { return session.make_scratch(node); }),
      end_timer_(loop) {
  mpi_.attach(*leader_);
  leader_->receive<wire::ToAgent>([this](wire::ToAgent& message) { guarded([&] { relay_.take(message); }); },
                                  [this](const std::string&) {
                                    leader_lost_ = true;
                                    if (phase_ == Phase::kCleared) return loop_.stop();
                                    end(own_end_order());
                                  });
}

void Agent::run() {
  try {
    say_hello();
    if (context_.order.mpi()) mpi_.server();  // While the leader waits for the other hosts.
    return loop_.run();
  } catch (const std::exception& error) {
    fail(error.what());
  }
  loop_.run();
}

void Agent::guarded(const os::Callback& step) {
  try {
    step();
  } catch (const std::exception& error) {
    fail(error.what());
  }
}

void Agent::say_hello() {
  wire::ToLeader message;
  wire::Hello& hello = *message.mutable_hello();
  hello.set_index(context_.order.index());
  hello.set_identity(os::host_identity());
  hello.set_machine(os::boot_id());
  hello.set_mount_namespace(staging::own_mount_namespace());
  hello.set_node_name(mpi_.node_name());
  for (const rank_mapper::Cpu& cpu : cpus_) {
    wire::Hello::Cpu& added = *hello.add_cpus();
    added.set_id(cpu.id);
    added.set_core(cpu.core);
    added.set_cache(cpu.cache);
    added.set_numa(cpu.numa);
    added.set_socket(cpu.socket);
  }
  *hello.mutable_gpus() = context_.order.gpus();
  hello.set_cpus_shared(context_.order.cpus_shared());
  hello.set_has_fabric(hardware_.has_fabric());
  hello.set_has_gpu(hardware_.has_gpu());
  static const std::vector<os::Interface> interfaces = os::network_interfaces();
  for (const os::Interface& interface : interfaces) {
    wire::Hello::Interface& added = *hello.add_interfaces();
    added.set_name(interface.name);
    added.set_address(interface.address);
    added.set_network(interface.network);
  }
  if (context_.order.mpi()) hello.set_probe_port(prober_.emplace(loop_, mpi_.node_name()).port());
  leader_->send(message);
}

void Agent::take(wire::ToAgent& message) {
  if (message.has_end() || message.has_stand_by()) {
    if (ranks_ && message.has_stand_by()) ranks_->excuse_living();
    wire::ToLeader reply;
    reply.set_ending(true);
    leader_->send(reply);
    if (message.has_end()) end(message.end());
  } else if (message.has_output_credit() && ranks_) {
    ranks_->output_credit().add(message.output_credit());
  } else if (message.has_transfer()) {
    depot_.take(message.transfer());
  } else if (phase_ != Phase::kRunning) {
    return;
  } else if (message.has_probe() && prober_) {
    prober_->probe(message.probe(), [this](const wire::Probed& probed) {
      wire::ToLeader reply;
      *reply.mutable_probed() = probed;
      leader_->send(reply);
    });
  } else if (message.has_job()) {
    take_job(std::move(*message.mutable_job()));
  } else if (ranks_) {
    take_running_order(message);
  }
}

void Agent::take_job(wire::Job job) {
  prober_.reset();
  context_.job = std::move(job);
  const auto& node_names = context_.job.node_names();
  if (context_.order.mpi())
    mpi_.server().set_job(context_.job.tag(), {node_names.begin(), node_names.end()},
                          context_.job.store() == wire::Job::LEAN);
  ::umask(context_.job.umask());
  os::raise_soft_limits(std::span(context_.job.soft_limits().data(), context_.job.soft_limits_size()));
  write_host_files(context_.session, context_.job);
  ranks_.emplace(loop_, *leader_, mpi_, context_, [this] { advance_ending(); });
  guests_.emplace(loop_, *leader_, context_, cpus_, [this] { advance_ending(); });
}

void Agent::take_launch(const wire::Launch& launch) {
  if (context_.order.mpi()) mpi_.add_world(launch);
  if (!launch.ranks().empty() && !launch.ranks(0).job_ad().empty()) {
    guests_->set_scratch(context_.session.make_scratch(launch.ranks(0).node()));
  }
  if (launch.world().id() == 0 && !launch.programs().empty()) guests_->set_work_folder(launch.programs(0).folder());
  wire::ToLeader reply;
  *reply.mutable_started() = ranks_->start(launch);
  leader_->send(reply);
}

void Agent::take_running_order(wire::ToAgent& message) {
  switch (message.kind_case()) {
    case wire::ToAgent::kLaunch:
      return take_launch(message.launch());
    case wire::ToAgent::kInput:
      return ranks_->add_input(message.input());
    case wire::ToAgent::kQuestion:
      return mpi_.take_question(message.question());
    case wire::ToAgent::kAnswer:
      return mpi_.take_answer(message.answer());
    case wire::ToAgent::kCall:
      return guests_->reply(message.call());
    case wire::ToAgent::kStartGuest:
      return guests_->start(*message.mutable_start_guest(), ranks_->nodes());
    case wire::ToAgent::kSignal:
      return forward_signal(message.signal());
    case wire::ToAgent::kWatchActivity:
      activity_.emplace(loop_, ranks_->first_world(), [this](int rank, int seconds) {
        send_event(*leader_, pmix_server::process_of(0, rank), wire::RankEvent::IDLE, seconds);
      });
      return;
    default:
      return;
  }
}

void Agent::forward_signal(int signal) {
  if (signal != SIGSTOP && signal != SIGCONT) return ranks_->forward_signal(signal);
  for (const meter::Stat& process : descendants()) ::kill(process.pid, signal);
}

void Agent::fail(const std::string& why) {
  failed_ = true;
  wire::ToLeader message;
  message.set_failure(why);
  leader_->send(message);
  end(own_end_order());
}

/// A later order can hasten the end, and never delays it.
void Agent::end(const wire::End& order) {
  if (phase_ == Phase::kCleared || (phase_ == Phase::kGrace && order.grace_ms() >= end_order_.grace_ms())) return;
  end_order_ = order;
  activity_.reset();
  if (!ranks_) return clear();
  if (order.orderly() && !ranks_->output_ended()) {
    phase_ = Phase::kLingering;
    return linger(kLingerTicks, ranks_->output_credit().spent() + ranks_->open_streams() * kLingerBytesPerStream);
  }
  start_grace();
}

/// Time in which a slow reader holds the output back does not count, but a child that writes for ever must not last.
void Agent::linger(int ticks_left, uint64_t output_limit) {
  if (ticks_left == 0) return start_grace();
  end_timer_.start(kLingerTick, [this, ticks_left, output_limit] {
    OutputCredit& credit = ranks_->output_credit();
    linger(credit.ran_out() && credit.spent() < output_limit ? ticks_left : ticks_left - 1, output_limit);
  });
}

void Agent::start_grace() {
  ranks_->reap();
  if (std::exchange(phase_, Phase::kGrace) != Phase::kGrace) ranks_->signal_to_end(end_order_.signal());
  end_timer_.start(std::chrono::milliseconds(end_order_.grace_ms()), [this] { clear(); });
  advance_ending();
}

void Agent::advance_ending() {
  if (phase_ == Phase::kLingering && ranks_->output_ended()) {
    end_timer_.start({}, [this] { start_grace(); });
  } else if (phase_ == Phase::kGrace && guests_->empty()) {
    const std::vector<meter::Stat> left = descendants();
    if (std::ranges::none_of(left, is_attached)) {
      // Queued behind the reports of the ranks' ends.
      end_timer_.start({}, [this] { clear(); });
    }
  }
}

void Agent::clear() {
  phase_ = Phase::kCleared;
  if (ranks_) ranks_->meter().stop();
  if (!kill_descendants()) {
    failed_ = true;
    wire::ToLeader message;
    message.set_failure("some of the job's processes cannot be killed; they may be stuck in a file system or a driver");
    leader_->send(message);
  }
  if (ranks_) ranks_->drain_output();
  leader_lost_ ? leave() : depot_.close([this] { leave(); });
}

void Agent::leave() {
  context_.session.remove();
  if (!end_order_.orderly()) remove_abandoned_segments();
  if (leader_lost_) return loop_.stop();
  done_ = true;
  wire::ToLeader message;
  *message.mutable_done() = ranks_ ? ranks_->meter().usage() : wire::Usage();
  leader_->send(message);
  // The leader closes first. Closing with its messages unread would reset the link, and could lose the last of ours.
}

}  // namespace muster::agent
