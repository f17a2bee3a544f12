#include "launcher/scheduler/core/shape.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "launcher/accounting/attributes.hpp"
#include "rank_mapper/host_list.hpp"
#include "rank_mapper/text.hpp"

namespace muster::scheduler {
namespace {

using classad::Ad;
using classad::Expression;
using rank_mapper::Placement;
using rank_mapper::SlotKind;
using Verdict = Fit::Verdict;

constexpr double kLargestAmount = 1e12;

/// The attributes that decide where a job can run, with all that they refer to.
Reading significant_attributes(const std::vector<Ad>& procs, const HostTable& hosts) {
  Reading reading{{"requirements", "rank", "requestcpus", "requestmemory", "requestgpus", "requestdisk", "requiregpus",
                   "minhosts", "jobuniverse", "musterplacement", "musterhosts", "musterattached",
                   "allowedexecuteduration", "allowedjobduration", "maxruntime"}};
  reading.names.insert(hosts.job_attributes().begin(), hosts.job_attributes().end());
  for (const Ad& ad : procs) {
    for (size_t known = 0; known != reading.names.size();) {
      known = reading.names.size();
      for (const std::string& name : reading.names) {
        if (const Expression* expression = ad.find(name)) reading.add(*expression);
      }
      if (!reading.names.contains("eval()")) continue;
      ad.for_each([&](std::string_view name, const Expression&) { reading.names.insert(lower_case(name)); });
    }
  }
  return reading;
}

/// Rounded up. Nothing if it is not a sensible number.
std::optional<int64_t> amount(const Ad& job, std::string_view name, const Ad* host, int64_t unset, Time now) {
  const classad::Value value = job.value(name, host, now / kSecond);
  if (value.is_undefined()) return unset;
  const double number = value.real().value_or(-1);
  return number >= 0 && number <= kLargestAmount ? std::optional<int64_t>(std::ceil(number)) : std::nullopt;
}

int64_t whole_number(const Ad& job, std::string_view name, int64_t unset) {
  const std::optional<int64_t> number = amount(job, name, nullptr, unset, 0);
  if (!number) throw InputError(std::format("{} is {}; it must be a positive number", name, job.find(name)->text()));
  return *number;
}

Time run_time_limit(const Ad& job, const wire::PoolSettings& settings) {
  int64_t seconds = asked_run_seconds(job);
  if (seconds == 0) seconds = settings.default_run_time_s();
  const int64_t most = settings.max_run_time_s();
  return kSecond * (most > 0 && (seconds == 0 || seconds > most) ? most : seconds);
}

std::vector<Shape::Kind> named_hosts(const Ad& job, const std::string& names, const HostTable& hosts) {
  std::vector<Shape::Kind> kinds;
  const auto shared = std::make_shared<const Ad>(job);
  const int64_t rank_cpus = std::max<int64_t>(whole_number(job, "RequestCpus", 1), 1);
  const int64_t rank_gpus = whole_number(job, "RequestGPUs", 0);
  for (const rank_mapper::HostEntry& entry : rank_mapper::parse_host_list(names)) {
    const std::optional<HostId> host = hosts.find(entry.name);
    if (!host) throw InputError(std::format("{} is not a host of the pool; `muster status` lists them", entry.name));
    kinds.push_back({.ad = Ad(shared), .only_host = host});
    if (const Host& first = hosts[*kinds[0].only_host]; first.zone != hosts[*host].zone) {
      throw InputError(
          std::format("{} and {} are in different host groups, and a parallel job stays within one; "
                      "`muster status -af Machine ParallelSchedulingGroup` lists them",
                      first.name(), hosts[*host].name()));
    }
    const int64_t cpus = entry.slots.value_or(1);
    kinds.back().ad.set_integer("RequestCpus", cpus);
    if (rank_gpus > 0) kinds.back().ad.set_integer("RequestGPUs", std::max<int64_t>(cpus / rank_cpus, 1) * rank_gpus);
  }
  return kinds;
}

/// As many static slots as hold the request.
Resources whole_slots(const Resources& slot, const Resources& request) {
  const auto needed = [](int64_t wanted, int64_t each) { return each > 0 ? (wanted + each - 1) / each : 1; };
  const int64_t count = std::max(needed(request.cpus, slot.cpus), needed(request.gpus, slot.gpus));
  return {count * slot.cpus, count * slot.memory_mb, count * slot.gpus};
}

}  // namespace

int64_t asked_run_seconds(const Ad& job) {
  for (const char* name : accounting::kTimeLimitAttributes) whole_number(job, name, 0);  // It refuses any other value.
  return accounting::least_time_limit(job);
}

Placement parse_placement(std::string_view word) {
  const std::string name = lower_case(word);
  if (name.empty() || name == "auto") return Placement::kAuto;
  if (name == "distinct") return Placement::kDistinct;
  if (name == "spread") return Placement::kSpread;
  if (name == "pack") return Placement::kPack;
  throw InputError(std::format("there is no placement \"{}\"; use \"spread\", \"distinct\" or \"pack\"", word));
}

Fit match(const Ad& job, const Host& host, Time now) {
  const Ad machine = host.idle_ad();
  const int64_t seconds = now / kSecond;
  if (host.kind->parallel_only && !is_parallel(job)) return {Verdict::kParallelOnly};
  const auto cpus = amount(job, "RequestCpus", &machine, 1, now);
  const auto memory = amount(job, "RequestMemory", &machine, 0, now);
  const auto gpus = amount(job, "RequestGPUs", &machine, 0, now);
  if (!cpus || !memory || !gpus) return {Verdict::kBadRequest};

  Fit fit{.request = {std::max<int64_t>(*cpus, 1), *memory, *gpus}};
  fit.slot = host.kind->static_slot.value_or(fit.request);
  // What `muster run` asks of a host is the sum of its ranks there.
  if (host.kind->static_slot && job.value("MusterAttached").is_true()) fit.slot = whole_slots(fit.slot, fit.request);
  const Expression* gpu_kind = *gpus > 0 ? job.find("RequireGPUs") : nullptr;
  if (!fit.slot.covers(fit.request) || !host.size.covers(fit.slot)) {
    fit.verdict = Verdict::kTooSmall;
  } else if (job.integer("RequestDisk", &machine).value_or(0) > host.record.facts().disk_kb()) {
    fit.verdict = Verdict::kDisk;
  } else if (gpu_kind != nullptr && !host.kind->gpu_ad.evaluate(*gpu_kind, &job, seconds).is_true()) {
    fit.verdict = Verdict::kGpuKind;
  } else if (job.find("Requirements") != nullptr && !job.value("Requirements", &machine, seconds).is_true()) {
    fit.verdict = Verdict::kRequirements;
  } else if (!machine.value("Start", &job, seconds).is_true()) {
    fit.verdict = Verdict::kStart;
  } else if (const double rank = job.value("Rank", &machine, seconds).real().value_or(0); !std::isnan(rank)) {
    fit.rank = rank;
  }
  return fit;
}

Shape::Shape(std::vector<Ad> procs, uid_t owner, const HostTable& hosts, const wire::PoolSettings& settings)
    : uid(owner), reading(significant_attributes(procs, hosts)) {
  const Ad& first = procs[0];
  limit = run_time_limit(first, settings);
  const classad::Value word = first.value("MusterPlacement");
  wish = parse_placement(first.find("MusterPlacement") != nullptr ? word.plain_text() : settings.placement());
  if (const std::optional<std::string> names = first.string("MusterHosts")) {
    kinds = named_hosts(first, *names, hosts);
  } else {
    for (Ad& ad : procs) {
      const int64_t count = is_parallel(ad) ? std::max<int64_t>(whole_number(ad, "MinHosts", 1), 1) : 1;
      kinds.push_back({std::move(ad), count});
    }
  }
  for (const Kind& kind : kinds) {
    slots += kind.count;
    least_cpus += kind.count * std::clamp<int64_t>(kind.ad.integer("RequestCpus").value_or(1), 1, 1 << 20);
    const Expression* rank = kind.ad.find("Rank");
    ranked_ |= rank != nullptr && rank->literal() == nullptr;
    if (slots > rank_mapper::kMaxRanks) {
      throw InputError(std::format("the job asks for more than {} slots, which is the limit", rank_mapper::kMaxRanks));
    }
  }
  if (slots == 1 || kinds[0].only_host) wish = Placement::kDistinct;
  by_host_ = reading.host_name();
}

Fit Shape::fit(size_t kind, HostId host, const HostTable& hosts, Time now) {
  if (match_version_ != hosts.match_version()) {
    match_version_ = hosts.match_version();
    for (Kind& each : kinds) each = {std::move(each.ad), each.count, each.only_host};
  }
  Kind& wanted = kinds[kind];
  const size_t index = wanted.only_host ? 0 : by_host_ ? host : hosts[host].kind->index;
  if (index >= wanted.matched.size()) wanted.matched.resize(index + 1);
  if (wanted.matched[index] == 0) {
    const Fit found = match(wanted.ad, hosts[host], now);
    if (wanted.fits.empty() || wanted.fits.back() != found) wanted.fits.push_back(found);
    wanted.matched[index] = wanted.fits.size();
  }
  return wanted.fits[wanted.matched[index] - 1];
}

void Shape::consider(size_t kind, HostId id, const HostTable& hosts, Time now, const Room& room, SlotKind& found) {
  const Host& host = hosts[id];
  if (!host.known()) return;
  const Fit here = fit(kind, id, hosts, now);
  if (here.verdict != Verdict::kFits) return;
  const int zone = slots > 1 ? host.zone : 0;
  if (const std::optional<Resources> free = room(id, here)) {
    found.candidates.push_back({id, zone, here.slot, host.size, *free});
  }
}

void Shape::sort_by_rank(size_t kind, const HostTable& hosts, Time now, SlotKind& found) {
  if (!ranked_) return;
  std::ranges::stable_sort(found.candidates, std::greater(),
                           [&](const rank_mapper::Candidate& one) { return fit(kind, one.host, hosts, now).rank; });
}

std::vector<SlotKind> Shape::candidates(const HostTable& hosts, Time now, const Room& room) {
  std::vector<SlotKind> all(kinds.size());
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    all[kind].count = kinds[kind].count;
    if (const std::optional<HostId> only = kinds[kind].only_host) {
      consider(kind, *only, hosts, now, room, all[kind]);
      continue;
    }
    all[kind].candidates.reserve(hosts.size());
    for (const HostId id : hosts.by_name()) consider(kind, id, hosts, now, room, all[kind]);
    sort_by_rank(kind, hosts, now, all[kind]);
  }
  return all;
}

std::vector<SlotKind> Shape::open_candidates(const HostTable& hosts, Time now, const Room& room) {
  const Placement rule = placement(hosts, now);
  if (rule == Placement::kSpread || kinds.size() > 1 || kinds[0].only_host) return candidates(hosts, now, room);
  SlotKind found{slots};
  std::map<int, int64_t> in_zone;
  for (const int position : hosts.open()) {
    const size_t before = found.candidates.size();
    consider(0, hosts.by_name()[position], hosts, now, room, found);
    if (found.candidates.size() == before) continue;
    const rank_mapper::Candidate& last = found.candidates.back();
    if (!last.free.covers(last.slot)) {
      found.candidates.pop_back();
    } else if (!ranked_ &&
               (rule == Placement::kDistinct ? ++in_zone[last.zone] : slots_in(last.free, last.slot)) >= slots) {
      break;
    }
  }
  sort_by_rank(0, hosts, now, found);
  return {std::move(found)};
}

rank_mapper::PlacementPlan Shape::best_case(const HostTable& hosts, Time now) {
  return plan_placement(candidates(hosts, now, [](HostId, const Fit&) { return Resources(); }), wish);
}

int64_t Shape::least_booked_cpus(const HostTable& hosts, Time now) {
  int64_t sum = 0;
  for (const SlotKind& kind : candidates(hosts, now, [](HostId, const Fit&) { return Resources(); })) {
    const auto smallest =
        std::ranges::min_element(kind.candidates, {}, [](const auto& host) { return host.slot.cpus; });
    if (smallest != kind.candidates.end()) sum += kind.count * smallest->slot.cpus;
  }
  return std::max(sum, least_cpus);
}

const Shape::Standing& Shape::standing(const HostTable& hosts, Time now) {
  if (standing_version_ == hosts.version()) return standing_;
  standing_version_ = hosts.version();
  const std::vector<SlotKind> counted = candidates(hosts, now, [&](HostId id, const Fit&) -> std::optional<Resources> {
    if (!hosts[id].counts) return std::nullopt;
    return hosts[id].in_service() ? hosts[id].size : Resources();
  });
  standing_.plan = plan_placement(counted, wish);
  standing_.runnable = !standing_.plan.impossible && !reserve(counted, standing_.plan.placement).shortfall;
  return standing_;
}

Placement Shape::placement(const HostTable& hosts, Time now) {
  return wish == Placement::kDistinct || wish == Placement::kPack ? wish : standing(hosts, now).plan.placement;
}

std::shared_ptr<Shape> ShapeBook::shape_of(const std::vector<Ad>& procs, uid_t uid, const HostTable& hosts,
                                           const wire::PoolSettings& settings) {
  const std::shared_ptr<const Ad>& cluster = procs[0].parent();
  const auto all_inherited = [&](const Reading& reading) {
    return procs.size() == 1 && std::ranges::all_of(reading.names, [&](const std::string& name) {
             return procs[0].find(name) == cluster->find(name);
           });
  };
  if (cluster == last_cluster_ && all_inherited(last_shape_->reading)) return last_shape_;

  std::string key = std::to_string(uid);
  const Reading reading = significant_attributes(procs, hosts);
  for (const Ad& ad : procs) {
    for (const std::string& name : reading.names) {
      if (const Expression* expression = ad.find(name)) key.append("\n").append(name).append("=" + expression->text());
    }
    key += "\n";
  }
  if (shapes_.size() > sweep_at_) {
    std::erase_if(shapes_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * shapes_.size() + 16;
  }
  std::shared_ptr<Shape> shape = shapes_[key].lock();
  if (!shape) shapes_[key] = shape = std::make_shared<Shape>(procs, uid, hosts, settings);
  if (all_inherited(reading)) {
    last_cluster_ = cluster;
    last_shape_ = shape;
  }
  return shape;
}

}  // namespace muster::scheduler
