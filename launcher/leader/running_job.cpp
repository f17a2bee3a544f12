#include "launcher/leader/running_job.hpp"

#include <algorithm>
#include <format>

#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::leader {
namespace {

constexpr std::chrono::seconds kPatienceInInit{10};
constexpr int kIdleSecondsBeforeEnd = 10;

std::vector<std::string> names_of(const Hosts& hosts) {
  std::vector<std::string> names;
  for (const Host& host : hosts) names.push_back(host.facts.name);
  return names;
}

}  // namespace

RunningJob::RunningJob(os::EventLoop& loop, const Hosts& hosts, Tree& tree, Plan plan, const Settings& settings,
                       streams::Outputs& outputs, Callbacks callbacks)
    : loop_(loop),
      hosts_(hosts),
      tree_(tree),
      plan_(std::move(plan)),
      shutdown_(settings.shutdown),
      leader_socket_(settings.leader_socket),
      callbacks_(std::move(callbacks)),
      job_(describe_job(plan_, hosts)),
      monitor_(names_of(hosts)),
      streams_(loop, hosts, plan_, outputs, job_.output_window(), callbacks_.on_fault),
      exchange_(loop, hosts, tree, monitor_) {
  job_.set_interfaces_chosen(!settings.interface.empty());
}

void RunningJob::launch() {
  WorldLaunch first = launch_first_world(plan_, hosts_);
  std::map<uint32_t, size_t> host_of_node;
  for (size_t host = 0; host < hosts_.size(); ++host) {
    for (wire::Launch::Rank& rank : *first.launches[host].mutable_ranks()) {
      rank.set_takes_input(streams_.has_input(rank.rank()));
      host_of_node[rank.node()] = host;
    }
  }
  wire::ToAgent common;
  *common.mutable_job() = job_;
  tree_.send(tree_.everyone(), std::move(common), [this](size_t host, wire::ToAgent& message) {
    for (const std::string& name : hosts_[host].interfaces) message.mutable_job()->add_interfaces(name);
  });
  start_world(std::move(first), std::nullopt);
  calls_.emplace(loop_, hosts_, monitor_, job_.name(),
                 CallBroker::Callbacks{callbacks_.on_fault, [this] { watch_activity(); }, callbacks_.on_notice});
  calls_->open(loop_, leader_socket_, std::move(host_of_node));
  streams_.start_input();
}

void RunningJob::start_world(WorldLaunch launch, std::optional<Asker> parent) {
  monitor_.add_world(launch.world);
  starting_[launch.world.id()] = {hosts_.size(), parent};
  wire::ToAgent common;
  *common.mutable_launch()->mutable_world() = std::move(launch.world);
  tree_.send(tree_.everyone(), std::move(common), [&](size_t host, wire::ToAgent& message) {
    wire::Launch& own = launch.launches[host];
    if (message.launch().has_world()) own.set_allocated_world(message.mutable_launch()->release_world());
    *message.mutable_launch() = std::move(own);
  });
}

void RunningJob::take(size_t host, wire::ToLeader& message) {
  switch (message.kind_case()) {
    case wire::ToLeader::kStarted:
      return take_started(host, message.started());
    case wire::ToLeader::kEvent:
      return take_event(message.event());
    case wire::ToLeader::kOutput:
      return streams_.take(host, std::move(*message.mutable_output()));
    case wire::ToLeader::kInputCredit:
      return streams_.take(message.input_credit());
    case wire::ToLeader::kQuestion: {
      const Asker asker{host, message.question().id()};
      const mpi::Question& question = message.question().question();
      return question.has_spawn() ? spawn(asker, question.spawn()) : exchange_.take(asker, question);
    }
    case wire::ToLeader::kAnswer:
      return exchange_.take(message.answer());
    case wire::ToLeader::kCall:
      if (message.call().request().has_result()) last_call_ = message.call().request().result();
      return calls_->take(host, message.call());
    case wire::ToLeader::kGuestEnded:
      return calls_->take(host, message.guest_ended());
    case wire::ToLeader::kHint:
      hints_.insert(message.hint());
      return;
    default:
      return;
  }
}

void RunningJob::spawn(const Asker& asker, const mpi::Spawn& spawn) {
  try {
    start_world(launch_spawned_world(spawn, plan_, hosts_, monitor_), asker);
  } catch (const InputError& error) {
    callbacks_.on_notice(
        std::format("refused MPI_Comm_spawn by {}: {}", monitor_.name_of(spawn.parent()), error.what()));
    send_answer(hosts_, asker, refusal());
  }
}

void RunningJob::take_started(size_t host, const wire::Started& started) {
  if (!started.notice().empty()) callbacks_.on_notice(hosts_[host].facts.name + ": " + started.notice());
  if (started.world() == 0 && !started.library().empty()) library_ = started.library();
  if (!started.failure().empty()) {
    monitor_.take_failure_to_start(started);
    return callbacks_.on_over();
  }
  Starting& world = starting_.at(started.world());
  if (--world.awaited_hosts > 0) return;
  callbacks_.on_step(count_of(static_cast<int64_t>(monitor_.ranks(started.world()).size()), "rank") + " started");
  mpi::Answer answer;
  answer.set_number(started.world());
  if (world.parent) send_answer(hosts_, *world.parent, answer);
  starting_.erase(started.world());
}

void RunningJob::take_event(const wire::RankEvent& event) {
  monitor_.take(event);
  if (over_) return;
  if (event.kind() == wire::RankEvent::JOINED) watch_for_latecomers(event.process().world());
  over_ = monitor_.failure() || monitor_.all_ended() || others_may_be_left();
  if (!over_) return calls_->advance();
  latecomer_timers_.clear();
  callbacks_.on_over();
}

void RunningJob::watch_for_latecomers(uint32_t world) {
  if (monitor_.joined_count(world) == monitor_.ranks(world).size()) {
    latecomer_timers_.erase(world);
    return callbacks_.on_step("all ranks in MPI_Init");
  }
  const auto [timer, is_new] = latecomer_timers_.try_emplace(world, loop_);
  if (!is_new) return;
  timer->second.start(kPatienceInInit, [this, world] {
    callbacks_.on_notice(std::format("after {} s, other ranks still wait in MPI_Init for {}", kPatienceInInit.count(),
                                     monitor_.list_ranks(world, [](const RankState& rank) { return !rank.joined; })));
  });
}

void RunningJob::watch_activity() {
  monitor_.forget_idleness();
  wire::ToAgent message;
  message.set_watch_activity(true);
  send_to_all(hosts_, message);
}

bool RunningJob::others_may_be_left() {
  const std::vector<RankState>& nodes = monitor_.ranks(0);
  if (!nodes[0].ended || shutdown_ == Shutdown::kWaitForAll) return false;
  if (shutdown_ == Shutdown::kWithFirstRank) return true;
  if (monitor_.joined_count(0) > 0) return false;
  if (!std::exchange(watching_after_first_rank_, true)) watch_activity();
  const auto is_done = [](const RankState& node) { return node.ended || node.idle_seconds >= kIdleSecondsBeforeEnd; };
  if (!std::all_of(nodes.begin(), nodes.end(), is_done)) return false;
  callbacks_.on_notice(std::format(
      "ended {}: node 0 was done, and they had done no work for {} s; +ParallelShutdownPolicy = \"WAIT_FOR_ALL\" waits",
      monitor_.list_ranks(0, [](const RankState& node) { return !node.ended; }), kIdleSecondsBeforeEnd));
  return true;
}

std::string RunningJob::failure_report() const {
  const RankFailure& failure = *monitor_.failure();
  // Every node's script passes on the code of the call, and whichever is first has nothing to add.
  if (failure.signal == 0 && failure.exit_code == last_call_.exit_code() && !last_call_.reason().empty()) {
    return "in its mpirun call, " + last_call_.reason();
  }
  std::string report = monitor_.name_of(failure.process) + " " + failure.what;
  const std::string last_errors = streams_.last_errors(failure.process);
  if (!last_errors.empty()) report += "; its standard error ended with:" + last_errors;
  for (const std::string& hint : hints_) report += "\n  note: " + hint;
  return report;
}

void RunningJob::warn_of_separate_worlds() const {
  if (library_.empty() || monitor_.ranks(0).size() < 2 || monitor_.joined_count(0) > 0) return;
  callbacks_.on_notice(std::format(
      "the program links {}, yet no rank joined the job's world; if it called MPI_Init, each ran as rank 0 of 1. "
      "Either its MPI library speaks neither PMIx nor PMI-1, or something cleared the ranks' environment, as env -i "
      "and "
      "sudo do",
      library_));
}

}  // namespace muster::leader
