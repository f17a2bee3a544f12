#include "rank_mapper/reservation.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>
#include <set>

namespace muster::rank_mapper {
namespace {

using ::testing::ElementsAre;
using Cause = Shortfall::Cause;
using Numbers = std::vector<int>;

/// Hosts 0, 1, ... with these CPUs, all free unless `free` says otherwise.
SlotKind slots(int count, int cpus, const Numbers& sizes, const Numbers& free = {}, const Numbers& zones = {}) {
  SlotKind kind{count};
  for (int host = 0; host < std::ssize(sizes); ++host) {
    kind.candidates.push_back(
        {host, zones.empty() ? 0 : zones[host], {cpus}, {sizes[host]}, {free.empty() ? sizes[host] : free[host]}});
  }
  return kind;
}

Reservation book(const std::vector<SlotKind>& kinds, Placement wish) {
  return reserve(kinds, plan_placement(kinds, wish).placement);
}

Numbers hosts_of(const Reservation& reservation) {
  Numbers hosts;
  for (const Booking& booking : reservation.slots) hosts.push_back(booking.host);
  return hosts;
}

TEST(Reservation, PlacesByTheRule) {
  const std::vector<std::tuple<const char*, SlotKind, Placement, Numbers>> cases = {
      {"a host each", slots(2, 1, {2, 4}), Placement::kAuto, {0, 1}},
      {"past a busy host", slots(2, 1, {2, 2, 2}, {0, 2, 1}), Placement::kAuto, {1, 2}},
      {"waits, and does not double up", slots(2, 1, {2, 4}, {0, 4}), Placement::kAuto, {}},
      {"a host that is too small does not count", slots(2, 2, {1, 4}), Placement::kAuto, {1, 1}},
      {"evenly", slots(4, 1, {4, 4}), Placement::kAuto, {0, 0, 1, 1}},
      {"as evenly as sizes allow", slots(6, 1, {2, 8}), Placement::kAuto, {0, 0, 1, 1, 1, 1}},
      {"the odd slot where there is room", slots(3, 1, {4, 4}, {1, 4}), Placement::kAuto, {0, 1, 1}},
      {"waits for an even spread", slots(4, 1, {4, 4}, {1, 4}), Placement::kAuto, {}},
      {"packed on one", slots(3, 1, {2, 4, 8}), Placement::kPack, {1, 1, 1}},
      {"packed on two", slots(5, 1, {2, 3, 4}), Placement::kPack, {0, 2, 2, 2, 2}},
      {"within a zone", slots(2, 1, {1, 1, 1, 1}, {1, 0, 1, 1}, {1, 1, 2, 2}), Placement::kAuto, {2, 3}},
  };
  for (const auto& [name, kind, wish, hosts] : cases) EXPECT_EQ(hosts_of(book({kind}, wish)), hosts) << name;
}

TEST(Reservation, SaysWhatIsShort) {
  const auto impossible = [](const SlotKind& kind, Placement wish) {
    const Shortfall found = plan_placement({kind}, wish).impossible.value();
    return std::tuple(found.cause, found.needed, found.found);
  };
  EXPECT_EQ(impossible(slots(3, 1, {4, 4}), Placement::kDistinct), std::tuple(Cause::kHosts, 3, 2));
  EXPECT_EQ(impossible(slots(4, 2, {2, 5}), Placement::kAuto), std::tuple(Cause::kSlots, 4, 3));
  EXPECT_EQ(impossible(slots(1, 1, {}), Placement::kAuto), std::tuple(Cause::kSlots, 1, 0));
  EXPECT_EQ(std::get<0>(impossible(slots(2, 1, {1, 1}, {}, {1, 2}), Placement::kAuto)), Cause::kZones);
  EXPECT_EQ(book({slots(4, 1, {4, 4}, {1, 4})}, Placement::kAuto).shortfall->cause, Cause::kUneven);
  EXPECT_EQ(book({slots(1, 2, {3}), slots(1, 2, {3})}, Placement::kAuto).shortfall->cause, Cause::kMix);
}

TEST(Reservation, MakesWayForAChoosierKind) {
  EXPECT_THAT(hosts_of(book({slots(1, 1, {4, 1}), slots(1, 4, {4, 1})}, Placement::kAuto)), ElementsAre(1, 0));
  EXPECT_THAT(hosts_of(book({slots(2, 1, {4, 2}), slots(1, 4, {4, 2})}, Placement::kAuto)), ElementsAre(1, 1, 0));
}

RC_GTEST_PROP(Reservation, BooksAllOrNoneAndNeverTooMuch, ()) {
  const auto sizes = *rc::gen::container<Numbers>(*rc::gen::inRange(1, 7), rc::gen::inRange(1, 9));
  Numbers free;
  for (const int size : sizes) free.push_back(*rc::gen::inRange(0, size + 1));
  std::vector<SlotKind> kinds(*rc::gen::inRange(1, 4));
  int64_t wanted = 0;
  for (SlotKind& kind : kinds) {
    kind = slots(*rc::gen::inRange(1, 5), *rc::gen::inRange(1, 4), sizes, free);
    wanted += kind.count;
  }
  const Placement rule = *rc::gen::element(Placement::kDistinct, Placement::kSpread, Placement::kPack);
  const Reservation reservation = reserve(kinds, rule);
  RC_ASSERT(std::ssize(reservation.slots) == (reservation.shortfall ? 0 : wanted));
  std::set<int> hosts;
  for (const Booking& booking : reservation.slots) {
    free[booking.host] -= static_cast<int>(booking.slot.cpus);
    RC_ASSERT(free[booking.host] >= 0);
    RC_ASSERT(hosts.insert(booking.host).second || rule != Placement::kDistinct);
  }
}

}  // namespace
}  // namespace muster::rank_mapper
