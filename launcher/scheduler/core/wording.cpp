#include "launcher/scheduler/core/wording.hpp"

#include <algorithm>
#include <format>

#include "launcher/classad/analysis.hpp"
#include "rank_mapper/text.hpp"

namespace muster::scheduler {
namespace {

using classad::Ad;
using classad::Expression;
using Cause = rank_mapper::Shortfall::Cause;
using Verdict = Fit::Verdict;

constexpr size_t kMostHostsShown = 6;

struct Side {
  const Ad& ad;
  std::string_view name;
};

std::string misspelling_hint(const std::string& name, const Ad& ad) {
  // A job that wants no GPUs has no such attribute, and it is no slip for RequestCpus.
  if (ad.find(name) != nullptr || equal_ignoring_case(name, "RequestGPUs")) return "";
  std::vector<std::string_view> known;
  ad.for_each([&](std::string_view attribute, const Expression&) { known.push_back(attribute); });
  return suggestion(name, known);
}

/// The first clause of `rule` that does not hold, with the values that it read.
Mismatch failed_clause(std::string_view what, const Expression& rule, Side my, Side target, Time now) {
  const std::vector<Expression> clauses = classad::clauses(rule);
  const auto failed = std::ranges::find_if(
      clauses, [&](const Expression& one) { return !my.ad.evaluate(one, &target.ad, now / kSecond).is_true(); });
  const Expression& clause = failed != clauses.end() ? *failed : rule;
  std::vector<std::string> values;
  for (const classad::Reference& reference : classad::references(clause)) {
    const bool mine = reference.scope == classad::Scope::kMy ||
                      (reference.scope != classad::Scope::kTarget && my.ad.find(reference.name) != nullptr);
    const Side owner = mine ? my : target;
    const classad::Value value = owner.ad.value(reference.name, mine ? &target.ad : &my.ad, now / kSecond);
    values.push_back(std::format("the {}'s {} is {}{}", owner.name, reference.name, value.text(),
                                 misspelling_hint(reference.name, owner.ad)));
  }
  return {std::format("{} `{}` is not met", what, clause.text()), join(values, ", ")};
}

std::string capacity_text(Shape& shape, size_t kind, const Host& host, const Fit& fit, Time now) {
  if (fit.verdict == Verdict::kFits) {
    return std::format("{} has {}, room for {}", host.name(),
                       resources_text({host.size.cpus, fit.slot.memory_mb > 0 ? host.size.memory_mb : 0,
                                       fit.slot.gpus > 0 ? host.size.gpus : 0}),
                       slots_in(host.size, fit.slot));
  }
  const Mismatch mismatch = mismatch_of(shape.kinds[kind].ad, host, fit, now);
  return std::format("{}: {}{}", host.name(), mismatch.rule,
                     mismatch.values.empty() ? "" : " (" + mismatch.values + ")");
}

std::string_view remedy(const rank_mapper::Shortfall& shortfall) {
  if (shortfall.cause == Cause::kHosts && shortfall.found > 0) return "ask for fewer hosts, or let slots share them";
  return shortfall.found > 0 ? "ask for fewer or smaller slots" : "change the request, or add a host that meets it";
}

}  // namespace

std::string duration_text(Time duration) {
  std::string text;
  int64_t seconds = duration / kSecond;
  for (const auto& [unit, length] : {std::pair('d', 86400), {'h', 3600}, {'m', 60}, {'s', 1}}) {
    if (seconds >= length) text += std::format("{}{}", seconds / length, unit);
    seconds %= length;
  }
  return text.empty() ? "0s" : text;
}

std::string resources_text(const Resources& resources) {
  std::string text = count_of(resources.cpus, "CPU");
  if (resources.memory_mb > 0) text += std::format("{} {} MB", resources.gpus > 0 ? "," : " and", resources.memory_mb);
  if (resources.gpus > 0) text += " and " + count_of(resources.gpus, "GPU");
  return text;
}

std::string demand_text(Shape& shape, size_t kind) {
  const Ad& ad = shape.kinds[kind].ad;
  const std::string size =
      resources_text({ad.integer("RequestCpus").value_or(1), ad.integer("RequestMemory").value_or(0),
                      ad.integer("RequestGPUs").value_or(0)});
  const int64_t count = shape.kinds[kind].count;
  return count == 1 ? size : std::format("{} slots of {}", count, size);
}

Mismatch mismatch_of(const Ad& job, const Host& host, const Fit& fit, Time now) {
  const Ad machine = host.idle_ad();
  switch (fit.verdict) {
    case Verdict::kParallelOnly:
      return {"kept for parallel jobs", ""};
    case Verdict::kRequirements:
      return failed_clause("the job's requirement", *job.find("Requirements"), {job, "job"}, {machine, "host"}, now);
    case Verdict::kStart:
      return failed_clause("the host's start rule", *machine.find("Start"), {machine, "host"}, {job, "job"}, now);
    case Verdict::kGpuKind:
      return failed_clause("require_gpus", *job.find("RequireGPUs"), {host.kind->gpu_ad, "GPU"}, {job, "job"}, now);
    case Verdict::kDisk:
      return {"too little disk",
              std::format("the job asks for {} kB, the host has {} kB",
                          job.integer("RequestDisk", &machine).value_or(0), host.record.facts().disk_kb())};
    case Verdict::kTooSmall: {
      const bool one_slot = host.kind->static_slot && !job.value("MusterAttached").is_true();
      const Resources size = one_slot ? *host.kind->static_slot : host.size;
      return {"too small", std::format("the job asks for {}, {} has {}{}", resources_text(fit.request),
                                       one_slot ? "a static slot" : "the host", resources_text(size),
                                       fit.request.gpus > 0 && size.gpus == 0 ? " and no GPU" : "")};
    }
    default:
      return {"a request is not a positive number",
              std::format("RequestCpus is {}, RequestMemory is {}, RequestGPUs is {}",
                          job.value("RequestCpus", &machine).text(), job.value("RequestMemory", &machine).text(),
                          job.value("RequestGPUs", &machine).text())};
  }
}

std::string shortfall_text(Shape& shape, const rank_mapper::Shortfall& shortfall, const HostTable& hosts,
                           std::string_view when) {
  const std::string demand = demand_text(shape, shortfall.kind);
  if (const std::optional<HostId> only = shape.kinds[shortfall.kind].only_host) {
    return std::format("it needs {} on {}, which has fewer {}", demand, hosts[*only].name(), when);
  }
  switch (shortfall.cause) {
    case Cause::kHosts:
      if (shortfall.needed == 1) return std::format("it needs {}, and no suitable host has that {}", demand, when);
      return std::format("it needs {}, each on a host of its own, and {} that {}", demand,
                         count_of(shortfall.found, "suitable host") + (shortfall.found == 1 ? " has" : " have"), when);
    case Cause::kSlots:
      return std::format("it needs {}, and the suitable hosts have room for {} {}", demand, shortfall.found,
                         when == "free" ? "now" : when);
    case Cause::kUneven:
      return std::format("it needs {} spread evenly, and some hosts have too little {}", demand, when);
    case Cause::kZones:
      return std::format("its {} must be in one host group, and no group has that {}", count_of(shape.slots, "slot"),
                         when);
    default:
      return std::format("each of its {} would fit alone, but the hosts have too little {} for all together",
                         count_of(std::ssize(shape.kinds), "proc"), when);
  }
}

std::string impossibility_text(Shape& shape, const rank_mapper::Shortfall& shortfall, const HostTable& hosts,
                               Time now) {
  std::string text;
  bool lacks_room = false;
  size_t shown = 0;
  int64_t others = 0;
  int64_t unseen = 0;
  for (const HostId id : hosts.by_name()) {
    const Host& host = hosts[id];
    if (host.retired || shape.kinds[shortfall.kind].only_host.value_or(id) != id) continue;
    if (!host.known()) {
      ++unseen;
      continue;
    }
    const Fit fit = shape.fit(shortfall.kind, id, hosts, now);
    lacks_room |= fit.verdict == Verdict::kFits || fit.verdict == Verdict::kTooSmall;
    if (shown++ < kMostHostsShown) {
      text += "\n  " + capacity_text(shape, shortfall.kind, host, fit, now);
    } else {
      ++others;
    }
  }
  if (others > 0) text += std::format("\n  and {}", count_of(others, "more host"));
  if (unseen > 0) text += std::format("\n  {} never joined the pool", count_of(unseen, "host"));
  return std::format("{}{}\n  {}", lacks_room ? shortfall_text(shape, shortfall, hosts, "in all") : "no host suits it",
                     text, remedy(shortfall));
}

}  // namespace muster::scheduler
