#include "launcher/leader/gathering.hpp"

#include <algorithm>
#include <format>
#include <map>

#include "launcher/leader/network_choice.hpp"
#include "launcher/os/process.hpp"
#include "rank_mapper/text.hpp"

namespace muster::leader {
namespace {

constexpr std::chrono::seconds kSayWhoIsLate{15};
constexpr std::chrono::seconds kGiveUp{120};

void add_slots(std::optional<int>& total, const std::optional<int>& more) {
  total = total && more ? std::optional(*total + *more) : std::nullopt;
}

}  // namespace

std::string describe_loss(const std::string& host, const std::string& fault) {
  if (fault.empty()) return std::format("lost {}: its agent was killed, or the host went down", host);
  return std::format("lost {}: {}; check that the host is up and its network works", host, fault);
}

Gathering::Gathering(os::EventLoop& loop, std::vector<rank_mapper::MapHost> expected, std::string interface,
                     Callbacks callbacks)
    : interface_(std::move(interface)), callbacks_(std::move(callbacks)), awaited_(expected.size()), patience_(loop) {
  for (rank_mapper::MapHost& facts : expected) hosts_.push_back({.facts = std::move(facts)});
  patience_.start(kSayWhoIsLate, [this] {
    callbacks_.on_notice("still waiting for an agent to start on " + absent_hosts());
    patience_.start(kGiveUp - kSayWhoIsLate, [this] {
      callbacks_.on_failure(std::format("no agent started on {} within {} s; check that a login there does not hang",
                                        absent_hosts(), kGiveUp.count()));
    });
  });
}

void Gathering::adopt(std::unique_ptr<wire::Link> link) {
  if (all_called_) return;
  const auto entry = unnamed_.insert(unnamed_.end(), std::move(link));
  (*entry)->receive<wire::ToLeader>(
      [this, entry](wire::ToLeader& message) {
        std::unique_ptr<wire::Link> named = std::move(*entry);
        unnamed_.erase(entry);
        if (message.has_failure()) return callbacks_.on_failure("an agent could not start: " + message.failure());
        if (message.has_hello()) take_hello(std::move(*message.mutable_hello()), std::move(named));
      },
      // An agent calls all our addresses and keeps one, so a hang-up is no news.
      [this, entry](const std::string& fault) {
        unnamed_.erase(entry);
        if (!fault.empty()) callbacks_.on_notice("an agent's call failed: " + fault);
      });
}

void Gathering::agent_ended(size_t index, const std::string& why) {
  if (all_called_ || index >= hosts_.size() || hosts_[index].link) return;
  callbacks_.on_failure(why);
}

void Gathering::take_hello(wire::Hello hello, std::unique_ptr<wire::Link> link) {
  const size_t index = hello.index();
  if (all_called_ || index >= hosts_.size() || hosts_[index].link) return;
  Host& host = hosts_[index];
  for (const wire::Hello::Cpu& cpu : hello.cpus()) {
    host.facts.topology.push_back({cpu.id(), cpu.core(), cpu.cache(), cpu.numa(), cpu.socket()});
  }
  host.facts.machine = hello.machine();
  host.hello = std::move(hello);
  host.link = std::move(link);
  listen_to(index);
  if (--awaited_ > 0) return;
  all_called_ = true;
  patience_.cancel();
  merge_aliases();
  choose_networks();
}

void Gathering::listen_to(size_t index) {
  hosts_[index].link->receive<wire::ToLeader>(
      [this, index](wire::ToLeader& message) {
        if (message.has_failure()) return callbacks_.on_failure(hosts_[index].facts.name + ": " + message.failure());
        if (message.has_probed()) take_probed(index, message.probed());
      },
      [this, index](const std::string& fault) {
        callbacks_.on_failure(describe_loss(hosts_[index].facts.name, fault));
      });
}

void Gathering::merge_aliases() {
  Hosts merged;
  std::map<std::string, size_t> by_identity;
  for (Host& host : hosts_) {
    // A broker's hosts are distinct by its own word. Simulated ones may have one identity.
    const auto [first, is_new] = by_identity.emplace(host.hello.identity(), merged.size());
    if (is_new || host.facts.reserved) {
      merged.push_back(std::move(host));
      continue;
    }
    rank_mapper::MapHost& kept = merged[first->second].facts;
    kept.aliases.insert(kept.aliases.end(), host.facts.aliases.begin(), host.facts.aliases.end());
    add_slots(kept.slots, host.facts.slots);
    add_slots(kept.max_slots, host.facts.max_slots);
  }
  hosts_ = std::move(merged);
  for (size_t index = 0; index < hosts_.size(); ++index) listen_to(index);
}

void Gathering::choose_networks() {
  for (const Host& host : hosts_) {
    const std::string fault = check_interface(interface_, host.hello);
    if (!fault.empty()) return callbacks_.on_failure(host.facts.name + " " + fault);
  }
  const bool needed = hosts_[0].hello.probe_port() != 0;
  if (needed && interface_.empty() && share_one_network(hosts_)) interface_ = "lo";
  // `muster doctor` asks for the probe even where there is nothing to choose, to find firewalls.
  const bool asked_for = !os::environment_value("MUSTER_PROBE_NETWORKS").empty();
  const auto has_choice = [&](const Host& host) { return asked_for || has_several_networks(host.hello); };
  if (!needed || !interface_.empty() || std::none_of(hosts_.begin(), hosts_.end(), has_choice)) {
    for (Host& host : hosts_) host.interfaces.assign(interface_.empty() ? 0 : 1, interface_);
    return callbacks_.on_ready(std::move(hosts_));
  }
  awaited_ = hosts_.size();
  probed_.resize(hosts_.size());
  for (size_t index = 0; index < hosts_.size(); ++index) {
    wire::ToAgent message;
    *message.mutable_probe() = make_probe(hosts_[index].hello, hosts_[(index + 1) % hosts_.size()].hello);
    hosts_[index].send(message);
  }
}

void Gathering::take_probed(size_t index, const wire::Probed& probed) {
  probed_.at(index) = probed;
  if (probed.addresses().empty()) {
    callbacks_.on_notice(std::format("{} cannot reach {} by TCP on any network; if MPI hangs, check their firewalls",
                                     hosts_[index].facts.name, hosts_[(index + 1) % hosts_.size()].facts.name));
  }
  if (--awaited_ > 0) return;
  std::vector<wire::Hello> hellos;
  for (const Host& host : hosts_) hellos.push_back(host.hello);
  std::vector<std::vector<std::string>> chosen = choose_interfaces(hellos, probed_);
  for (size_t host = 0; host < hosts_.size(); ++host) hosts_[host].interfaces = std::move(chosen[host]);
  callbacks_.on_ready(std::move(hosts_));
}

std::string Gathering::absent_hosts() const {
  std::vector<std::string> names;
  for (const Host& host : hosts_) {
    if (!host.link) names.push_back(host.facts.name);
  }
  return abridged_list(names);
}

}  // namespace muster::leader
