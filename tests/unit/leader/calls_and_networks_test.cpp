#include <gmock/gmock.h>

#include "launcher/leader/call_matcher.hpp"
#include "launcher/leader/network_choice.hpp"

namespace muster::leader {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

TEST(CallMatcher, LaunchesOnceEachOtherNodeHasCalledEndedOrGoneIdle) {
  CallMatcher matcher(4);
  std::vector<RankState> nodes(4);
  matcher.lead(0, "a");
  matcher.follow({1, 1, "a"});
  nodes[2].ended = true;
  EXPECT_FALSE(matcher.may_launch(0, nodes));
  nodes[3].idle_seconds = 1;
  EXPECT_TRUE(matcher.may_launch(0, nodes));
}

TEST(CallMatcher, PairsCallsThatArriveInAnotherOrder) {
  CallMatcher matcher(2);
  matcher.follow({0, 1, "b"});
  matcher.lead(1, "a");
  ASSERT_TRUE(matcher.mismatch());
  EXPECT_EQ(matcher.mismatch()->leading_signature, "a");
  matcher.lead(2, "b");
  matcher.follow({3, 1, "a"});
  EXPECT_FALSE(matcher.mismatch());
  matcher.finish(2, 5);
  matcher.finish(1, 6);
  EXPECT_THAT(matcher.take_releases(), ElementsAre(FieldsAre(0, 5), FieldsAre(3, 6)));
}

TEST(CallMatcher, ALateNodeGetsTheCodesOfEqualCallsInTurn) {
  CallMatcher matcher(2);
  for (const int call : {0, 1}) {
    matcher.lead(call, "a");
    matcher.finish(call, 10 + call);
  }
  for (const CallMatcher::CallId call : {2, 3, 4}) matcher.follow({call, 1, "a"});
  EXPECT_THAT(matcher.take_releases(), ElementsAre(FieldsAre(2, 10), FieldsAre(3, 11)));
  EXPECT_THAT(matcher.take_unmatched(), ElementsAre(FieldsAre(4, 1, "a")));
}

/// Each interface is its name, address and network.
wire::Hello host_with(std::initializer_list<std::array<const char*, 3>> interfaces) {
  wire::Hello host;
  for (const auto& [name, address, network] : interfaces) {
    wire::Hello::Interface& added = *host.add_interfaces();
    added.set_name(name);
    added.set_address(address);
    added.set_network(network);
  }
  return host;
}

wire::Probed reached(std::initializer_list<const char*> addresses) {
  wire::Probed probed;
  for (const char* address : addresses) probed.add_addresses(address);
  return probed;
}

TEST(NetworkChoice, AnAddressOnBothHostsIsNotProbed) {
  const wire::Hello one = host_with({{"eth0", "10.0.0.1", "10.0.0.0/8"}, {"docker0", "172.17.0.1", "172.17.0.0/16"}});
  const wire::Hello other = host_with({{"docker0", "172.17.0.1", "172.17.0.0/16"}, {"eth0", "10.0.0.2", "10.0.0.0/8"}});
  EXPECT_THAT(make_probe(one, other).addresses(), ElementsAre("10.0.0.2"));
}

TEST(NetworkChoice, Ipv6CountsOnlyWhereThereIsNothingElse) {
  EXPECT_FALSE(has_several_networks(host_with({{"eth0", "10.0.0.1", "10.0.0.0/8"}, {"tun0", "fd00::1", "fd00::/64"}})));
  EXPECT_TRUE(has_several_networks(host_with({{"eth0", "fd01::1", "fd01::/64"}, {"tun0", "fd00::1", "fd00::/64"}})));
}

TEST(NetworkChoice, PrefersNetworksThatAllShareAndOtherwiseTakesRoutedOnes) {
  const std::vector hosts = {host_with({{"fast", "10.0.0.1", "10.0.0.0/8"}, {"a", "11.0.0.1", "11.0.0.0/8"}}),
                             host_with({{"b", "12.0.0.2", "12.0.0.0/8"}, {"ib0", "10.0.0.2", "10.0.0.0/8"}})};
  EXPECT_THAT(choose_interfaces(hosts, {{reached({"12.0.0.2", "10.0.0.2"}), reached({"10.0.0.1", "11.0.0.1"})}}),
              ElementsAre(ElementsAre("fast"), ElementsAre("ib0")));
  EXPECT_THAT(choose_interfaces(hosts, {{reached({"12.0.0.2"}), reached({"11.0.0.1"})}}),
              ElementsAre(ElementsAre("a"), ElementsAre("b")));
  EXPECT_THAT(choose_interfaces(hosts, {{reached({}), reached({})}}), ElementsAre(IsEmpty(), IsEmpty()));
}

}  // namespace
}  // namespace muster::leader
