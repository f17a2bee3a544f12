#include "pmix_server/pmi1.hpp"

#include <gtest/gtest.h>

#include "pmix_server/greeting.hpp"

namespace muster::pmix_server {
namespace {

mpi::World world_on(std::initializer_list<uint32_t> hosts) {
  mpi::World world;
  for (const uint32_t host : hosts) world.add_host_of_rank(host);
  world.set_universe_size(9);
  return world;
}

/// Serves ranks 0 and 1 of three.
class Pmi1 : public testing::Test, public Host {
 protected:
  void post(std::function<void()> task) override { task(); }
  void joined(const mpi::Process& process, mpi::Protocol /*protocol*/) override { record("joined", process.rank()); }
  void finalized(const mpi::Process& process) override { record("finalized", process.rank()); }
  void aborted(const mpi::Process&, int code) override { record("aborted", code); }
  std::string topology_file() override { return "/job/topology.xml"; }
  void hint(const std::string& text) override { events_ += text + ";"; }
  void ask(mpi::Question question, OnAnswer on_answer) override {
    question_ = std::move(question);
    answer_ = std::move(on_answer);
  }

  void record(const std::string& event, int number) { events_ += event + " " + std::to_string(number) + ";"; }

  /// The reply, with the bytes given one at a time.
  std::string say(int rank, std::string_view bytes) {
    for (size_t index = 0; index < bytes.size(); ++index) {
      if (!server_.receive(rank, bytes.substr(index, 1))) return "hung up";
    }
    return std::exchange(replies_[rank], "");
  }

  std::string events_;
  mpi::Question question_;
  OnAnswer answer_;
  std::map<int, std::string> replies_;
  Pmi1Server server_{*this, world_on({0, 0, 1}), "tag", {{0, 0}, {1, 4}}, [this](int rank, const std::string& line) {
                       replies_[rank] += line;
                     }};
};

TEST_F(Pmi1, AnswersFromInitToFinalize) {
  const std::vector<std::pair<std::string, std::string>> dialogue = {
      {"cmd=init pmi_version=1 pmi_subversion=1", "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0"},
      {"cmd=get_appnum", "cmd=appnum appnum=4"},
      {"cmd=get_universe_size", "cmd=universe_size size=9"},
      {"cmd=get key=PMI_process_mapping", "cmd=get_result rc=0 msg=success value=(vector,(0,1,2),(1,1,1))"},
      {"cmd=get key=PMI_hwloc_xmlfile", "cmd=get_result rc=0 msg=success value=/job/topology.xml"},
      {"cmd=get key=absent", "cmd=get_result rc=-1 msg=key_not_found value=unknown"},
      {"cmd=finalize", "cmd=finalize_ack"}};
  for (const auto& [request, reply] : dialogue) EXPECT_EQ(say(1, request + "\n"), reply + "\n");
  EXPECT_EQ(events_, "joined 1;finalized 1;");
}

TEST_F(Pmi1, ExchangesKeysOnceAllLocalRanksAreInTheBarrier) {
  EXPECT_EQ(say(0, "cmd=put key=a value=x=1\ncmd=barrier_in\n"), "cmd=put_result rc=0 msg=success\n");
  EXPECT_FALSE(answer_);
  EXPECT_EQ(say(1, "cmd=barrier_in\n"), "");
  EXPECT_EQ(question_.gather().data(), "a=x=1\n");
  mpi::Answer all;
  all.set_data("a=x=1\nb=2\n");
  answer_(all);
  EXPECT_EQ(say(0, "cmd=get key=b\n"), "cmd=barrier_out\ncmd=get_result rc=0 msg=success value=2\n");
  EXPECT_EQ(say(1, ""), "cmd=barrier_out\n");
}

TEST_F(Pmi1, ReportsAnAbortAndLeavesItsCallerWaiting) {
  EXPECT_EQ(say(0, "cmd=abort exitcode=7\n"), "");
  EXPECT_EQ(events_, "aborted 7;");
}

TEST_F(Pmi1, GathersASpawnFromItsBlocks) {
  say(0, "mcmd=spawn\nnprocs=2\nexecname=a\ntotspawns=2\narg1=two words\nendcmd\n");
  EXPECT_FALSE(answer_);
  say(0, "mcmd=spawn\nnprocs=3\nexecname=b\ntotspawns=2\nendcmd\n");
  ASSERT_EQ(question_.spawn().parts_size(), 2);
  EXPECT_EQ(question_.spawn().parts(0).program().arguments(1), "two words");
  EXPECT_EQ(question_.spawn().parts(1).ranks(), 3);
}

TEST_F(Pmi1, RefusesWhatItDoesNotSpeak) {
  EXPECT_TRUE(say(0, "cmd=init pmi_version=2\n").ends_with("rc=-1\n"));
  EXPECT_NE(events_.find("asked for PMI-2"), std::string::npos);
  EXPECT_EQ(say(0, "cmd=dance\n"), "hung up");
  EXPECT_FALSE(server_.receive(1, std::string(100'000, 'x')));
}

TEST(ProcessMapping, FoldsEqualHostsAndNumbersThemByFirstUse) {
  EXPECT_EQ(process_mapping(world_on({5, 5, 2, 2, 7, 7})), "(vector,(0,3,2))");
  EXPECT_EQ(process_mapping(world_on({0, 1, 0, 1})), "(vector,(0,2,1),(0,2,1))");
  mpi::World scattered;
  for (uint32_t rank = 0; rank < 2000; ++rank) scattered.add_host_of_rank(rank % 2);
  EXPECT_EQ(process_mapping(scattered), "");
}

TEST(Greeting, IsAdmittedOnlyWholeAndFromAClient) {
  using namespace std::string_literals;
  const auto framed = [](const std::string& body) {
    return std::string(8, '\xff') + static_cast<char>(body.size()) + std::string(7, '\0') + body;
  };
  const auto body = [](char kind) {
    return "native\0\0\0\0\x08\x07\0\0\0\x09\0\0\0"s + kind + "muster-a@1\0\0\0\0\0"s + "5.0.8\0v41\0\x01hash\0"s;
  };
  const std::string good = framed(body(0));
  EXPECT_TRUE(is_client_greeting(good, 7, 9));
  EXPECT_FALSE(is_client_greeting(good, 8, 9));
  EXPECT_FALSE(is_client_greeting(framed(body(4)), 7, 9));
  for (size_t size = 0; size < good.size(); ++size) EXPECT_FALSE(is_client_greeting(good.substr(0, size), 7, 9));
  for (size_t size = 0; size < body(0).size(); ++size)
    EXPECT_FALSE(is_client_greeting(framed(body(0).substr(0, size)), 7, 9));
}

}  // namespace
}  // namespace muster::pmix_server
