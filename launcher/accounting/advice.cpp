#include "launcher/accounting/advice.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <optional>
#include <utility>

#include "rank_mapper/text.hpp"

namespace muster::accounting {
namespace {

using Advice = std::optional<std::string>;
using Form = Request::Form;

/// Below this, start-up is most of what was measured.
constexpr double kShortestSeconds = 1;
/// Busy threads for each CPU, on average.
constexpr double kCrowded = 1.5;
constexpr double kUnderused = 0.6;
constexpr double kUneven = 2;
constexpr int64_t kLeastSpareMb = 1024;

int64_t divide_up(int64_t total, int64_t parts) { return (total + parts - 1) / parts; }

int64_t ranks_per_slot(const wire::Usage& job, const Request& request) {
  return std::max<int64_t>(divide_up(job.rank_count(), request.slots), 1);
}

bool is_run(const Request& request) { return request.form == Form::kRun || request.form == Form::kRunWithoutSize; }

/// The line that gives each rank `cpus`.
std::string line_for(int64_t cpus, const wire::Usage& job, const Request& request) {
  if (is_run(request)) return std::format("use -c {}", cpus);
  const int64_t ranks = ranks_per_slot(job, request);
  const std::string line = std::format("set request_cpus = {}", cpus * ranks);
  if (cpus == 1) return line;
  if (request.form == Form::kSubmittedMpirun) return std::format("{} and +MusterRanksPerSlot = {}", line, ranks);
  // Ranks that are neither nodes nor spawned come from a script's mpirun, which starts one for each CPU unless told.
  const bool spawned = !job.ranks().empty() && job.ranks().rbegin()->world() > 0;
  if (spawned || std::cmp_equal(job.rank_count(), request.slots)) return line;
  return std::format("{} and give mpirun -np {}", line, job.rank_count());
}

/// The mean of all ranks. It includes the work that belongs to none, such as that of a script's mpirun.
wire::Usage average_rank(const wire::Usage& job, const Request& request) {
  const int64_t count = std::max<uint64_t>(job.rank_count(), 1);
  wire::Usage rank;
  rank.set_user_cpu_us((job.user_cpu_us() + job.system_cpu_us()) / count);
  rank.set_wall_us(job.wall_us());
  rank.set_wait_us(job.wait_us() / count);
  rank.set_busy_us(job.busy_us() / count);
  rank.set_peak_threads(divide_up(job.peak_threads(), count));
  rank.set_cpus(std::max<int64_t>(request.cpus / count, 1));
  return rank;
}

Advice on_crowding(const wire::Usage& job, const Request& request) {
  const wire::Usage average = average_rank(job, request);
  const wire::Usage* worst = nullptr;
  const auto consider = [&](const wire::Usage& rank) {
    // A rank that is not bound may have found more CPUs than its share.
    const double had = std::max(cpu_seconds(rank), rank.cpus() * seconds(job.wall_us()));
    if (rank.peak_threads() <= rank.cpus() || seconds(rank.busy_us()) < kCrowded * had) return;
    if (worst == nullptr || rank.peak_threads() > worst->peak_threads()) worst = &rank;
  };
  std::for_each(job.ranks().begin(), job.ranks().end(), consider);
  if (worst == nullptr) consider(average);
  if (worst == nullptr) return std::nullopt;
  return std::format("{} busy threads shared {}{}: {}", worst->peak_threads(), count_of(worst->cpus(), "CPU"),
                     job.rank_count() > 1 && worst != &average ? " in " + rank_name(*worst) : "",
                     line_for(worst->peak_threads(), job, request));
}

/// Time spent waiting for a core counts, so that a busy host is not held against the job.
Advice on_idle_cpus(const wire::Usage& job, const Request& request) {
  if (request.form == Form::kRunWithoutSize) return std::nullopt;
  const auto demand = [&](const wire::Usage& rank) {
    return std::max(cpu_seconds(rank) + seconds(rank.wait_us()), seconds(rank.busy_us())) / seconds(job.wall_us());
  };
  const wire::Usage average = average_rank(job, request);
  double most = demand(average);
  for (const wire::Usage& rank : job.ranks()) most = std::max(most, demand(rank));
  const auto needed = std::max<int64_t>(std::llround(std::ceil(most - 0.2)), 1);
  if (most > kUnderused * average.cpus() || std::cmp_greater_equal(needed, average.cpus())) return std::nullopt;
  return std::format("used {:.1f} of {} CPUs: {}", cpus_used(job), request.cpus, line_for(needed, job, request));
}

Advice on_balance(const wire::Usage& job, const Request& request) {
  std::vector<std::pair<double, const wire::Usage*>> work;
  double of_ranks = 0;
  for (const wire::Usage& rank : job.ranks()) {
    of_ranks += cpu_seconds(rank);
    if (rank.world() == 0) work.emplace_back(cpu_seconds(rank) / std::max<uint64_t>(rank.cpus(), 1), &rank);
  }
  if (work.size() < 2 || of_ranks / job.ranks_size() < 0.8 * cpu_seconds(job) / job.rank_count()) return std::nullopt;
  std::ranges::sort(work);
  const auto [longest, rank] = work.back();
  const double usual = work[(work.size() - 1) / 2].first;
  if (longest < kShortestSeconds / 2 || longest < seconds(job.wall_us()) / 10 || longest < kUneven * usual)
    return std::nullopt;
  const char* others = longest < kUneven * work[work.size() - 2].first ? "most" : "the rest";
  const std::string how = longest > 20 * usual ? std::format("worked while {} were idle", others)
                                               : std::format("worked {:.0f}x longer than {}", longest / usual, others);
  return std::format("{} {}: share the work more evenly, or lower {}", rank_name(*rank), how,
                     is_run(request)     ? "-n"
                     : request.slots > 1 ? "machine_count"
                                         : "request_cpus");
}

Advice on_idle_memory(const wire::Usage& job, const Request& /*request*/) {
  const auto limit = static_cast<int64_t>(job.slot_limit_mb());
  const int64_t used = megabytes(job.slot_memory_kb());
  if (limit < 4 * used || limit < used + kLeastSpareMb) return std::nullopt;
  return std::format("used {} of {} MB: set request_memory = {}M", used, limit, suggested_memory_mb(job));
}

Advice on_straying(const wire::Usage& job, const Request& /*request*/) {
  if (job.threads_put_back() == 0) return std::nullopt;
  return std::format(
      "threads left their CPUs and were put back {}: turn off the program's own binding, or bind within "
      "MUSTER_CPU_LIST",
      count_of(job.threads_put_back(), "time"));
}

}  // namespace

std::vector<std::string> advise(const wire::Usage& job, const Request& request) {
  std::vector<std::string> all;
  if (seconds(job.wall_us()) < kShortestSeconds) return all;
  for (const auto rule : {on_crowding, on_idle_cpus, on_balance, on_idle_memory, on_straying}) {
    if (Advice advice = rule(job, request)) all.push_back(std::move(*advice));
  }
  return all;
}

int64_t suggested_memory_mb(const wire::Usage& job) {
  constexpr int64_t kStepMb = 128;
  return std::max<int64_t>(divide_up(megabytes(job.slot_memory_kb()) * 3 / 2, kStepMb), 1) * kStepMb;
}

}  // namespace muster::accounting
