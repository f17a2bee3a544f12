#include "launcher/handoff/host_sets.hpp"

#include <algorithm>
#include <array>
#include <format>

#include "launcher/classad/analysis.hpp"
#include "launcher/htcondor/slot.hpp"
#include "launcher/os/capture.hpp"
#include "rank_mapper/text.hpp"

namespace muster::handoff {
namespace {

using classad::Ad;

constexpr std::array kResources = {"Cpus", "Memory", "Disk", "GPUs"};

struct Host {
  std::string name;
  /// How many of the job's nodes it could hold.
  int64_t room = 0;
  bool is_free = false;
  /// Its START policy is against this job, for now or for good.
  bool declines = false;
};

/// A pool may have several. condor_q's first line is "-- Schedd: NAME : ADDRESS".
std::string own_dedicated_scheduler() {
  const std::string totals = os::output_of({"condor_q", "-totals"});
  return std::format("DedicatedScheduler@{}", words(totals).at(2));
}

std::vector<Ad> list_slots(const std::string& scheduler, const submit::NameSet& names) {
  const std::string listing =
      os::output_of({"condor_status", "-long", "-attributes", join(std::vector(names.begin(), names.end()), ","),
                     "-constraint", std::format(R"(DedicatedScheduler == "{}" && DynamicSlot =!= true)", scheduler)});
  std::vector<Ad> slots;
  for (size_t start = 0, end = 0; start < listing.size(); start = end + 2) {
    end = std::min(listing.find("\n\n", start), listing.size());
    slots.push_back(htcondor::parse_ad(std::string_view(listing).substr(start, end - start)));
  }
  return slots;
}

/// Whole ads would be many megabytes, so only what matching needs is asked for, and then what that refers to.
std::vector<Ad> dedicated_slots(const std::string& scheduler, const Ad& job) {
  submit::NameSet names = {"Machine", "State", "PartitionableSlot", "Start"};
  for (const std::string resource : kResources) names.insert({resource, "TotalSlot" + resource});
  for (const std::string wanted : {"Requirements", "RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs"}) {
    const classad::Expression* expression = job.find(wanted);
    if (expression != nullptr)
      std::ranges::move(classad::target_references(*expression, job), std::inserter(names, names.end()));
  }
  for (;;) {
    const size_t asked_for = names.size();
    std::vector<Ad> slots = list_slots(scheduler, names);
    for (const Ad& slot : slots) {
      slot.for_each([&](std::string_view, const classad::Expression& expression) {
        for (classad::Reference& reference : classad::references(expression)) names.insert(std::move(reference.name));
      });
    }
    if (names.size() == asked_for) return slots;
  }
}

int64_t room_in(const Ad& slot, const Ad& job) {
  if (!job.boolean("Requirements", &slot).value_or(false)) return 0;
  int64_t room = slot.boolean("PartitionableSlot").value_or(false) ? submit::kMaxNodes : 1;
  for (const std::string resource : kResources) {
    const int64_t wanted = job.integer("Request" + resource, &slot).value_or(0);
    if (wanted > 0) room = std::min(room, slot.integer(resource).value_or(0) / wanted);
  }
  return room;
}

/// The free ones come first.
std::vector<Host> usable_hosts(Ad job) {
  const std::string scheduler = own_dedicated_scheduler();
  job.set_string("Scheduler", scheduler);
  std::map<std::string, Host> by_name;
  for (Ad& slot : dedicated_slots(scheduler, job)) {
    const std::string name = slot.string("Machine").value_or("");
    Host& host = by_name.try_emplace(name, Host{name}).first->second;
    host.is_free = host.is_free || (slot.string("State") == "Unclaimed" && room_in(slot, job) > 0);
    for (const std::string resource : kResources) {
      if (const std::optional<int64_t> total = slot.integer("TotalSlot" + resource)) slot.set_integer(resource, *total);
    }
    const int64_t room = room_in(slot, job);
    host.room += room;
    if (room > 0 && slot.boolean("Start", &job) == false) host.declines = true;
  }
  std::vector<Host> hosts;
  for (const bool is_free : {true, false}) {
    for (const auto& [name, host] : by_name) {
      if (host.room > 0 && host.is_free == is_free) hosts.push_back(host);
    }
  }
  return hosts;
}

int64_t room_of(std::span<const Host> hosts) {
  int64_t room = 0;
  for (const Host& host : hosts) room += host.room;
  return room;
}

/// Hosts that decline the job count only if it cannot do without them.
std::vector<Host> hosts_to_use(const Proc& whole, const Ad& job) {
  std::vector<Host> all = usable_hosts(job);
  std::vector<Host> willing = all;
  std::erase_if(willing, [](const Host& host) { return host.declines; });
  return room_of(willing) >= whole.nodes ? willing : all;
}

Proc confined(const Proc& whole, int64_t nodes, std::span<const std::string> hosts) {
  const std::string among = std::format(R"(stringListMember(TARGET.Machine, "{}"))", join(hosts, ","));
  return {nodes, whole.requirements.empty() ? among : std::format("({}) && {}", whole.requirements, among)};
}

/// As evenly as the hosts' sizes allow.
std::vector<Proc> share_hosts(const Proc& whole, std::span<const Host> hosts) {
  std::vector<int64_t> shares(hosts.size());
  for (int64_t left = whole.nodes; left > 0;) {
    for (size_t host = 0; host < hosts.size() && left > 0; ++host) {
      if (shares[host] == hosts[host].room) continue;
      ++shares[host];
      --left;
    }
  }
  std::vector<Proc> procs;
  for (size_t host = 0; host < hosts.size(); ++host)
    procs.push_back(confined(whole, shares[host], {&hosts[host].name, 1}));
  return procs;
}

}  // namespace

std::vector<Proc> spread_over_pool(const Proc& whole, const Ad& job, std::vector<std::string>& notes) {
  const std::vector<Host> hosts = hosts_to_use(whole, job);
  if (std::ssize(hosts) >= whole.nodes) {
    std::vector<std::vector<std::string>> sets(whole.nodes);
    for (size_t host = 0; host < hosts.size(); ++host) sets[host % sets.size()].push_back(hosts[host].name);
    std::vector<Proc> procs;
    for (const std::vector<std::string>& set : sets) procs.push_back(confined(whole, 1, set));
    return procs;
  }
  const int64_t room = room_of(hosts);
  const std::string sizes = std::format("the job has {}, and {} of HTCondor's dedicated scheduler could run it",
                                        count_of(whole.nodes, "node"), count_of(std::ssize(hosts), "host"));
  if (room < whole.nodes) {
    throw InputError(std::format(
        "{}, with room for {}; lower machine_count or the requests, or loosen the requirements", sizes, room));
  }
  if (equal_ignoring_case(job.string("MusterPlacement").value_or(""), "distinct")) {
    throw InputError(sizes + "; lower machine_count, or remove +MusterPlacement");
  }
  notes.push_back(sizes + ", so nodes will share hosts");
  return share_hosts(whole, hosts);
}

}  // namespace muster::handoff
