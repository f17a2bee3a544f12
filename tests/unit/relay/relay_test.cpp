#include "launcher/relay/relay.hpp"

#include <gmock/gmock.h>

#include "launcher/staging/common_inputs.hpp"

namespace muster::relay {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<uint64_t>;

wire::Slice numbered(uint64_t number) {
  wire::Slice slice;
  slice.set_number(number);
  return slice;
}

void ack(Branches& branches, uint32_t host, uint64_t number, Numbers& sent) {
  wire::SliceAck message;
  message.set_host(host);
  message.set_number(number);
  branches.take(message, [&sent](const wire::ToAgent& slice) { sent.push_back(slice.tree().slice().number()); });
}

Numbers delivered(Branches& branches) {
  Numbers numbers;
  while (const std::optional<wire::Slice> slice = branches.remove_delivered()) numbers.push_back(slice->number());
  return numbers;
}

TEST(Branches, KeepSlicesForAChildUntilItHasThemOrIsForgotten) {
  Branches branches;
  Numbers first;
  Numbers adopted;
  branches.expect(1);
  branches.expect(2);
  for (const uint64_t number : {1, 2, 2, 1, 3}) branches.add(numbered(number));
  ack(branches, 1, 0, first);
  ack(branches, 1, 3, first);
  EXPECT_THAT(first, ElementsAre(1, 2, 3));
  EXPECT_FALSE(branches.all_called());
  EXPECT_THAT(delivered(branches), ElementsAre());

  branches.expect(5, 1);
  ack(branches, 5, 1, adopted);
  branches.forget(2);
  EXPECT_TRUE(branches.all_called());
  EXPECT_THAT(adopted, ElementsAre(2, 3));
  EXPECT_THAT(delivered(branches), ElementsAre(1));
  ack(branches, 5, 3, adopted);
  EXPECT_THAT(delivered(branches), ElementsAre(2, 3));
}

TEST(Branches, SendOnlyAWindowAhead) {
  Branches branches;
  Numbers sent;
  branches.expect(1);
  ack(branches, 1, 0, sent);
  for (uint64_t number = 1; number <= 100; ++number) branches.add(numbered(number));
  EXPECT_EQ(sent.size(), 16U);
  ack(branches, 1, 4, sent);
  EXPECT_EQ(sent.size(), 20U);
}

/// Host 0, which has no children. Messages are told apart by the number of their signal.
class LeafRelay : public testing::Test {
 protected:
  void direct(int signal, bool claims = false) {
    wire::ToAgent message;
    if (signal != 0) message.set_signal(signal);
    message.set_claims(claims);
    relay_.take(message);
  }

  void broadcast(int signal, bool claimed, const std::vector<size_t>& audience = {0, 9}) {
    wire::ToAgent whole;
    whole.set_signal(signal);
    const std::string bytes = whole.SerializeAsString();
    for (size_t index = 0; index < bytes.size(); ++index) {
      wire::ToAgent message;
      wire::Slice& slice = *message.mutable_tree()->mutable_slice() = numbered(++slices_);
      slice.set_audience(audience_of(audience));
      slice.set_data(bytes.substr(index, 1));
      slice.set_last(index + 1 == bytes.size());
      slice.set_claimed(claimed);
      relay_.take(message);
    }
  }

  os::EventLoop loop_;
  std::pair<os::Fd, os::Fd> sockets_ = os::make_socket_pair();
  wire::Link leader_{loop_, std::move(sockets_.first)};
  std::vector<int> seen_;
  uint64_t slices_ = 0;
  Relay relay_{loop_, leader_, [this](wire::ToAgent& message) { seen_.push_back(message.signal()); }};
};

TEST_F(LeafRelay, KeepsTheLeadersOrderWhicheverWayIsFaster) {
  direct(0, true);
  direct(2);
  EXPECT_THAT(seen_, ElementsAre());
  broadcast(1, true);
  broadcast(99, true, {8, 9});
  broadcast(4, true);
  broadcast(5, false);
  direct(3);
  EXPECT_THAT(seen_, ElementsAre(1, 2, 3));
  direct(0, true);
  EXPECT_THAT(seen_, ElementsAre(1, 2, 3, 4, 5));
}

TEST_F(LeafRelay, EndsWithoutWaitingForABroadcast) {
  direct(0, true);
  direct(2);
  wire::ToAgent end;
  end.mutable_end();
  relay_.take(end);
  broadcast(1, true);
  direct(3);
  EXPECT_THAT(seen_, ElementsAre(2, 0, 3));
}

TEST(CommonInputs, NeverOvertakeAnInputOfTheSameName) {
  const staging::Input own{"/in.0", "in.0"};
  const staging::Input mesh{"/mesh", "mesh"};
  const staging::Input early{"/a/data", "data"};
  const staging::Input late{"/b/data/x", "data/x"};
  const staging::Input contents{"/folder", ""};
  std::vector<std::vector<const staging::Input*>> lists = {{&own, &late, &mesh, &contents},
                                                           {&early, &late, &mesh, &contents}};
  EXPECT_THAT(staging::take_common_inputs(lists), ElementsAre(&mesh));
  EXPECT_THAT(lists, ElementsAre(ElementsAre(&own, &late, &contents), ElementsAre(&early, &late, &contents)));
  lists.assign(2, {&mesh, &contents, &late});
  EXPECT_THAT(staging::take_common_inputs(lists), ElementsAre(&mesh, &contents, &late));
}

}  // namespace
}  // namespace muster::relay
