#include "launcher/run/submitted_plan.hpp"

#include <algorithm>

#include "launcher/run/job_log.hpp"
#include "launcher/run/job_usage.hpp"
#include "launcher/run/request_plan.hpp"
#include "launcher/run/shipments.hpp"
#include "launcher/staging/checkpoint.hpp"
#include "launcher/variables/defaults.hpp"
#include "launcher/variables/threads.hpp"
#include "rank_mapper/text.hpp"

namespace muster::run {
namespace {

using rank_mapper::MapHost;

/// The host's ad, with the amounts that this slot was given.
classad::Ad slot_ad(const std::vector<classad::Ad>& hosts, const wire::Slot& slot) {
  classad::Ad ad = hosts.at(slot.host());
  ad.set_integer("Cpus", slot.cpus());
  ad.set_integer("Memory", slot.memory_mb());
  ad.set_integer("GPUs", slot.gpus());
  return ad;
}

}  // namespace

leader::Shutdown shutdown_policy(const classad::Ad& job) {
  const std::string policy = job.string("ParallelShutdownPolicy").value_or("");
  if (equal_ignoring_case(policy, "WAIT_FOR_ALL")) return leader::Shutdown::kWaitForAll;
  return policy.empty() ? leader::Shutdown::kWhenOthersIdle : leader::Shutdown::kWithFirstRank;
}

SubmittedJob::SubmittedJob(const std::vector<classad::Ad>& procs, const wire::Grant& grant)
    : procs_(procs), job_(procs.at(0)), grant_(grant), nodes_on_(grant.hosts_size()) {
  std::vector<classad::Ad> hosts;
  for (const wire::GrantedHost& host : grant.hosts()) hosts.push_back(classad::Ad::parse(host.ad()));
  for (const wire::Slot& slot : grant.slots()) {
    const int number = static_cast<int>(nodes_.size());
    nodes_on_.at(slot.host()).push_back(number);
    classad::Ad ad = procs.at(slot.proc());
    ad.set_integer("Node", number);
    ad.set_integer("CpusProvisioned", slot.cpus());
    const classad::Ad machine = slot_ad(hosts, slot);
    Node& node = nodes_.emplace_back(Node{submit::node_command(ad, number, &machine),
                                          submit::with_node(ad.long_text(), number), machine.own_text()});
    os::Environment& environment = node.command.environment;
    variables::remove_defaults(environment);
    if (!grant.thread_variables().empty()) environment[variables::kMoreThreadVariables] = grant.thread_variables();
    variables::remove_inherited_thread_variables(node.command.chosen_variables, environment);
    for (const char* name : {"TMPDIR", "TMP", "TEMP"}) {
      if (!std::ranges::contains(node.command.chosen_variables, name)) environment.erase(name);
    }
    environment["_CONDOR_NPROCS"] = std::to_string(grant.slots_size());
    environment["_CONDOR_JOB_IWD"] = node.command.folder;
  }
  const classad::Ad first_slot = slot_ad(hosts, grant.slots(0));
  if (const auto call = submit::starter_call(job_, &first_slot)) read_starter(*call);
  plan_shipment(procs);
}

void SubmittedJob::plan_shipment(const std::vector<classad::Ad>& procs) {
  shipment_ = submitted_shipment(job_);
  if (!shipment_) return;
  for (const wire::Slot& slot : grant_.slots()) {
    add_node(*shipment_, slot.host(), procs[slot.proc()], nodes_[shipment_->nodes.size()].command,
             request_ ? &*request_ : nullptr);
  }
  if (!shipment_->after_eviction) return;
  shipment_->checkpoint = nodes_[0].command.folder + "/.muster-evicted." + grant_.job();
  if (job_.integer("NumJobStarts").value_or(0) > 1) staging::Checkpoint(shipment_->checkpoint).restore(*shipment_);
}

void SubmittedJob::read_starter(const submit::StarterCall& call) {
  const submit::NodeCommand& first = nodes_[0].command;
  std::vector<std::string> arguments = call.arguments;
  if (!call.prefix.empty()) arguments.insert(arguments.begin(), {"--prefix", call.prefix});
  request_ = command_line::parse_mpirun(arguments, {first.folder, first.environment, first.arguments[0], true});
  rank_mapper::MapRequest& mapping = request_->mapping;
  if (!call.ranks_per_slot) return spread_over_reservation(*request_, grant_.hosts_size());
  if (mapping.ranks_per_host) return;
  if (!mapping.cpus_per_rank) mapping.cpus_per_rank = std::max(grant_.slots(0).cpus() / *call.ranks_per_slot, 1);
  ranks_per_slot_ = call.ranks_per_slot;
}

leader::Settings SubmittedJob::settings() {
  leader::Settings settings;
  settings.make_plan = [this, mask = os::current_umask()](std::span<const MapHost> hosts) {
    leader::Plan plan = request_ ? plan_starter(hosts) : plan_nodes(hosts);
    plan.shipment = std::move(shipment_);
    plan.job.set_name(grant_.job());
    plan.job.set_umask(mask);
    hide_unreserved_gpus(plan);
    apply_grant(grant_, procs_, plan);
    return plan;
  };
  if (request_) {
    settings.interface = request_->interface;
    settings.time_limit = request_->time_limit;
    // mpirun would have written there. Any other job's file holds only what the job wrote.
    if (!nodes_[0].command.error.empty()) settings.messages = destination(nodes_[0].command.error);
  } else {
    settings.shutdown = shutdown_policy(job_);
  }
  settings.end_signal = os::parse_signal(job_.string("KillSig").value_or("")).value_or(SIGTERM);
  return settings;
}

streams::Destination SubmittedJob::destination(const std::string& path) const {
  const bool shared = job_.value(path == nodes_[0].command.output ? "MusterAppendOut" : "MusterAppendErr").is_true();
  return {.path = path, .append = shared || job_.integer("NumJobStarts").value_or(0) > 1};
}

leader::Plan SubmittedJob::plan_starter(std::span<const MapHost> hosts) {
  std::vector<MapHost> usable(hosts.begin(), hosts.end());
  for (size_t host = 0; ranks_per_slot_ && host < usable.size(); ++host) {
    usable[host].rank_limit = *ranks_per_slot_ * static_cast<int>(nodes_on_[host].size());
  }
  if (!request_->hosts.empty()) usable = rank_mapper::narrow_hosts(usable, request_->hosts);
  const submit::NodeCommand& first = nodes_[0].command;
  leader::Plan plan =
      plan_request(*request_, usable, {{.input = first.input}, destination(first.output), destination(first.error)});

  // Narrowing may have dropped or reordered hosts, and the leader knows them as they were granted.
  std::map<std::string, int> granted_index;
  for (const MapHost& host : hosts) granted_index.emplace(host.name, granted_index.size());
  std::vector<bool> crowded(hosts.size());
  for (size_t host = 0; host < usable.size(); ++host)
    crowded[granted_index[usable[host].name]] = plan.map.crowded[host];
  plan.map.crowded = std::move(crowded);
  std::vector<size_t> ranks_on(hosts.size());
  std::vector<int> granted(usable.size());
  std::transform(usable.begin(), usable.end(), granted.begin(),
                 [&](const MapHost& host) { return granted_index[host.name]; });
  for (rank_mapper::RankPlace& rank : plan.map.ranks) ++ranks_on[rank.host = granted[rank.host]];

  plan.job.set_folder_first(true);
  std::vector<uint32_t> node_of_rank;
  std::vector<size_t> placed_on(hosts.size());
  for (const rank_mapper::RankPlace& rank : plan.map.ranks) {
    const std::vector<size_t>& nodes = nodes_on_[rank.host];
    node_of_rank.push_back(nodes[placed_on[rank.host]++ * nodes.size() / ranks_on[rank.host]]);
  }
  if (shipment_) shipment_->node_of_rank = node_of_rank;
  plan.complete_rank = [this, node_of_rank, complete = std::move(plan.complete_rank)](wire::Launch::Rank& rank,
                                                                                      int local_rank) {
    complete(rank, local_rank);
    complete_rank(rank, node_of_rank[rank.rank()]);
  };
  return plan;
}

leader::Plan SubmittedJob::plan_nodes(std::span<const MapHost> hosts) const {
  leader::Plan plan{.program_per_rank = true};
  plan.map = {.program_sizes = {grant_.slots_size()}, .crowded = std::vector<bool>(hosts.size())};
  std::vector<int> cpus_taken(hosts.size());
  for (const wire::Slot& slot : grant_.slots()) {
    const MapHost& host = hosts[slot.host()];
    rank_mapper::RankPlace place{.host = static_cast<int>(slot.host()), .cpu_count = slot.cpus()};
    // A host that declares more CPUs than it has cannot give each slot its own.
    for (int count = 0; std::ssize(host.topology) >= *host.slots && count < slot.cpus(); ++count) {
      place.cpus.push_back(host.topology[cpus_taken[slot.host()]++].id);
    }
    const submit::NodeCommand& command = nodes_[plan.map.ranks.size()].command;
    plan.programs.push_back(to_message({command.arguments, command.folder, command.environment}));
    plan.map.ranks.push_back(std::move(place));
  }
  plan.streams = [this](int rank) {
    const submit::NodeCommand& command = nodes_[rank].command;
    leader::RankStreams streams{.input = command.input};
    if (!command.output.empty()) streams.output = {destination(command.output)};
    if (!command.error.empty()) streams.error = {destination(command.error)};
    return streams;
  };
  plan.complete_rank = [this](wire::Launch::Rank& rank, int local_rank) {
    const std::vector<std::string_view> gpus = words(rank.gpus(), ",");
    size_t next = 0;
    for (const size_t earlier : std::span(nodes_on_[rank.node()]).first(local_rank))
      next += grant_.slots(static_cast<int>(earlier)).gpus();
    std::vector<std::string> own;
    while (std::ssize(own) < grant_.slots(rank.rank()).gpus()) own.emplace_back(gpus.at(next++));
    rank.set_gpus(join(own, ","));
    complete_rank(rank, rank.rank());
  };
  return plan;
}

void SubmittedJob::complete_rank(wire::Launch::Rank& rank, size_t node) const {
  rank.set_host_ad(nodes_[node].slot_ad);
  rank.set_job_ad(nodes_[node].job_ad);
  rank.set_node(node);
}

}  // namespace muster::run
