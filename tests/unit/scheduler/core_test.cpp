#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "launcher/scheduler/core/explain.hpp"
#include "rank_mapper/text.hpp"
#include "tests/unit/scheduler/examples.hpp"

namespace muster::scheduler {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

class Scheduling : public ::testing::Test {
 protected:
  void open(const wire::PoolSettings& settings) {
    core.configure(settings, now);
    for (const HostId host : core.hosts().by_name()) core.host_joined(host, example_join(), now);
  }

  void pass(Time later = 0) {
    core.advance(now += later);
    while (!core.schedule(now)) {
    }
  }

  /// Returns its cluster.
  int add(const std::string& attributes = "", uid_t user = 1, std::vector<std::string> procs = {""}) {
    notes = submit_to(core, ++clusters, user, attributes, now, std::move(procs));
    pass();
    return clusters;
  }

  void end(JobId id, wire::Result::Outcome outcome = wire::Result::ENDED) {
    wire::Result result;
    result.set_outcome(outcome);
    end_run(core, core.find(id)->run, now += kSecond, result);
    pass();
  }

  /// The hosts of its slots, or "waits" or "held".
  std::string where(JobId id) {
    const Job& job = *core.find(id);
    if (job.status != Status::kRunning) return job.status == Status::kHeld ? "held" : "waits";
    std::vector<std::string> hosts;
    for (const auto& booking : core.runs().at(job.run).slots) hosts.push_back(core.hosts()[booking.host].name());
    return join(hosts, " ");
  }

  wire::Explanation why(JobId id) { return explain_idle(core, *core.find(id), now); }

  std::vector<std::string> verdicts(JobId id) {
    std::vector<std::string> lines;
    const wire::Explanation explanation = why(id);
    for (const auto& group : explanation.host_groups()) {
      lines.push_back(join(std::vector(group.hosts().begin(), group.hosts().end()), ",") + " " + group.verdict());
    }
    return lines;
  }

  void expect_refusal(const std::string& attributes, const std::string& message) {
    EXPECT_THAT([&] { add(attributes); }, ThrowsMessage<InputError>(HasSubstr(message)));
    EXPECT_EQ(core.find({clusters}), nullptr);
  }

  Core core;
  Time now = kDawn;
  int clusters = 0;
  std::vector<std::string> notes;
};

TEST_F(Scheduling, AGangTakesDistinctHostsInOrderOfName) {
  open(settings_with(std::vector(10, 2)));
  EXPECT_EQ(where({add("MinHosts = 3")}), "node1 node2 node3");
  EXPECT_THAT(notes, IsEmpty());
  EXPECT_EQ(where({add("MinHosts = 2; Rank = Machine == \"node10\"")}), "node10 node1");
}

TEST_F(Scheduling, MoreSlotsThanHostsAreSpreadAndSaidToBe) {
  open(settings_with({2, 4}));
  EXPECT_EQ(where({add("MinHosts = 5")}), "node1 node1 node2 node2 node2");
  EXPECT_THAT(notes, ElementsAre(HasSubstr("spread over 2 hosts")));
}

TEST_F(Scheduling, EveryFreeCoreIsFilled) {
  open(settings_with({16, 6}));
  add("", 1, std::vector<std::string>(23));
  EXPECT_EQ(core.runs().size(), 22);
  end({1, 5});
  EXPECT_EQ(where({1, 22}), "node1");
}

TEST_F(Scheduling, WhatCanNeverRunIsRefusedWithTheArithmetic) {
  wire::PoolSettings settings = settings_with({2, 4});
  settings.set_max_run_time_s(60);
  open(settings);
  expect_refusal("MinHosts = 4; RequestCpus = 2",
                 "it needs 4 slots of 2 CPUs, and the suitable hosts have room for 3 in all\n"
                 "  node1 has 2 CPUs, room for 1\n  node2 has 4 CPUs, room for 2\n  ask for fewer or smaller slots");
  expect_refusal("MinHosts = 3; MusterPlacement = \"distinct\"", "2 suitable hosts have that in all");
  expect_refusal("Requirements = true && TotalCpus > 8", "`TotalCpus > 8` is not met (the host's TotalCpus is 2)");
  expect_refusal("RequestGPUs = 1", "and no GPU");
  expect_refusal("AllowedExecuteDuration = 61", "the pool allows 1m");
  expect_refusal("MusterPlacement = \"tight\"", "no placement \"tight\"");
}

TEST_F(Scheduling, ProcsOfOneClusterMayDiffer) {
  open(settings_with({1, 4}));
  add("RequestCpus = 1", 1, {"", "RequestCpus = 3", ""});
  EXPECT_EQ(where({1, 0}) + where({1, 1}) + where({1, 2}), "node1node2node2");
  for (const int proc : {0, 1, 2}) end({1, proc});
  EXPECT_EQ(where({add("MinHosts = 1", 1, {"RequestCpus = 4", ""})}), "node2 node1");
}

TEST_F(Scheduling, OnlyWhatCannotDelayAGangPassesIt) {
  open(settings_with({2, 1}));
  add("AllowedExecuteDuration = 100; Requirements = Machine == \"node2\"");
  const int gang = add("MinHosts = 2");
  EXPECT_EQ(where({add()}), "node1") << "a spare CPU";
  const int endless = add();
  EXPECT_EQ(where({endless}), "waits");
  EXPECT_EQ(where({add("AllowedExecuteDuration = 101")}), "waits");
  EXPECT_EQ(why({gang}).expected_start(), kDawn / kSecond + 100);
  EXPECT_THAT(why({endless}).summary(), HasSubstr("kept for job 2.0"));
  EXPECT_THAT(why({endless}).ahead(), ElementsAre("2.0 of user1 (2 CPUs)"));
  EXPECT_THAT(why({endless}).changes(), Contains(HasSubstr("AllowedExecuteDuration=100")));
  const int brief = add("AllowedExecuteDuration = 100");
  EXPECT_EQ(where({brief}), "node1");
  end({brief});
  end({1});
  EXPECT_EQ(where({gang}), "node1 node2");
}

TEST_F(Scheduling, AGangOutlastsAFloodOfSmallJobs) {
  open(settings_with({2, 2}));
  add("", 1, std::vector<std::string>(100));
  const int gang = add("MinHosts = 2; RequestCpus = 2", 2);
  for (const int proc : {0, 1, 2, 3}) end({1, proc});
  EXPECT_EQ(where({gang}), "node1 node2");
}

TEST_F(Scheduling, UsersShareAndPriorityCountsWithinOne) {
  open(settings_with({2}));
  add("JobPrio = 99", 1, std::vector<std::string>(10));
  const int low = add("", 2);
  const int high = add("JobPrio = 1", 2);
  end({1, 0});
  EXPECT_EQ(where({high}), "node1");
  EXPECT_EQ(where({low}), "waits");
  end({1, 1});
  EXPECT_EQ(where({1, 2}), "node1");
}

TEST_F(Scheduling, DefaultMemoryNeverBlocksAndIsStillBooked) {
  open(settings_with({4}));
  add("RequestMemory = 7000");
  EXPECT_EQ(where({add()}), "node1");
  const int hungry = add("RequestMemory = 500");
  EXPECT_THAT(verdicts({hungry}), ElementsAre("node1 busy: 2 CPUs, 0 MB free, and a slot takes 1 CPU and 500 MB"));
}

TEST_F(Scheduling, AUsersLimitsHoldAndAreExplained) {
  wire::PoolSettings settings = settings_with({8});
  settings.mutable_everyone()->set_max_cpus(2);
  settings.mutable_everyone()->set_max_queued(3);
  open(settings);
  expect_refusal("RequestCpus = 3", "lets user1 use 2 at once");
  add();
  EXPECT_THAT(why({add("RequestCpus = 2")}).summary(), HasSubstr("the pool's limit is 2"));
  EXPECT_THAT(why({add()}).summary(), HasSubstr("job 3.0 goes first"));
  expect_refusal("", "the pool allows 3");
  EXPECT_EQ(where({add("", 2)}), "node1");
}

TEST_F(Scheduling, AStaticSlotCountsWholeAgainstAUsersLimit) {
  wire::PoolSettings settings = settings_with({16, 16});
  settings.mutable_hosts(0)->set_slots(4);
  settings.mutable_hosts(1)->set_slots(2);
  settings.mutable_everyone()->set_max_cpus(6);
  open(settings);
  expect_refusal("RequestCpus = 5", "needs 8 CPUs in whole slots");
  add();
  EXPECT_THAT(why({add()}).summary(), HasSubstr("it needs 4 more, and the pool's limit is 6"));
}

TEST_F(Scheduling, WhyAccountsForEveryHost) {
  wire::PoolSettings settings = settings_with({2, 2, 2, 2, 4, 2, 2});
  settings.mutable_hosts(1)->set_start("TARGET.Owner == \"boss\"");
  settings.mutable_hosts(2)->set_parallel_only(true);
  settings.mutable_hosts(3)->set_attributes("Old = true");
  settings.mutable_hosts(4)->set_slots(4);
  open(settings);
  core.drain(5, "new fan", now);
  core.host_lost(6, now);
  add();
  const int job = add("RequestCpus = 2; Requirements = Old =!= true");
  EXPECT_THAT(
      verdicts({job}),
      ElementsAre("node1 busy: 1 CPU free, and a slot takes 2 CPUs",
                  "node2 the host's start rule `TARGET.Owner == \"boss\"` is not met: the job's Owner is \"user1\"",
                  "node3 kept for parallel jobs", HasSubstr("is not met: the host's Old is true"),
                  HasSubstr("a static slot has 1 CPU"), "node6 drained: new fan", "node7 down"));
  EXPECT_THAT(why({job}).changes(),
              ElementsAre(HasSubstr("RequestCpus=1"), HasSubstr("Requirements=true"), HasSubstr("node6")));
  core.edit({job}, classad::Ad::parse("RequestCpus = 1"), now);
  pass();
  EXPECT_EQ(where({job}), "node1");
}

TEST_F(Scheduling, GpusAreMatchedAndCounted) {
  wire::PoolSettings settings = settings_with({4, 4});
  for (wire::HostSettings& host : *settings.mutable_hosts()) {
    host.set_gpus_declared(true);
    host.add_gpus("0");
    host.set_gpu_attributes(host.name() == "node1" ? "Capability = 7.0" : "Capability = 9.0");
  }
  open(settings);
  add("RequestGPUs = 1; RequireGPUs = Capability >= Least; Least = 8", 1, {"", ""});
  EXPECT_EQ(where({1, 0}) + " " + where({1, 1}), "node2 waits");
  EXPECT_EQ(where({add("RequestCpus = 3")}), "node1");
}

TEST_F(Scheduling, AnAbsentHostCountsForTenMinutesAndNothingIsKeptMeanwhile) {
  open(settings_with({2, 2}));
  core.host_lost(1, now);
  const int gang = add("MinHosts = 2");
  const int other = add("RequestCpus = 2");
  EXPECT_EQ(where({other}), "node1");
  end({other});
  EXPECT_EQ(core.next_alarm(now), kDawn + kAbsenceLimit);
  EXPECT_EQ(where({gang}), "waits");
  pass(kAbsenceLimit);
  EXPECT_EQ(where({gang}), "node1 node1");
}

TEST_F(Scheduling, ALostJobWaitsOutTheLeaseAndIsHeldInTheEnd) {
  open(settings_with({1, 1}));
  add("MusterMaxRestarts = 1");
  core.host_lost(0, now);
  wire::Result lost;
  lost.set_outcome(wire::Result::LOST);
  core.leader_ended(core.find({1})->run, lost, now);
  pass(kAgentLease - 1);
  EXPECT_EQ(where({1}), "waits");
  pass(1);
  EXPECT_EQ(where({1}), "node2");
  end({1}, wire::Result::LOST);
  EXPECT_EQ(where({1}), "held");
}

TEST_F(Scheduling, PeriodicExpressionsHoldReleaseAndRemove) {
  open(settings_with({1}));
  add("PeriodicHold = JobStatus == 2 && NumJobStarts == 1; PeriodicRelease = time() - EnteredCurrentStatus > 5;"
      "PeriodicRemove = NumJobStarts == 2");
  pass(kSecond);
  end({1}, wire::Result::STOPPED);
  EXPECT_EQ(where({1}), "held");
  pass(10 * kSecond);
  EXPECT_EQ(where({1}), "node1");
  pass(kSecond);
  end({1}, wire::Result::STOPPED);
  EXPECT_THAT(core.changes.finished.at(0).ad, HasSubstr("periodic_remove = NumJobStarts == 2 became true"));
}

TEST_F(Scheduling, TheSchedulersAttributesAreItsOwn) {
  open(settings_with({1}));
  add("Owner = \"boss\"; JobStatus = 5", 1, {"Owner = \"boss\""});
  EXPECT_EQ(core.find({1})->ad().string("Owner"), "user1");
  EXPECT_EQ(where({1}), "held");
  EXPECT_THROW(core.edit({1}, classad::Ad::parse("owner = \"boss\""), now), InputError);
}

}  // namespace
}  // namespace muster::scheduler
