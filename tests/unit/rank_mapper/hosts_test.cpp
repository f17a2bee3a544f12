#include <gtest/gtest.h>

#include "rank_mapper/host_file.hpp"
#include "tests/unit/rank_mapper/examples.hpp"

namespace muster::rank_mapper {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;
using namespace std::string_literals;

TEST(HostList, ReadsNamesRangesAndAddresses) {
  for (const auto& [text, expected] : Cases{
           {"a", "a:1"},
           {"a:2,b,A", "a:3 b:1"},
           {"a, b\tc,", "a:1 b:1 c:1"},
           {"a:*", "a"},
           {"n[08-10,3]:2", "n08:2 n09:2 n10:2 n3:2"},
           {"r[1-2]n[1-2].lab", "r1n1.lab:1 r1n2.lab:1 r2n1.lab:1 r2n2.lab:1"},
           {"me@big:4,big", "me@big:5"},
           {"me@corp.example@big", "me@corp.example@big:1"},
           {"10.0.0.[1-2]:3", "10.0.0.1:3 10.0.0.2:3"},
           {"fd00::2,[fd00::3]:4,me@[::1],fe80::1%eth0", "fd00::2:1 fd00::3:4 me@::1:1 fe80::1%eth0:1"},
       }) {
    EXPECT_EQ(outcome_of([&list = text] { return spell(parse_host_list(list)); }), expected);
  }
}

TEST(HostList, RefusesWhatIsNoHost) {
  for (const auto& [text, expected] : Cases{
           {" ,", "the host list is empty: name hosts as in node1:2,node[2-4]:4"},
           {"-oProxyCommand=x", "bad host '-oProxyCommand=x': a name cannot start with '-'"},
           {"-l@a", "bad host '-l@a': a name cannot start with '-'"},
           {"me@-a", "bad host 'me@-a': a name cannot start with '-'"},
           {"a;b", "bad host 'a;b': a name cannot hold ';'"},
           {"a\xc2\xa0", "bad host 'a\xc2\xa0': it holds a no-break space; type a plain one"},
           {"a\x01", "bad host 'a\x01': a name cannot hold the byte 0x01"},
           {":2", "bad host ':2': a name is missing"},
           {"a:0", "the slot count of a must be a whole number from 1 to 10000000, not '0'"},
           {"a:two", "the slot count of a must be a whole number from 1 to 10000000, not 'two'"},
           {"n[1-", "bad host 'n[1-': '[' has no matching ']'"},
           {"n[4-1]", "bad host 'n[4-1]': write a range from low to high, as in node[1-4,7]"},
           {"n[0-9223372036854775807]",
            "bad host 'n[0-9223372036854775807]': the list would have more than 1000000 names"},
           {"n[1-2000][1-2000]", "bad host 'n[1-2000][1-2000]': the list would have more than 1000000 names"},
           {"me@a,you@a", "host a is listed with two accounts, me and you: keep one"},
       }) {
    EXPECT_EQ(outcome_of([&list = text] { return spell(parse_host_list(list)); }), expected);
  }
}

TEST(HostFile, ReadsEachNotationAndNamesTheLineOfAnError) {
  for (const auto& [text, expected] : Cases{
           {"a\nb\n", "a b"},
           {"a\na\nb\na", "a:3 b"},
           {"\xEF\xBB\xBF# hosts\r\n\r\n a:2 # two\r\nb : 3\rc", "a:2 b:3 c"},
           {"a slots=2 max-slots=4\nb\tSLOTS = 3\nc max_slots=2", "a:2/4 b:3 c:2/2"},
           {"me@n[1-2] cpu=2\nb:2 user=you", "me@n1:2 me@n2:2 you@b:2"},
           {"a 4 all.q@a UNDEFINED\nb 2", "a:4 b:2"},
           {"head slots=0\na", "a"},
           {"fd00::2 slots=2", "fd00::2:2"},
           {"# nothing\n", "f names no hosts: write one on each line"},
           {"\xFF\xFE"
            "a\0\n\0"s,
            "f is UTF-16 or is not text: save it as UTF-8"},
           {"a\r\nb slot=2", "f:2: 'slot=2' cannot be honoured: did you mean slots=?"},
           {"a ifhn=10.0.0.1", "f:1: 'ifhn=10.0.0.1' cannot be honoured: a host takes slots=, max-slots= and user="},
           {"a port=2222", "f:1: port= cannot be honoured: set the host's Port in ~/.ssh/config"},
           {"a slots=4 max-slots=2", "f:1: a has slots=4, more than its max-slots=2"},
           {"a:2 slots=4", "f:1: a has two slot counts: keep one"},
           {"a,4", "f:1: bad host '4': if it is a slot count, write a:4"},
           {"a user=-x", "f:1: bad host '-x@a': a name cannot start with '-'"},
           {"a user=me,you", "f:1: bad host 'me,you@a': a name cannot hold ','"},
           {"10.0.0.1 a", "f:1: unexpected 'a': write one host on each line, as in 'node1 slots=4'"},
       }) {
    EXPECT_EQ(outcome_of([&file = text] { return spell(merge_hosts(parse_host_file(file, "f"))); }), expected);
  }
}

TEST(RankFile, PlacesEachRankOrSaysWhyNot) {
  const std::vector<MapHost> hosts = {{.name = "a", .topology = make_topology(2, 2, 2)},
                                      {.name = "b", .aliases = {"bee"}, .topology = make_topology(1, 4, 1)}};
  for (const auto& [text, expected] : Cases{
           {"rank 1=a slot=1:0\nRank 0 = bee slot = 1-2 # first", "b1-2 a4-5"},
           {"rank 0=+n1 slot=0,3\nrank 1=+n0 slot=0:*\nrank 2=a slot=0:1, 1:1\nrank 3=b", "b0,3 a0-3 a2-3,6-7 b"},
           {"rank 0=a slot=0\nrank 0=b slot=0", "f:2: rank 0 is placed twice"},
           {"rank 0=a slot=0\nrank 2=b slot=0", "f does not place rank 1: give every rank a line"},
           {"a slots=2", "f:1: write each line as in 'rank 0=node1 slot=0-3'"},
           {"rank 0=a slot=x", "f:1: 'x' is not a core number"},
           {"rank 0=b slot=4", "the rank file puts rank 0 on core 4, but b has 4 cores for this job, counted from 0"},
           {"rank 0=b slot=1:0",
            "the rank file puts rank 0 on socket 1, but b has 1 socket for this job, counted from 0"},
           {"rank 0=+n2 slot=0", "the rank file puts rank 0 on host +n2, but the job has 2 hosts, counted from +n0"},
       }) {
    const auto place = [&, &file = text] {
      return spell(map_ranks({.programs = {{}}, .rank_file = parse_rank_file(file, "f")}, hosts), hosts);
    };
    EXPECT_EQ(outcome_of(place), expected);
  }
}

TEST(NarrowHosts, KeepsWhatIsNamedAndNoMore) {
  const std::vector<MapHost> allocation = {
      {.name = "a", .slots = 4, .topology = make_topology(1, 4, 1), .reserved = true},
      {.name = "b", .aliases = {"10.0.0.2"}, .slots = 2, .topology = make_topology(1, 2, 1), .reserved = true}};
  for (const auto& [text, expected] : Cases{
           {"b", "b0 b1"},
           {"10.0.0.2:1,A:2", "b0-1 a0-1 a2-3"},
           {"a,a", "a0-1 a2-3"},
           {"b:8", "b0 b1"},
           {"c", "host c is not among this job's hosts (a, b): name only those, or leave the hosts out"},
       }) {
    const auto place = [&, &list = text] {
      const std::vector<MapHost> hosts = narrow_hosts(allocation, parse_host_list(list));
      return spell(map_ranks({.programs = {{}}}, hosts), hosts);
    };
    EXPECT_EQ(outcome_of(place), expected);
  }
}

}  // namespace
}  // namespace muster::rank_mapper
