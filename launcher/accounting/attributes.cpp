#include "launcher/accounting/attributes.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace muster::accounting {
namespace {

using classad::Ad;
using classad::Value;
using wire::Usage;

constexpr const char* kRanks = "MusterRanks";
constexpr double kMicroseconds = 1e6;

struct Figure {
  const char* of_job;
  /// In a rank's record. Null if ranks have none.
  const char* of_rank;
  uint64_t (Usage::*get)() const;
  void (Usage::*set)(uint64_t);
  bool in_seconds = false;
};

constexpr auto kFigures = std::to_array<Figure>({
    {"RemoteUserCpu", "UserCpu", &Usage::user_cpu_us, &Usage::set_user_cpu_us, true},
    {"RemoteSysCpu", "SysCpu", &Usage::system_cpu_us, &Usage::set_system_cpu_us, true},
    {"ActivationExecutionDuration", "WallTime", &Usage::wall_us, &Usage::set_wall_us, true},
    {"MusterCpuWaitTime", "CpuWaitTime", &Usage::wait_us, &Usage::set_wait_us, true},
    {"MusterBusyThreadTime", "BusyThreadTime", &Usage::busy_us, &Usage::set_busy_us, true},
    {"MusterTotalResidentSetSize", "ResidentSetSize", &Usage::peak_memory_kb, &Usage::set_peak_memory_kb},
    {"MusterPeakThreads", "PeakThreads", &Usage::peak_threads, &Usage::set_peak_threads},
    {"ResidentSetSize", nullptr, &Usage::slot_memory_kb, &Usage::set_slot_memory_kb},
    {"MusterMemoryLimit", nullptr, &Usage::slot_limit_mb, &Usage::set_slot_limit_mb},
    {"MusterThreadsPutBack", nullptr, &Usage::threads_put_back, &Usage::set_threads_put_back},
    {"MusterRankCount", nullptr, &Usage::rank_count, &Usage::set_rank_count},
});

using Naming = const char* Figure::*;

void write_figures(const Usage& usage, Naming naming, Ad& ad) {
  for (const Figure& figure : kFigures) {
    const uint64_t number = (usage.*figure.get)();
    if (figure.*naming == nullptr) continue;
    figure.in_seconds ? ad.set_real(figure.*naming, seconds(number))
                      : ad.set_integer(figure.*naming, static_cast<int64_t>(number));
  }
}

/// A submit file can set these attributes too, so any value must be safe.
uint64_t count_in(const Ad& ad, const char* name, double scale = 1) {
  const double number = ad.real(name).value_or(0) * scale;
  return number > 0 && number < 0x1p53 ? std::llround(number) : 0;
}

Usage read_figures(const Ad& ad, Naming naming) {
  Usage usage;
  for (const Figure& figure : kFigures) {
    if (figure.*naming != nullptr)
      (usage.*figure.set)(count_in(ad, figure.*naming, figure.in_seconds ? kMicroseconds : 1));
  }
  return usage;
}

Value rank_record(const Usage& rank) {
  Ad record;
  record.set_integer("Rank", rank.rank());
  if (rank.world() > 0) record.set_integer("World", rank.world());
  record.set_string("Machine", rank.host());
  record.set_integer("Cpus", static_cast<int64_t>(rank.cpus()));
  write_figures(rank, &Figure::of_rank, record);
  return Value::of_record(std::move(record));
}

void add_seconds(Ad& job, const char* name, uint64_t microseconds) {
  job.set_real(name, job.real(name).value_or(0) + seconds(microseconds));
}

}  // namespace

void record_usage(const Usage& usage, Ad& job) {
  if (usage.rank_count() == 0) return;
  write_figures(usage, &Figure::of_job, job);
  add_seconds(job, "CumulativeRemoteUserCpu", usage.user_cpu_us());
  add_seconds(job, "CumulativeRemoteSysCpu", usage.system_cpu_us());
  job.set_integer("MemoryUsage", megabytes(usage.slot_memory_kb()));
  job.set_real("CpusUsage", std::round(cpus_used(usage) * 1000) / 1000);
  job.erase(kRanks);
  if (usage.rank_count() == 1) return;
  std::vector<Value> ranks;
  for (const Usage& rank : usage.ranks()) ranks.push_back(rank_record(rank));
  job.set(kRanks, classad::Expression(Value::of_list(std::move(ranks))));
}

std::optional<Usage> recorded_usage(const Ad& job) {
  Usage usage = read_figures(job, &Figure::of_job);
  if (usage.rank_count() == 0) return std::nullopt;
  const Value ranks = job.value(kRanks);
  if (!ranks.is_list()) return usage;
  for (const Value& item : *ranks.list()) {
    if (!item.is_record()) continue;
    const Ad& record = *item.record();
    Usage& rank = *usage.add_ranks() = read_figures(record, &Figure::of_rank);
    rank.set_rank(static_cast<int32_t>(count_in(record, "Rank")));
    rank.set_world(count_in(record, "World"));
    rank.set_host(record.string("Machine").value_or(""));
    rank.set_cpus(count_in(record, "Cpus"));
  }
  return usage;
}

int64_t least_time_limit(const Ad& job) {
  constexpr double kLongest = 1e12;
  double least = 0;
  for (const char* name : kTimeLimitAttributes) {
    const double seconds = std::min(job.real(name).value_or(0), kLongest);
    if (seconds > 0 && (least == 0 || seconds < least)) least = seconds;
  }
  return static_cast<int64_t>(std::ceil(least));
}

Request request_of(const Ad& job) {
  using Form = Request::Form;
  return {.form = job.find("MusterAttached") != nullptr  ? Form::kRun
                  : job.find("MusterStarter") != nullptr ? Form::kSubmittedMpirun
                                                         : Form::kSubmitFile,
          .slots = std::ranges::count(job.string("AllRemoteHosts").value_or(""), ',') + 1,
          .cpus = std::max<int64_t>(static_cast<int64_t>(count_in(job, "MusterTotalCpus")), 1)};
}

}  // namespace muster::accounting
