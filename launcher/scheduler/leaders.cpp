#include "launcher/scheduler/leaders.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/pool/daemon/daemon.hpp"
#include "launcher/pool/daemon/log.hpp"
#include "launcher/pool/pool_folder.hpp"

namespace muster::scheduler {

void refuse_launch(wire::Link& link, const std::string& why, int exit_code) {
  wire::FromBroker message;
  message.mutable_refusal()->set_message(why);
  message.mutable_refusal()->set_exit_code(exit_code);
  link.send(message);
}

Leaders::Leaders(Service& service, NodeLinks& nodes)
    : service_(service),
      nodes_(nodes),
      files_(service.folder),
      logs_(service.loop, [this](const os::Account& account) { return server().start_child(account); }) {}

os::ForkServer& Leaders::server() {
  if (!server_) server_.emplace(std::vector<std::string>{os::installed_path("libexec/muster/muster-run"), "leaders"});
  return *server_;
}

void Leaders::adopt_all() {
  Core& core = service_.core;
  for (const RunId run : files_.runs()) {
    if (!core.runs().contains(run)) files_.remove(run);
  }
  std::vector<RunId> runs;
  for (const auto& [id, run] : core.runs()) runs.push_back(id);
  for (const RunId run : runs) {
    const std::optional<pid_t> pid = files_.leader_of(run);
    if (!pid) {
      core.cancel_launch(run, current_time());
      continue;
    }
    leaders_[run].launched = true;
    // In this order: if the lock is still held, the process that is watched is the leader, and no later one.
    watch(run, *pid);
    if (files_.is_locked(run)) {
      core.leader_adopted(run, current_time());
    } else {
      end(run, files_.read(run));
    }
  }
}

void Leaders::watch(RunId run, pid_t pid) {
  Leader& leader = leaders_.at(run);
  leader.pid = pid;
  leader.process.emplace(service_.loop, pid, [this, run] {
    leaders_.at(run).launched ? end(run, files_.read(run)) : fail(run, "its leader died as it started");
  });
}

void Leaders::find_process(RunId run, const os::Account& account) {
  Leader& leader = leaders_.at(run);
  leader.account = account;
  const auto ready =
      std::ranges::find_if(resting_, [&](const Resting& one) { return one.pid != 0 && one.account == account; });
  if (ready == resting_.end()) {
    leader.link = std::make_unique<wire::Link>(service_.loop, server().start_child(account));
    return;
  }
  leader.link = std::move(ready->link);
  const pid_t pid = ready->pid;
  resting_.erase(ready);
  watch(run, pid);
}

void Leaders::let_rest(Leader& leader) {
  if (leader.contact || leader.signalled) return;
  const auto one = resting_.emplace(resting_.begin());
  one->account = std::move(leader.account);
  one->link = std::move(leader.link);
  one->link->receive<wire::ToBroker>([one](wire::ToBroker& message) { one->pid = message.leader_pid(); },
                                     [this, one](const std::string&) { resting_.erase(one); });
  one->patience.emplace(service_.loop).start(os::kLongestRest, [this, one] { resting_.erase(one); });
}

void Leaders::prepare(RunId run, std::optional<Attached> attached) {
  Leader& leader = leaders_[run];
  try {
    if (attached) {
      leader.link = std::move(attached->link);
      leader.contact = std::move(attached->contact);
      watch(run, attached->pid);
    } else {
      find_process(run, service_.core.find(service_.core.runs().at(run).job)->cluster->account);
    }
  } catch (const Failure& failure) {
    return fail(run, failure.what());
  }
  leader.link->receive<wire::ToBroker>(
      [this, run](wire::ToBroker& message) {
        if (message.has_result()) {
          let_rest(leaders_.at(run));
          return end(run, message.result());
        }
        if (const auto known = service_.core.runs().find(run);
            message.has_progress() && known != service_.core.runs().end())
          return service_.show_progress(known->second.job, message.progress());
        if (!message.has_leader_pid() || leaders_.at(run).pid != 0) return;
        watch(run, message.leader_pid());
        launch_if_ready(run);
      },
      [this, run](const std::string& fault) {
        if (leaders_.at(run).launched) return leaders_.at(run).link.reset();
        fail(run, "its leader could not be started: " + (fault.empty() ? "see the scheduler's log" : fault));
      });
}

void Leaders::saved(const std::set<RunId>& runs) {
  for (const RunId run : runs) {
    if (!service_.core.runs().contains(run)) files_.remove(run);
    if (const auto leader = leaders_.find(run); leader != leaders_.end()) {
      leader->second.saved = true;
      launch_if_ready(run);
    }
  }
}

void Leaders::launch_if_ready(RunId id) {
  if (!leaders_.at(id).saved || leaders_.at(id).pid == 0) return;
  // What its log says of an earlier attempt comes first.
  logs_.when_written(service_.core.runs().at(id).uid, [this, id] {
    const auto leader = leaders_.find(id);
    if (leader == leaders_.end() || leader->second.launched) return;
    const Run& run = service_.core.runs().at(id);
    const bool host_lost = std::ranges::any_of(
        run.holds, [&](const Run::Hold& hold) { return hold.released || !service_.core.hosts()[hold.host].up; });
    if (run.stopping || host_lost) return cancel(id, host_lost ? "one of its hosts went down" : "the job was stopped");
    try {
      launch(run, leader->second);
    } catch (const Failure& failure) {
      fail(id, failure.what());
    }
  });
}

wire::Grant Leaders::grant_for(const Run& run, const Job& job) const {
  wire::Grant grant;
  grant.set_job(run.job.text());
  grant.set_thread_variables(service_.core.settings().thread_variables());
  grant.set_leader_socket(pool::leader_socket(service_.folder, grant.job()));
  grant.set_time_limit_ms(run.limit);
  std::unordered_map<HostId, uint32_t> indexes;
  for (const Run::Hold& hold : run.holds) {
    const Host& host = service_.core.hosts()[hold.host];
    indexes[hold.host] = grant.hosts_size();
    wire::GrantedHost& granted = *grant.add_hosts();
    granted.set_name(host.name());
    if (!job.cluster->attached) granted.set_ad(host.kind->text + host.idle_ad().own_text());
  }
  for (const rank_mapper::Booking& booking : run.slots) {
    wire::Slot& slot = *grant.add_slots();
    slot.set_host(indexes.at(booking.host));
    slot.set_cpus(static_cast<int>(booking.slot.cpus));
    slot.set_memory_mb(booking.slot.memory_mb);
    slot.set_gpus(static_cast<int>(booking.slot.gpus));
    slot.set_proc(job.procs.size() > 1 ? booking.kind : 0);
  }
  return grant;
}

void Leaders::launch(const Run& run, Leader& leader) {
  const Job& job = *service_.core.find(run.job);
  wire::FromBroker message;
  std::vector<os::Fd> descriptors;
  wire::Contact contact;
  if (leader.contact) {
    contact = *leader.contact;
    *message.mutable_grant() = grant_for(run, job);
  } else {
    const bool here = std::ranges::all_of(
        run.holds, [&](const Run::Hold& hold) { return service_.core.hosts()[hold.host].settings.local(); });
    descriptors.push_back(os::listen_tcp(here ? os::Reach::kLoopback : os::Reach::kAllNetworks));
    contact.set_port(os::local_port(descriptors[0].get()));
    contact.set_key(os::random_bytes(wire::kKeyBytes));
    wire::LeaderOrder& order = *message.mutable_lead();
    *order.mutable_grant() = grant_for(run, job);
    order.set_key(contact.key());
    order.set_cluster_ad(job.cluster->text);
    order.mutable_proc_ads()->Assign(job.procs.begin(), job.procs.end());
  }
  descriptors.push_back(files_.create(run.id, leader.pid));
  leader.launched = true;
  leader.link->send(message, std::move(descriptors));
  order_agents(run, job, contact);
}

void Leaders::order_agents(const Run& run, const Job& job, const wire::Contact& contact) {
  wire::RunOrder order;
  order.set_run(run.id);
  if (run.uid != ::geteuid()) *order.mutable_account() = pool::credentials_of(job.cluster->account);
  order.mutable_order()->set_mpi(is_parallel(*job.cluster->ad) || job.ad().string("MusterStarter"));
  order.mutable_order()->mutable_leader()->set_port(contact.port());
  order.mutable_order()->mutable_leader()->set_key(contact.key());
  for (size_t index = 0; index < run.holds.size(); ++index) {
    order.set_cpus(static_cast<int>(run.holds[index].resources.cpus));
    order.set_gpus(static_cast<int>(run.holds[index].resources.gpus));
    order.mutable_order()->set_index(index);
    nodes_.order(run.holds[index].host, order);
  }
}

void Leaders::end(RunId run, const wire::Result& result) {
  service_.core.leader_ended(run, result, current_time());
  service_.wake();
  leaders_.erase(run);
}

void Leaders::fail(RunId run, const std::string& why) {
  Core& core = service_.core;
  pool::log_warning("job " + core.runs().at(run).job.text() + ": " + why);
  if (const Leader& leader = leaders_.at(run); leader.contact)
    refuse_launch(*leader.link, why, exit_code::kCouldNotRun);
  for (const Run::Hold& hold : core.runs().at(run).holds) core.agent_gone(run, hold.host, current_time());
  wire::Result result;
  result.set_outcome(wire::Result::LOST);
  result.set_exit_code(exit_code::kCouldNotRun);
  result.set_reason(why);
  end(run, result);
}

void Leaders::cancel(RunId run, const std::string& why) {
  if (const Leader& leader = leaders_.at(run); leader.contact)
    refuse_launch(*leader.link, why, exit_code::kCouldNotRun);
  leaders_.erase(run);
  service_.core.cancel_launch(run, current_time());
  service_.wake();
}

void Leaders::stop(const Actions::Stop& order) {
  const auto found = leaders_.find(order.run);
  if (found == leaders_.end()) return;
  Leader& leader = found->second;
  if (!leader.launched) return cancel(order.run, order.reason);
  leader.signalled = true;
  if (order.force || !leader.contact || !leader.link)
    return leader.process->send_signal(order.force ? SIGKILL : SIGTERM);
  wire::FromBroker message;
  message.set_stop(order.reason);
  leader.link->send(message);
}

void Leaders::report_agent(RunId run, HostId host, const std::string& what) {
  const auto leader = leaders_.find(run);
  if (leader == leaders_.end() || !leader->second.launched || !leader->second.link) return;
  const std::vector<Run::Hold>& holds = service_.core.runs().at(run).holds;
  const auto hold = std::ranges::find(holds, host, &Run::Hold::host);
  if (hold == holds.end()) return;
  wire::FromBroker message;
  message.mutable_agent_failure()->set_index(hold - holds.begin());
  message.mutable_agent_failure()->set_message(what);
  leader->second.link->send(message);
}

}  // namespace muster::scheduler
