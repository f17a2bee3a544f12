#include <gmock/gmock.h>

#include "launcher/accounting/advice.hpp"
#include "launcher/accounting/attributes.hpp"
#include "launcher/accounting/report.hpp"
#include "rank_mapper/text.hpp"

namespace muster::accounting {
namespace {

using Form = Request::Form;

/// Over the whole job, on average.
struct Rank {
  int cpus = 1;
  int threads = 1;
  double running = 1;
  double waiting = 0;
};

/// Each rank is on a host of its own.
wire::Usage job_of(const std::vector<Rank>& ranks, double wall_seconds = 100, int limit_mb = 0) {
  const auto microseconds = [&](double share) { return static_cast<uint64_t>(share * wall_seconds * 1e6); };
  wire::Usage job;
  for (const Rank& rank : ranks) {
    wire::Usage usage;
    usage.set_rank(job.ranks_size());
    usage.set_cpus(rank.cpus);
    usage.set_peak_threads(rank.threads);
    usage.set_wall_us(microseconds(1));
    usage.set_user_cpu_us(microseconds(rank.running));
    usage.set_wait_us(microseconds(rank.waiting));
    usage.set_busy_us(microseconds(rank.running + rank.waiting));
    usage.set_peak_memory_kb(300 << 10);
    wire::Usage host = usage;
    host.set_slot_memory_kb(300 << 10);
    host.set_slot_limit_mb(limit_mb);
    *host.add_ranks() = usage;
    add_host(host, "node" + std::to_string(usage.rank()), job);
  }
  return job;
}

std::string advice_for(const wire::Usage& job, Form form = Form::kSubmitFile, int slots = 0) {
  return join(advise(job, {form, slots > 0 ? slots : job.ranks_size(), static_cast<int64_t>(job.cpus())}), "\n");
}

TEST(Advice, NamesTheLineForTooManyThreads) {
  EXPECT_EQ(advice_for(job_of({{1, 8, 1, 7}})), "8 busy threads shared 1 CPU: set request_cpus = 8");
  EXPECT_EQ(advice_for(job_of({{2, 8, 2, 6}}), Form::kRun), "8 busy threads shared 2 CPUs: use -c 8");
  EXPECT_EQ(advice_for(job_of({{}, {1, 4, 1, 3}}), Form::kSubmittedMpirun, 1),
            "4 busy threads shared 1 CPU in rank 1: set request_cpus = 8 and +MusterRanksPerSlot = 2");
  EXPECT_EQ(advice_for(job_of({{}, {1, 4, 1, 3}}), Form::kSubmitFile, 1),
            "4 busy threads shared 1 CPU in rank 1: set request_cpus = 8 and give mpirun -np 2");
}

TEST(Advice, NamesTheLineForTooLargeARequest) {
  EXPECT_EQ(advice_for(job_of({{8}})), "used 1.0 of 8 CPUs: set request_cpus = 1");
  EXPECT_EQ(advice_for(job_of({{8, 3, 2.9}, {8, 2, 2}}), Form::kRun), "used 4.9 of 16 CPUs: use -c 3");
  EXPECT_EQ(advice_for(job_of({{}}, 100, 8192)), "used 300 of 8192 MB: set request_memory = 512M");
}

TEST(Advice, NamesTheRankThatWorkedLongest) {
  const Rank light{.running = 0.25};
  EXPECT_EQ(advice_for(job_of({light, light, light, {}})),
            "rank 3 worked 4x longer than the rest: share the work more evenly, or lower machine_count");
  EXPECT_EQ(advice_for(job_of({{}, {.running = 0}}), Form::kRun),
            "rank 0 worked while the rest were idle: share the work more evenly, or lower -n");
}

TEST(Advice, LeavesWellSizedJobsAlone) {
  const std::vector<std::pair<const char*, wire::Usage>> jobs = {
      {"a full job", job_of({{8, 8, 7.5}}, 100, 1024)},
      {"one CPU that mostly sleeps", job_of({{.running = 0.01}})},
      {"a brief burst of threads", job_of({{1, 8, 1, 0.1}})},
      {"a host that others keep busy", job_of({{8, 8, 2, 6}})},
      {"ranks that differ a little", job_of({{}, {.running = 0.7}, {.running = 0.8}})},
      {"a manager that waits", job_of({{.running = 0}, {}, {}, {}})},
      {"threads that found free CPUs", job_of({{1, 4, 3.9}})},
      {"too short to tell", job_of({{1, 8, 1, 7}}, 0.5, 8192)}};
  for (const auto& [name, job] : jobs) EXPECT_EQ(advice_for(job), "") << name;
  EXPECT_EQ(advice_for(job_of({{64}}), Form::kRunWithoutSize), "");
}

TEST(Report, DrawsTheSameFromAJobsAd) {
  const wire::Usage job = job_of({{2, 8, 2, 6}, {2, 2, 1.5}}, 100, 600);
  classad::Ad ad = classad::Ad::parse("AllRemoteHosts = \"slot1@node0,slot1@node1\"\nMusterTotalCpus = 4");
  EXPECT_FALSE(recorded_usage(ad));
  record_usage(job, ad);
  record_usage(job, ad);
  EXPECT_EQ(ad.real("RemoteUserCpu"), 350);
  EXPECT_EQ(ad.real("CumulativeRemoteUserCpu"), 700);
  EXPECT_EQ(ad.integer("MemoryUsage"), 300);
  EXPECT_EQ(ad.real("CpusUsage"), 3.5);
  EXPECT_THAT(draw_report(*recorded_usage(classad::Ad::parse(ad.long_text())), request_of(ad)),
              testing::ElementsAre(
                  "time    100.00 s wall, 350.00 s user, 0.00 s system, 600.00 s waiting for a core",
                  "CPUs    [##################..] 3.5 of 4", "threads [####################> 10 busy at the peak",
                  "memory  [##########..........] 300 of 600 MB in the fullest slot",
                  "rank 0  [####################] 2.0 of 2 on node0  200.00 s CPU, 600.00 s waiting, 300 MB, 8 threads",
                  "rank 1  [###############.....] 1.5 of 2 on node1  150.00 s CPU, 0.00 s waiting, 300 MB, 2 threads",
                  "advice: 8 busy threads shared 2 CPUs in rank 0: set request_cpus = 8"));
}

TEST(Usage, KeepsTheBusiestAndIdlestOfManyRanks) {
  std::vector<Rank> ranks(5000, {.running = 0.25});
  ranks[77].running = 0;
  ranks[4321].running = 1;
  wire::Usage job = job_of(ranks);
  keep_ranks(job, kMostRanksKept);
  EXPECT_EQ(job.ranks_size(), kMostRanksKept);
  const std::string report = join(draw_report(job, {.slots = 5000, .cpus = 5000}), "\n");
  EXPECT_THAT(report, testing::HasSubstr("\nrank 77 "));
  EXPECT_THAT(report, testing::HasSubstr("these are 16 of 5000 ranks"));
  EXPECT_THAT(report, testing::HasSubstr("rank 4321 worked 4x longer than the rest"));
}

}  // namespace
}  // namespace muster::accounting
