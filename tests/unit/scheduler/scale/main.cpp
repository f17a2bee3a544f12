// The CPU time that the scheduling core takes with 10,000 hosts and 100,000 idle jobs.
#include <sys/resource.h>

#include <ctime>
#include <format>
#include <print>

#include "launcher/scheduler/core/explain.hpp"
#include "tests/unit/scheduler/examples.hpp"

namespace muster::scheduler {
namespace {

constexpr int kHosts = 10'000;
constexpr int kCpus = 4;
constexpr int kIdleJobs = 100'000;

void measure(std::string_view what, int times, const std::function<void()>& work) {
  std::vector<double> taken;
  for (int i = 0; i < times; ++i) {
    const std::clock_t start = std::clock();
    work();
    taken.push_back(1000 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  std::ranges::sort(taken);
  std::println("{:52} median {:9.3f} ms, worst {:9.3f} ms", what, taken[taken.size() / 2], taken.back());
}

void run() {
  Core core;
  Time now = kDawn;
  int64_t cluster = 0;
  const auto settle = [&] {
    for (bool done = false; !done; core.actions = {}, core.changes = {}) done = core.schedule(++now);
  };
  const auto submit = [&](uid_t user, const std::string& ad, size_t procs) {
    submit_to(core, ++cluster, user, ad, now, std::vector<std::string>(procs));
    settle();
  };
  const auto free_a_slot = [&] {
    end_run(core, core.runs().begin()->first, now);
    settle();
  };
  measure("10,000 hosts join", 1, [&] {
    core.configure(settings_with(std::vector(kHosts, kCpus)), now);
    for (const HostId host : core.hosts().by_name()) core.host_joined(host, example_join(), now);
  });
  measure("40,000 jobs are submitted and fill them", 1,
          [&] { submit(1, "AllowedExecuteDuration = 900", size_t{kHosts} * kCpus); });
  measure("100,000 more are submitted", 1, [&] { submit(1, "", kIdleJobs); });
  measure("one submit", 200, [&] { submit(1, "", 1); });
  measure("one freed slot", 200, free_a_slot);
  measure("one submit of a new shape", 1000, [&] { submit(1, std::format("RequestMemory = {}", cluster), 1); });
  measure("one submit of a gang", 4, [&] { submit(cluster, "MinHosts = 500; RequestCpus = 4", 1); });
  measure("one freed slot, with four gangs holding claims", 200, free_a_slot);
  measure("one submit, with four gangs holding claims", 200, [&] { submit(1, "", 1); });
  measure("why, of the last job", 5, [&] { explain_idle(core, *core.find({cluster, 0}), now); });
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  std::println("{} jobs, of which {} run, in {} MB", core.jobs().size(), core.runs().size(), usage.ru_maxrss / 1024);
}

}  // namespace
}  // namespace muster::scheduler

int main() { muster::scheduler::run(); }
