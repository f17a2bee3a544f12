#include <format>
#include <numeric>

#include "launcher/scheduler/core/explain.hpp"
#include "launcher/scheduler/core/wording.hpp"
#include "rank_mapper/text.hpp"

namespace muster::scheduler {
namespace {

using classad::Expression;

class Trials {
 public:
  Trials(Core& core, const Job& job, Time now) : core_(core), job_(job), ads_(job.ads()), now_(now) {}

  /// Offers `name` = `value` if the job would start with it.
  void offer(std::string_view name, const Expression& value, std::string_view meaning) {
    if (!starts_with(name, value)) return;
    found.push_back(std::format("{}: muster edit {} {}", meaning, job_.id.text(),
                                shell_quote(std::format("{}={}", name, value.text()))));
  }

  /// Offers the largest value below `present` with which it would start.
  void offer_less(std::string_view name, int64_t present, const std::function<std::string(int64_t)>& meaning) {
    if (present <= 1 || !starts_with(name, number(1))) return;
    int64_t works = 1;
    for (int64_t fails = present; fails - works > 1;) {
      const int64_t middle = std::midpoint(works, fails);
      (starts_with(name, number(middle)) ? works : fails) = middle;
    }
    offer(name, number(works), meaning(works));
  }

  const classad::Ad& ad() const { return ads_[0]; }

  std::vector<std::string> found;

 private:
  static Expression number(int64_t value) { return Expression(classad::Value::of_integer(value)); }

  bool starts_with(std::string_view name, const Expression& value) {
    std::vector<classad::Ad> ads = ads_;
    for (classad::Ad& ad : ads) ad.set(name, value);
    Shape shape(std::move(ads), job_.shape->uid, core_.hosts(), core_.settings());
    const rank_mapper::Reservation placed = core_.planner().place(shape, now_, job_.id);
    return !placed.shortfall && !core_.planner().user(shape.uid).at_limit(placed.cpus());
  }

  Core& core_;
  const Job& job_;
  std::vector<classad::Ad> ads_;
  Time now_;
};

/// The hosts that are away and that the job would take if they were back.
std::vector<std::string> missed_hosts(Core& core, const Job& job, Time now) {
  const HostTable& hosts = core.hosts();
  Shape& shape = *job.shape;
  const auto kinds = shape.candidates(hosts, now, [&](HostId id, const Fit& fit) {
    return hosts[id].in_service() ? core.planner().room_on(id, fit, end_of(now, shape.limit), job.id) : hosts[id].free;
  });
  std::set<int> positions;
  for (const rank_mapper::Booking& booking : reserve(kinds, shape.best_case(hosts, now).placement).slots) {
    if (!hosts[booking.host].in_service()) positions.insert(hosts[booking.host].position);
  }
  std::vector<std::string> names;
  for (const int position : positions) names.push_back(hosts[hosts.by_name()[position]].name());
  return names;
}

}  // namespace

std::vector<std::string> remedies(Core& core, const Job& job, Time now) {
  Shape& shape = *job.shape;
  const bool limited = core.planner().user(shape.uid).at_limit(shape.least_cpus);
  if (job.cluster->attached || (!limited && !core.planner().place(shape, now, job.id).shortfall)) return {};

  Trials trials(core, job, now);
  const auto asked = [&](std::string_view name) { return trials.ad().integer(name).value_or(0); };
  trials.offer_less("MinHosts", asked("MinHosts"), [](int64_t count) { return "ask for " + count_of(count, "node"); });
  trials.offer_less("RequestCpus", asked("RequestCpus"),
                    [](int64_t count) { return "ask for " + count_of(count, "CPU"); });
  trials.offer_less("RequestMemory", asked("RequestMemory"),
                    [](int64_t mb) { return std::format("ask for {} MB", mb); });
  trials.offer_less("RequestGPUs", asked("RequestGPUs"),
                    [](int64_t count) { return "ask for " + count_of(count, "GPU"); });
  constexpr int64_t kYearSeconds = 365 * 86400;
  trials.offer_less("AllowedExecuteDuration", shape.limit != 0 ? shape.limit / kSecond : kYearSeconds,
                    [](int64_t seconds) { return "promise to end within " + duration_text(seconds * kSecond); });
  if (shape.slots > 1) trials.offer("MusterPlacement", Expression::parse("\"pack\""), "let its slots share hosts");
  trials.offer("Requirements", Expression::parse("true"), "drop its requirements");
  if (const std::vector<std::string> missed = missed_hosts(core, job, now); !limited && !missed.empty()) {
    trials.found.push_back("bring back into service: " + join(missed, ", "));
  }
  return trials.found;
}

}  // namespace muster::scheduler
