#include "launcher/leader/monitor.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>

#include "launcher/leader/last_words.hpp"

namespace muster::leader {
namespace {

struct Step {
  int rank;
  wire::RankEvent::Kind kind;
  int code = 0;
};

constexpr auto kJoined = wire::RankEvent::JOINED;
constexpr auto kFinalized = wire::RankEvent::FINALIZED;
constexpr auto kAborted = wire::RankEvent::ABORTED;
constexpr auto kExited = wire::RankEvent::EXITED;
constexpr auto kEndedByUs = wire::RankEvent::ENDED_BY_US;

int status(int exit_code) { return W_EXITCODE(exit_code, 0); }

/// Ranks 0 and 1 are on a, and 2 and 3 on b.
Monitor after(const std::vector<Step>& steps) {
  Monitor monitor({"a", "b"});
  mpi::World world;
  for (const uint32_t host : {0, 0, 1, 1}) world.add_host_of_rank(host);
  monitor.add_world(world);
  for (const Step& step : steps) {
    wire::RankEvent event;
    event.mutable_process()->set_rank(step.rank);
    event.set_kind(step.kind);
    event.set_code(step.code);
    monitor.take(event);
  }
  return monitor;
}

std::string verdict(const std::vector<Step>& steps) {
  const Monitor monitor = after(steps);
  const std::optional<RankFailure>& failure = monitor.failure();
  if (!failure) return "none";
  return std::to_string(failure->exit_code) + ": " + monitor.name_of(failure->process) + " " + failure->what;
}

TEST(Monitor, NamesEachKindOfFailure) {
  EXPECT_EQ(verdict({{2, kExited, status(3)}}), "3: rank 2 on b exited with code 3");
  EXPECT_EQ(verdict({{1, kExited, SIGSEGV}}), "139: rank 1 on a was killed by SIGSEGV (Segmentation fault)");
  EXPECT_EQ(verdict({{0, kJoined}, {0, kAborted, 7}}), "7: rank 0 on a called MPI_Abort with code 7");
  EXPECT_EQ(verdict({{0, kJoined}, {0, kExited}}), "1: rank 0 on a exited without calling MPI_Finalize");
}

TEST(Monitor, KeepsAnAbortCodeFromWrappingToSuccess) {
  EXPECT_EQ(verdict({{0, kAborted, 256}}), "1: rank 0 on a called MPI_Abort with code 256");
  EXPECT_EQ(verdict({{0, kAborted, -1}}), "255: rank 0 on a called MPI_Abort with code -1");
}

TEST(Monitor, BlamesAnExitBeforeInitOnlyOnceOthersWait) {
  const std::string blamed = "1: rank 3 on b exited before MPI_Init, where the other ranks wait for it";
  EXPECT_EQ(verdict({{3, kExited}}), "none");
  EXPECT_EQ(verdict({{3, kExited}, {0, kJoined}}), blamed);
  EXPECT_EQ(verdict({{0, kJoined}, {3, kExited}}), blamed);
}

TEST(Monitor, BlamesTheCauseAndNotThoseWhoNoticedIt) {
  EXPECT_EQ(verdict({{0, kAborted, 1}, {2, kExited, status(3)}}), "3: rank 2 on b exited with code 3");
  EXPECT_EQ(verdict({{0, kExited, SIGABRT}, {2, kExited, SIGKILL}}), "137: rank 2 on b was killed by SIGKILL (Killed)");
  EXPECT_EQ(verdict({{0, kExited, status(4)}, {1, kExited, status(5)}}), "4: rank 0 on a exited with code 4");
  EXPECT_EQ(verdict({{0, kExited, status(4)}, {2, kExited, SIGSEGV}}), "4: rank 0 on a exited with code 4");
  EXPECT_EQ(verdict({{0, kAborted, 7}, {0, kExited, SIGABRT}}), "7: rank 0 on a called MPI_Abort with code 7");
  EXPECT_EQ(verdict({{0, kJoined}, {0, kEndedByUs, SIGSEGV}}), "none");
}

TEST(Monitor, EndsWhenEveryRankHas) {
  std::vector<Step> steps;
  for (const auto kind : {kJoined, kFinalized, kExited}) {
    for (int rank = 0; rank < 4; ++rank) {
      EXPECT_FALSE(after(steps).all_ended());
      steps.push_back({rank, kind});
    }
  }
  EXPECT_TRUE(after(steps).all_ended());
  EXPECT_EQ(verdict(steps), "none");
}

TEST(Monitor, SaysWhereEachRankStands) {
  EXPECT_EQ(after({{0, kJoined}, {1, kJoined}, {2, kJoined}}).describe_standing(),
            "\n  waiting in MPI_Init: ranks 0-1 on a, rank 2 on b\n  not yet at MPI_Init: rank 3 on b");
  EXPECT_EQ(after({{0, kJoined}, {1, kJoined}, {2, kJoined}, {3, kJoined}, {3, kFinalized}}).describe_standing(),
            "\n  running, past MPI_Init: ranks 0-1 on a, rank 2 on b\n  past MPI_Finalize: rank 3 on b");
  EXPECT_EQ(after({{1, kExited}}).describe_standing(),
            "\n  running: rank 0 on a, ranks 2-3 on b\n  ended: rank 1 on a");
}

TEST(LastWords, LeavesOutTracesAndCutsLongLines) {
  LastWords words;
  words.add(std::string(100'000, 'x') + "\nno mesh\n[a:12] *** Process received signal ***\n");
  words.add("[a:12] [ 0] /lib/libc.so.6(+0x3c050)[0x7f01]\n==========\n");
  EXPECT_EQ(words.quoted(), "\n  | " + std::string(300, 'x') + "...\n  | no mesh");
}

}  // namespace
}  // namespace muster::leader
