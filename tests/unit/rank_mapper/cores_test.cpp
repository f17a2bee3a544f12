#include <set>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "rank_mapper/core_book.hpp"
#include "tests/unit/rank_mapper/examples.hpp"

namespace muster::rank_mapper {
namespace {

MapHost reservation(int slots, const Topology& topology, const std::string& name = "a") {
  return {.name = name, .slots = slots, .topology = topology, .reserved = true, .machine = "one"};
}

TEST(CoreBook, TakesWholeCoresFromTheFullestSocketThatFits) {
  CoreBook book(make_topology(2, 4, 2));
  EXPECT_EQ(format_cpu_list(book.take(3)), "0-2");
  EXPECT_EQ(format_cpu_list(book.take(6)), "8-13");
  EXPECT_EQ(format_cpu_list(book.take(2)), "14-15");
  EXPECT_EQ(format_cpu_list(book.take(1)), "4");
  EXPECT_EQ(format_cpu_list(book.take(4)), "3,5-7");
}

TEST(CoreBook, SharesCpusOnlyOnceNoneIsFree) {
  CoreBook book(make_topology(1, 3, 1));
  book.take(CpuList{1});
  EXPECT_EQ(book.take(2), (CpuList{0, 2}));
  EXPECT_EQ(book.take(1), CpuList{0});
  book.give_back({2});
  EXPECT_EQ(book.take(1), CpuList{2});
  EXPECT_EQ(book.take(8), (CpuList{0, 1, 2}));
}

TEST(CoreBook, StartsWhereItIsToldAndPassesOverOfflineCpus) {
  EXPECT_EQ(CoreBook(make_topology(1, 4, 1), 6).take(2), (CpuList{2, 3}));
  EXPECT_EQ(CoreBook(make_topology(2, 16, 2), 32).take(2), (CpuList{32, 33}));
  EXPECT_EQ(CoreBook(restrict_to(make_topology(2, 2, 1), {0, 2, 3})).take(2), (CpuList{2, 3}));
}

RC_GTEST_PROP(CoreBook, NeverGivesACpuTwiceWhileOthersAreFree, ()) {
  const Topology topology = make_topology(*rc::gen::inRange(1, 4), *rc::gen::inRange(1, 6), *rc::gen::inRange(1, 3));
  CoreBook book(topology, *rc::gen::inRange(0, 40));
  std::set<int> taken;
  while (taken.size() < topology.size()) {
    const int count = *rc::gen::inRange(1, static_cast<int>(topology.size() - taken.size()) + 1);
    const size_t before = taken.size();
    const CpuList cpus = book.take(count);
    taken.insert(cpus.begin(), cpus.end());
    RC_ASSERT(taken.size() == before + count);
  }
}

TEST(Binding, GivesEqualSharesOfAReservation) {
  const std::vector<MapHost> hosts = {reservation(8, make_topology(2, 2, 2))};
  const auto place = [&](MapRequest request) { return spell(map_ranks(request, hosts), hosts); };
  EXPECT_EQ(place({.programs = {{1}}}), "a0-7");
  EXPECT_EQ(place({.programs = {{1}, {1}}}), "a0-3 a4-7");
  EXPECT_EQ(place({.programs = {{3}}}), "a0-1 a2-3 a4-5");
  EXPECT_EQ(place({.programs = {{6}}}), "a0 a1 a2 a4 a5 a6");
  EXPECT_EQ(place({.programs = {{}}, .cpus_per_rank = 4}), "a0-3 a4-7");
  EXPECT_EQ(place({.programs = {{4}}, .map_by = Level::kSocket}), "a0-1 a4-5 a2-3 a6-7");
  EXPECT_EQ(place({.programs = {{2}}, .binding = Binding::kNone}), "a a");
  EXPECT_EQ(map_ranks({.programs = {{3}}}, hosts).ranks[0].cpu_count, 2);
}

TEST(Binding, LeavesDeclaredCpusSharedButStatesTheirCount) {
  const std::vector<MapHost> hosts = {reservation(8, make_topology(1, 2, 1))};
  const RankMap map = map_ranks({.programs = {{2}}}, hosts);
  EXPECT_EQ(spell(map, hosts), "a a");
  EXPECT_EQ(map.ranks[0].cpu_count, 4);
  EXPECT_TRUE(map.crowded[0]);
}

TEST(Binding, CountsTheRealCoresUnderHostsThatShareAMachine) {
  const Topology two = make_topology(1, 2, 1);
  std::vector<MapHost> hosts = {reservation(1, restrict_to(two, {0})), reservation(1, restrict_to(two, {1}), "b")};
  const MapRequest request{.programs = {{}}};
  EXPECT_EQ(spell(map_ranks(request, hosts), hosts), "a0 b1");

  hosts.push_back(reservation(1, restrict_to(two, {0}), "c"));
  EXPECT_EQ(spell(map_ranks(request, hosts), hosts), "a b c");
  EXPECT_EQ(map_ranks(request, hosts).crowded, std::vector<bool>(3, true));

  hosts = {{.name = "a", .topology = make_topology(1, 2, 2), .machine = "one"},
           {.name = "b", .topology = make_topology(1, 2, 2), .machine = "one"}};
  EXPECT_EQ(spell(map_ranks(request, hosts), hosts), "a a b b");
  EXPECT_EQ(map_ranks(request, hosts).crowded, std::vector<bool>(2, false));
  hosts[1].machine = "two";
  EXPECT_EQ(spell(map_ranks(request, hosts), hosts), "a0-1 a2-3 b0-1 b2-3");
}

RC_GTEST_PROP(Binding, RanksOfAReservationGetDisjointCpusAndAreToldNoMore, ()) {
  const Topology whole = make_topology(*rc::gen::inRange(1, 4), *rc::gen::inRange(1, 6), *rc::gen::inRange(1, 3));
  const int cpus = *rc::gen::inRange(1, static_cast<int>(whole.size()) + 1);
  const std::vector<MapHost> hosts = {reservation(cpus, restrict_to(whole, CoreBook(whole).take(cpus)))};
  const MapRequest request{.programs = {{*rc::gen::inRange(1, cpus + 1)}},
                           .map_by = *rc::gen::element(Level::kHost, Level::kSocket, Level::kCore),
                           .rank_by = *rc::gen::element(Level::kHost, Level::kSocket, Level::kCore)};
  std::set<int> used;
  for (const RankPlace& rank : map_ranks(request, hosts).ranks) {
    RC_ASSERT(rank.cpu_count >= 1 && rank.cpu_count <= std::ssize(rank.cpus));
    for (const int cpu : rank.cpus) RC_ASSERT(used.insert(cpu).second);
  }
}

RC_GTEST_PROP(Binding, WideRanksThatFitNeverOverlap, ()) {
  const Topology whole = make_topology(*rc::gen::inRange(1, 4), *rc::gen::inRange(2, 6), *rc::gen::inRange(1, 3));
  const int cpus = *rc::gen::inRange(2, static_cast<int>(whole.size()) + 1);
  const int width = *rc::gen::inRange(2, cpus + 1);
  const std::vector<MapHost> hosts = {reservation(cpus, restrict_to(whole, CoreBook(whole).take(cpus)))};
  const MapRequest request{.programs = {{}},
                           .cpus_per_rank = width,
                           .map_by = *rc::gen::element(Level::kHost, Level::kSocket, Level::kCore),
                           .binding = *rc::gen::element(Binding::kAuto, Binding::kShare, Binding::kLevel)};
  std::set<int> used;
  for (const RankPlace& rank : map_ranks(request, hosts).ranks) {
    RC_ASSERT(std::ssize(rank.cpus) >= width);
    for (const int cpu : rank.cpus) RC_ASSERT(used.insert(cpu).second);
  }
}

TEST(Demand, IsKnownBeforeAnyTopologyIs) {
  const std::vector<MapHost> hosts = {{.name = "a", .slots = 2}, {.name = "b", .slots = 4}, {.name = "c", .slots = 1}};
  const MapRequest request{.programs = {{3}}, .cpus_per_rank = 4, .binding = Binding::kLevel};
  EXPECT_FALSE(needs_topology(request));
  EXPECT_EQ(cpu_demand(map_ranks(request, hosts)), (std::vector<int>{8, 4, 0}));
  EXPECT_TRUE(needs_topology({.map_by = Level::kSocket, .ranks_per_part = 1}));
}

TEST(Scale, MapsAMillionRanksInTurn) {
  const std::vector<MapHost> hosts(10'000, {.name = "a", .topology = make_topology(2, 50, 1)});
  const RankMap map = map_ranks({.programs = {{}}, .dealing = Dealing::kByHost}, hosts);
  ASSERT_EQ(map.ranks.size(), 1'000'000U);
  EXPECT_EQ(map.ranks[990'007].host, 7);
  EXPECT_EQ(map.ranks[990'007].cpus, CpuList{99});
}

}  // namespace
}  // namespace muster::rank_mapper
