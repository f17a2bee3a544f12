#include "launcher/scheduler/core/host_table.hpp"

#include <algorithm>
#include <cstring>
#include <format>

#include "launcher/classad/analysis.hpp"
#include "rank_mapper/text.hpp"

namespace muster::scheduler {
namespace {

using classad::Ad;
using classad::Expression;

Ad own_attributes(const wire::HostSettings& settings) {
  Ad ad = Ad::parse(settings.attributes());
  ad.set("Start", Expression::parse(settings.start().empty() ? "true" : settings.start()));
  return ad;
}

Reading reading_of(const Ad& ad) {
  Reading reading;
  ad.for_each([&](std::string_view, const Expression& expression) { reading.add(expression); });
  return reading;
}

Ad class_ad(const Host& host, const Ad& gpu_ad) {
  const wire::HostSettings& settings = host.settings;
  const wire::HostFacts& facts = host.record.facts();
  const int slots = std::max(settings.slots(), 1);
  Ad ad;
  ad.set_string("MyType", "Machine");
  ad.set_string("Arch", facts.arch());
  ad.set_string("OpSys", "LINUX");
  ad.set_string("OpSysName", facts.os_name());
  ad.set_string("OpSysShortName", facts.os_name());
  ad.set_integer("OpSysMajorVer", facts.os_major_version());
  ad.set_string("OpSysAndVer", std::format("{}{}", facts.os_name(), facts.os_major_version()));
  ad.set_string("DedicatedScheduler", "DedicatedScheduler@muster");
  ad.set_boolean("HasFileTransfer", true);
  ad.set_string("MusterConfinement", facts.confinement());
  ad.set_integer("DetectedCpus", facts.cpus());
  ad.set_integer("DetectedMemory", facts.memory_mb());
  ad.set_integer("TotalCpus", host.size.cpus);
  ad.set_integer("TotalMemory", host.size.memory_mb);
  ad.set_integer("TotalGPUs", host.size.gpus);
  ad.set_integer("Cpus", host.size.cpus / slots);
  ad.set_integer("Memory", host.size.memory_mb / slots);
  ad.set_integer("GPUs", host.size.gpus / slots);
  ad.set_integer("Disk", facts.disk_kb());
  ad.set_integer("SlotID", 1);
  ad.set_integer("TotalSlots", slots);
  ad.set_boolean("PartitionableSlot", settings.slots() == 0);
  ad.set_boolean("MusterParallelOnly", settings.parallel_only());
  if (!settings.group().empty()) ad.set_string("ParallelSchedulingGroup", settings.group());
  gpu_ad.for_each([&](std::string_view name, const Expression& value) { ad.set(std::format("GPUs_{}", name), value); });
  own_attributes(settings).for_each([&](std::string_view name, const Expression& value) { ad.set(name, value); });
  return ad;
}

}  // namespace

void Reading::add(const Expression& expression) {
  classad::for_each_node(expression, [&](const classad::Node& node) {
    if (node.kind == classad::Node::Kind::kAttribute) names.insert(lower_case(node.name()));
    if (node.kind == classad::Node::Kind::kCall) names.insert(lower_case(node.name()) + "()");
  });
  clock = names.contains("currenttime") || names.contains("time()") || names.contains("formattime()");
}

std::vector<std::string> Host::gpu_ids() const {
  const auto& ids = settings.gpus_declared() ? settings.gpus() : record.facts().gpus();
  return {ids.begin(), ids.end()};
}

Ad Host::idle_ad() const {
  Ad ad(kind ? kind->ad : nullptr);
  ad.set_string("Machine", name());
  ad.set_string("Name", "slot1@" + name());
  return ad;
}

std::optional<HostId> HostTable::find(std::string_view name) const {
  const auto found = names_.find(lower_case(name));
  return found != names_.end() && !hosts_[found->second].retired ? std::optional(found->second) : std::nullopt;
}

std::optional<HostId> HostTable::find_by_alias(std::string_view name) const {
  if (const std::optional<HostId> host = find(name)) return host;
  const auto found = aliases_.find(lower_case(name));
  return found != aliases_.end() && !hosts_[found->second].retired ? std::optional(found->second) : std::nullopt;
}

HostId HostTable::find_or_add(const std::string& name) {
  const auto [entry, is_new] = names_.try_emplace(lower_case(name), static_cast<HostId>(hosts_.size()));
  if (is_new) {
    Host& host = hosts_.emplace_back();
    host.settings.set_name(name);
    host.retired = true;
    host.position = entry->second;
    by_name_.push_back(entry->second);
  }
  return entry->second;
}

void HostTable::sort_names() {
  std::ranges::sort(by_name_, [&](HostId one, HostId other) {
    return ::strverscmp(hosts_[one].name().c_str(), hosts_[other].name().c_str()) < 0;
  });
  open_.clear();
  for (size_t i = 0; i < by_name_.size(); ++i) hosts_[by_name_[i]].position = static_cast<int>(i);
}

void HostTable::configure(const wire::PoolSettings& settings, Time now) {
  for (Host& host : hosts_) host.retired = true;
  job_attributes_.clear();
  reads_clock_ = false;
  for (const wire::HostSettings& wanted : settings.hosts()) {
    Host& host = hosts_[find_or_add(wanted.name())];
    host.settings = wanted;
    host.retired = false;
    host.zone = zones_.try_emplace(wanted.group(), static_cast<int>(zones_.size())).first->second;
    Reading reading = reading_of(own_attributes(wanted));
    reads_clock_ |= reading.clock;
    job_attributes_.merge(reading.names);
    describe(host);
  }
  sort_names();
  for (const HostId id : by_name_) update_standing(id, now);
}

void HostTable::describe(Host& host) {
  if (!host.record.has_facts()) return;
  const wire::HostSettings& settings = host.settings;
  const wire::HostFacts& facts = host.record.facts();
  host.free -= host.size;
  host.size = {settings.cpus() > 0 ? settings.cpus() : facts.cpus(),
               settings.memory_mb() > 0 ? settings.memory_mb() : facts.memory_mb(), std::ssize(host.gpu_ids())};
  host.free += host.size;

  HostClass made{.index = static_cast<int>(classes_.size()),
                 .gpu_ad = Ad::parse(facts.gpu_attributes() + settings.gpu_attributes()),
                 .parallel_only = settings.parallel_only()};
  made.ad = std::make_shared<const Ad>(class_ad(host, made.gpu_ad));
  if (const int slots = settings.slots(); slots > 0) {
    made.static_slot = {host.size.cpus / slots, host.size.memory_mb / slots, host.size.gpus / slots};
  }
  made.text = made.ad->own_text();
  const std::string key = made.text + (reading_of(*made.ad).host_name() ? host.name() : "");
  std::shared_ptr<const HostClass>& kind = classes_[key];
  if (!kind) kind = std::make_shared<const HostClass>(std::move(made));
  if (host.kind && host.kind != kind) ++match_version_;
  host.kind = kind;
  for (const std::string& alias : facts.aliases()) aliases_[lower_case(alias)] = names_.at(lower_case(host.name()));
}

void HostTable::restore(HostId id, const wire::HostRecord& record, Time now) {
  hosts_[id].record = record;
  describe(hosts_[id]);
  update_standing(id, now);
}

void HostTable::join(HostId id, const wire::HostFacts& facts, Time now) {
  *hosts_[id].record.mutable_facts() = facts;
  hosts_[id].up = true;
  describe(hosts_[id]);
  update_standing(id, now);
}

void HostTable::lose(HostId id, Time now) {
  hosts_[id].up = false;
  update_standing(id, now);
}

void HostTable::drain(HostId id, const std::optional<std::string>& reason, Time now) {
  hosts_[id].record.set_drained(reason.has_value());
  hosts_[id].record.set_drain_reason(reason.value_or(""));
  update_standing(id, now);
}

void HostTable::retire(HostId id, Time now) {
  hosts_[id].retired = true;
  hosts_[id].record.set_drained(false);
  update_standing(id, now);
}

void HostTable::update_standing(HostId id, Time now) {
  Host& host = hosts_[id];
  if (host.in_service()) {
    expiries_.erase({host.record.absent_since_ms() + kAbsenceLimit, id});
    host.record.set_absent_since_ms(0);
  } else if (host.record.absent_since_ms() == 0) {
    host.record.set_absent_since_ms(now);
  }
  const Time expiry = host.record.absent_since_ms() + kAbsenceLimit;
  host.counts = host.known() && (host.in_service() || now < expiry);
  if (host.counts && !host.in_service()) expiries_.emplace(expiry, id);
  update_open(host);
  ++version_;
  growth_ += kRecentGrowth + 1;  // It can change which rule applies, so every job is worth another try.
}

void HostTable::advance(Time now, bool jobs_read_clock) {
  while (next_expiry() <= now) update_standing(expiries_.extract(expiries_.begin()).value().second, now);
  if ((reads_clock_ || jobs_read_clock) && now - matched_at_ >= kMinute) {
    matched_at_ = now;
    ++match_version_;
    ++version_;
    growth_ += kRecentGrowth + 1;
  }
}

void HostTable::update_open(const Host& host) {
  if (host.in_service() && host.free.cpus > 0) {
    open_.insert(host.position);
  } else {
    open_.erase(host.position);
  }
}

void HostTable::book(HostId id, const Lease& lease) {
  Host& host = hosts_[id];
  host.leases.insert(std::ranges::upper_bound(host.leases, lease.end, {}, &Lease::end), lease);
  host.free -= lease.resources;
  update_open(host);
}

void HostTable::release(HostId id, RunId run) {
  Host& host = hosts_[id];
  const auto lease = std::ranges::find(host.leases, run, &Lease::run);
  host.free += lease->resources;
  host.leases.erase(lease);
  update_open(host);
  recent_growth_[growth_++ % kRecentGrowth] = id;
}

std::optional<std::vector<HostId>> HostTable::grown_since(uint64_t since) const {
  if (since == 0 || growth_ - since > kRecentGrowth) return std::nullopt;
  std::vector<HostId> grown;
  for (; since < growth_; ++since) grown.push_back(recent_growth_[since % kRecentGrowth]);
  return grown;
}

}  // namespace muster::scheduler
