#include <algorithm>
#include <filesystem>
#include <random>

#include <gmock/gmock.h>

#include "launcher/command_line/duration.hpp"
#include "launcher/command_line/launch_request.hpp"
#include "launcher/command_line/map_picture.hpp"
#include "launcher/command_line/mpirun_options.hpp"
#include "launcher/os/fd.hpp"
#include "rank_mapper/text.hpp"
#include "tests/unit/rank_mapper/examples.hpp"

namespace muster::command_line {
namespace {

using rank_mapper::MapHost;
using rank_mapper::outcome_of;
using testing::ElementsAre;
using testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

/// Every host has two sockets of two cores of two threads. With none named, the job runs on "here".
std::vector<MapHost> hosts_for(const LaunchRequest& request) {
  std::vector<MapHost> hosts;
  for (const auto& entry : request.hosts) hosts.push_back({entry.name, {}, entry.slots, entry.max_slots});
  if (hosts.empty()) hosts.push_back({.name = "here"});
  for (MapHost& host : hosts) host.topology = rank_mapper::make_topology(2, 2, 2);
  return hosts;
}

class CommandLine : public testing::Test {
 protected:
  void SetUp() override {
    caller_.folder = testing::TempDir() + "muster-command-line-XXXXXX";
    ASSERT_NE(::mkdtemp(caller_.folder.data()), nullptr);
    write("bare", "a\nb\n");
    write("counted", "a slots=2 max-slots=2\nb slots=1 max-slots=3\n");
  }
  void TearDown() override { std::filesystem::remove_all(caller_.folder); }

  void write(const std::string& name, std::string_view text) const {
    os::write_file(caller_.folder + "/" + name, text);
  }

  /// `line` begins with "run", or with the name that mpirun is called by.
  LaunchRequest parse(std::string_view line) {
    const std::vector<std::string_view> typed = words(line);
    const std::vector<std::string> arguments(typed.begin() + 1, typed.end());
    caller_.starter = typed.front();
    return typed.front() == "run" ? parse_run(arguments, caller_) : parse_mpirun(arguments, caller_);
  }

  void expect_outcomes(const Cases& cases) {
    for (const auto& [line, expected] : cases) {
      const auto place = [&, &text = line] {
        const LaunchRequest request = parse(text);
        return spell(map_ranks(request.mapping, hosts_for(request)), hosts_for(request));
      };
      EXPECT_EQ(outcome_of(place), expected) << line;
    }
  }

  Caller caller_{.environment = {{"PATH", "/bin"}, {"A", "1"}, {"AB", "2"}, {"C", "3"}}};
};

TEST_F(CommandLine, RunCountsAsSrunDoes) {
  expect_outcomes({
      {"run x", "here0-1 here2-3 here4-5 here6-7"},
      {"run -n2 x", "here here"},
      {"run -n 8 x", "here0 here1 here2 here3 here4 here5 here6 here7"},
      {"run -c 4 x", "here0-3 here4-7"},
      {"run -n 2 --bind-to share x", "here0-3 here4-7"},
      {"run -H a:2,b x", "a a b"},
      {"run -H a:2,b:2 -n 3 --map-by=node x", "a b a"},
      {"run -H a:4,b:4,c:4 -N 2 x", "a b"},
      {"run -H a:4,b:4,c:4 -N 2 -n 5 x", "a a a b b"},
      {"run -H a,b:2,c:2 -N 2 -n 4 x", "b b c c"},
      {"run -H a,b,c -N 2 --ppn 2 x", "a a b b"},
      {"run -H a,b,c -N 3 --ppn 2 -n 4 x", "a a b c"},
      {"run --hostfile bare -n 5 --bind-to none x", "a a a a b"},
      {"run -H a:2,b -n 1 x : -n 2 y", "a a b"},
      {"run -H b x : -H a:2 y : -H b z", "b a a b"},
  });
}

TEST_F(CommandLine, OpenMpiDialectPlacesRanks) {
  write("ranks", "rank 0=b slot=1:1\nrank 1=a slot=0\n");
  write("lines", "b\na\nb\n");
  expect_outcomes({
      {"mpirun -c 2 -H a,b x", "a b"},
      {"mpirun --host a,b,a x", "a a b"},
      {"mpirun -machinefile bare -np 5 -bind-to none x", "a a a a b"},
      {"mpirun -hostfile counted -H b,a x", "b a a"},
      {"mpirun -hostfile counted --oversubscribe -n 5 x", "a a b b b"},
      {"mpirun -H a:1,b:3 --oversubscribe -n 7 --bind-to none x", "a a a b b b b"},
      {"mpirun -H a:1,b:3 -n 4 -bynode x", "a b b b"},
      {"mpirun -H a:1,b:2 -n 5 --map-by node:OVERSUBSCRIBE x", "a b a b a"},
      {"mpirun -H a:2,b:3 -n 4 --rank-by node x", "a b a b"},
      {"mpirun -H a:2,b:3 -n 4 --map-by node --rank-by slot x", "a a b b"},
      {"mpirun -H a:2,b:3 -n 3 -N 2 x", "a a b"},
      {"mpirun -hostfile bare -pernode x", "a b"},
      {"mpirun -hostfile lines --map-by seq x", "b a b"},
      {"mpirun -hostfile counted -H b x : -H a y", "b a a"},
      {"mpirun --rankfile ranks x", "b6-7 a0-1"},
      {"mpirun --map-by rankfile:file=ranks -n 1 x", "b6-7"},
  });
}

TEST_F(CommandLine, OpenMpiDialectBindsRanks) {
  expect_outcomes({
      {"mpirun -H a:4 -n 2 --bind-to core x", "a0-1 a2-3"},
      {"mpirun -H a:4 -n 2 --map-by core x", "a0-1 a2-3"},
      {"mpirun -H a:3 --map-by socket x", "a0-3 a4-7 a0-3"},
      {"mpirun -H a:3 --map-by slot --bind-to socket x", "a0-3 a4-7 a0-3"},
      {"mpirun -H a:3 --map-by core --bind-to numa x", "a0-3 a0-3 a4-7"},
      {"mpirun -H a:3 --map-by package --bind-to core x", "a0-1 a4-5 a2-3"},
      {"mpirun -H a:3 --map-by socket --rank-by core -bind-to-core x", "a0-1 a2-3 a4-5"},
      {"mpirun -H a:3 --map-by core --rank-by socket x", "a0-1 a4-5 a2-3"},
      {"mpirun -H a,b --map-by ppr:1:socket x", "a0-3 a4-7 b0-3 b4-7"},
      {"mpirun -H a -npersocket 2 --bind-to core x", "a0-1 a2-3 a4-5 a6-7"},
      {"mpirun -H a,b --map-by ppr:1:node:PE=3 x", "a0-5 b0-5"},
      {"mpirun -hostfile bare --map-by slot:pe=2 x", "a0-3 a4-7 b0-3 b4-7"},
      {"mpirun -H a:2 --use-hwthread-cpus --map-by slot:PE=3 x", "a0-2 a3-5"},
      {"mpirun -H a:3 --bind-to hwthread x", "a0 a1 a2"},
      {"mpirun -hostfile bare -n 4 --map-by socket:span x", "a0-3 a4-7 b0-3 b4-7"},
      {"mpirun -hostfile bare -n 5 --map-by socket:span --rank-by span x", "a0-3 a4-7 b0-3 b4-7 a0-3"},
      {"mpirun -H a:5 --bind-to core:overload-allowed x", "a0-1 a2-3 a4-5 a6-7 a0-1"},
  });
}

TEST_F(CommandLine, HydraDialectWrapsRound) {
  expect_outcomes({
      {"mpirun -f bare x", "a b"},
      {"mpirun -f bare -n 5 x", "a b a b a"},
      {"mpiexec.hydra -machinefile bare -n 3 x", "a b a"},
      {"mpirun.mpich x", "here"},
      {"mpirun -hosts a,b,a -n 5 x", "a b a a b"},
      {"mpirun -hosts a,a,b -ppn 2 x", "a a b b"},
      {"mpirun -hosts a:3,b -ppn 2 -n 5 x", "a a b b a"},
      {"mpirun -hosts a:2,b -n 1 x : -n 3 y", "a a b a"},
      {"mpirun -hosts a -n 2 -bind-to core:2 x", "a0-3 a4-7"},
      {"mpirun -hosts a -n 3 -bind-to core -map-by socket x", "a0-1 a4-5 a2-3"},
  });
}

TEST_F(CommandLine, ShowsTheArithmeticWhenRanksDoNotFit) {
  expect_outcomes({
      {"mpirun -H a:2,b -n 5 x",
       "5 ranks cannot fit in 3 slots (a:2 + b:1): ask for at most 3 ranks, give hosts more slots (as in -H a:4), or "
       "add --oversubscribe"},
      {"mpirun -n 5 x",
       "5 ranks cannot fit in 4 slots (here:4): ask for at most 4 ranks, give hosts more slots (as in -H here:5), or "
       "add --oversubscribe"},
      {"mpirun -hostfile counted --oversubscribe -n 6 x",
       "6 ranks cannot fit in 5 slots (a:2 + b:3): ask for at most 5 ranks, or raise max-slots"},
      {"run -H a:2 -n 2 x : -n 1 y",
       "1 rank cannot fit in 0 slots (a:0) left after the first 2 ranks: give hosts more slots (as in -H a:3), or add "
       "--oversubscribe"},
      {"run -c 16 x",
       "1 rank of 16 CPUs cannot fit in 0 slots (here:0): lower the CPUs for each rank, or add --oversubscribe"},
      {"run -H a,b --ppn 2 -n 5 x",
       "5 ranks cannot fit: 2 for each host makes 4 on 2 hosts; ask for fewer, or name more hosts"},
      {"run -H a,b -N 3 x", "-N asks for 3 hosts, but the job has 2 (a, b): lower -N, or name more hosts with -H"},
      {"run -N 3 -n 2 x", "-n 2 is too few for -N 3: each host needs a rank"},
      {"mpirun -H a:3 --map-by slot:PE=2 x",
       "cannot bind 3 ranks to 2 cores each: a has 4 cores; ask for fewer, or use --bind-to none or --bind-to "
       "core:overload-allowed"},
      {"run -H n[1-2]:9000000 x", "a job has at most 10000000 ranks, not 18000000"},
  });
}

TEST_F(CommandLine, NamesWhatIsWrong) {
  expect_outcomes({
      {"run", "name a program to run, as in 'muster run -n 4 ./program'"},
      {"mpirun -n 1 x :", "a program is missing beside ':', which separates the programs of one world"},
      {"mpirun x : -n 1 y", "x has no rank count: with several programs, put -n before each"},
      {"run --hostfiel f x", "unknown option --hostfiel: did you mean --hostfile?"},
      {"run -np 2 x", "unknown option -np: did you mean --ranks?"},
      {"run -hostfile f x", "unknown option -hostfile: did you mean --hostfile?"},
      {"run -Z x", "unknown option -Z: 'muster run --help' lists the options"},
      {"run -n", "the required argument for option '--ranks' is missing"},
      {"run -n 0 x", "-n: the count must be a whole number from 1 to 10000000, not '0'"},
      {"run --json x", "--json shows a dry run: add --dry-run"},
      {"run -n 2 --stdin 2 x", "--stdin: there is no rank 2 in a job of 2 ranks"},
      {"run --map-by nod x", "--map-by: 'nod' cannot be honoured: did you mean node?"},
      {"mpirun --oversubscibe x", "unknown option --oversubscibe: did you mean --oversubscribe?"},
      {"mpirun -np4 x", "unknown option -np4: did you mean -np 4?"},
      {"mpirun –np 2 x", "'–np' starts with a typesetter's dash; type a plain - or --"},
      {"mpirun -np", "-np needs a value"},
      {"mpirun -genv A", "-genv needs a name and a value"},
      {"mpirun --tag-output=no x", "--tag-output takes no value"},
      {"mpirun --nolocal x", "--nolocal cannot be honoured: leave this host out of the host list"},
      {"mpirun --bind-to l2cache x",
       "--bind-to: 'l2cache' cannot be honoured: use one of auto, none, share, hwthread, core, l3cache, numa, socket"},
      {"mpirun -prepend-pattern %h x",
       "-prepend-pattern: '%h' cannot be honoured: a pattern can hold only %r, the rank"},
      {"mpirun -hostfile bare -H c x",
       "-H names c, which is not in the host file: add it there, or drop the host file"},
      {"mpirun --mca rmaps mindist x",
       "--mca rmaps: this parameter cannot be honoured: 'mpirun --help' lists the options that place ranks"},
  });
}

TEST_F(CommandLine, LeavesAProgramsArgumentsAlone) {
  write("hostfile", "a\n");
  for (const std::string start : {"run --hostfile hostfile", "run -n 1 --", "mpirun -n 1", "mpirun -n 1 --"}) {
    EXPECT_THAT(parse(start + " x -n 2 --help -- -np").programs.at(0).arguments,
                ElementsAre("x", "-n", "2", "--help", "--", "-np"));
  }
  const std::vector<std::string> odd = {"x", "", "a b\n", "\xff"};
  EXPECT_EQ(parse_run(odd, caller_).programs.at(0).arguments, odd);
  EXPECT_EQ(parse_mpirun(odd, caller_).programs.at(0).arguments, odd);
}

TEST_F(CommandLine, SetsVariablesAndFolders) {
  LaunchRequest request =
      parse("mpirun -x A* -x D=a=b -x NONE --mca btl self --pmixmca gds hash --prefix /mpi -wdir sub x");
  EXPECT_EQ(request.environment, (Variables{{"A", "1"},
                                            {"AB", "2"},
                                            {"C", "3"},
                                            {"D", "a=b"},
                                            {"OMPI_MCA_btl", "self"},
                                            {"PMIX_MCA_gds", "hash"},
                                            {"PATH", "/mpi/bin:/bin"},
                                            {"LD_LIBRARY_PATH", "/mpi/lib:/mpi/lib64"}}));
  EXPECT_THAT(request.chosen_variables,
              ElementsAre("A", "AB", "D", "OMPI_MCA_btl", "PMIX_MCA_gds", "PATH", "LD_LIBRARY_PATH"));
  EXPECT_THAT(request.notes, ElementsAre("NONE is not set here, so it is not passed to the ranks"));
  EXPECT_EQ(request.programs.at(0).folder, caller_.folder + "/sub");

  request = parse("mpirun -genvlist A -genv G : -env E=1 -wdir /w x : -envlist A,C y");
  EXPECT_EQ(request.environment, (Variables{{"A", "1"}, {"G", ":"}, {"PATH", "/bin"}}));
  EXPECT_EQ(request.programs.at(0).environment, (Variables{{"E", "1"}}));
  EXPECT_EQ(request.programs.at(1).environment, (Variables{{"C", "3"}}));
  EXPECT_EQ(request.programs.at(1).folder, caller_.folder);

  request = parse("run -x J=1 --wdir /w -n 1 x : -x P=2 y");
  EXPECT_EQ(request.environment.at("J"), "1");
  EXPECT_EQ(request.programs.at(1).environment, (Variables{{"P", "2"}}));
  EXPECT_EQ(request.programs.at(1).folder, "/w");
}

TEST_F(CommandLine, FollowsParametersThatSteerMpirun) {
  expect_outcomes({{"mpirun -H a -n 2 --mca rmaps_base_oversubscribe true x", "a a"},
                   {"mpirun -H a:2 --mca hwloc_base_binding_policy core x", "a0-1 a2-3"}});
  const LaunchRequest request = parse("mpirun --mca plm_rsh_agent rsh --display-map x");
  EXPECT_THAT(request.notes, ElementsAre("--mca plm_rsh_agent has no effect: Muster starts the ranks itself",
                                         "--display-map has no effect: --dry-run draws the map"));
  EXPECT_EQ(request.environment, caller_.environment);

  caller_.environment = {{"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
                         {"OMPI_MCA_orte_default_hostfile", "counted"}};
  expect_outcomes({{"mpirun -n 4 --map-by node x", "a b a b"}, {"mpirun -H c -n 2 x", "c c"}});
  caller_.environment["OMPI_MCA_hwloc_base_cpu_set"] = "0";
  EXPECT_THAT(parse("mpirun x").notes,
              ElementsAre("OMPI_MCA_hwloc_base_cpu_set has no effect: Muster cannot honour this parameter"));
  caller_.environment["MUSTER_JOB"] = "1.0";
  expect_outcomes({{"mpirun -n 1 x", "here"}});
}

TEST_F(CommandLine, ReadsAppFiles) {
  write("apps", "# two programs\r\n-H b -np 1 x 'a b' c\"#\" # first\r\n\r\n-H a:2 -x P=2 y\r\n");
  write("nested", "--app apps\n");
  write("open", "-n 1 x\n-n 1 y 'z\n");
  expect_outcomes({{"mpirun --app apps", "b a a"},
                   {"mpirun -configfile open", "open:2: the quote ' is never closed"},
                   {"mpirun --app nested", "nested:1: --app: a job can have only one app file, and has nested"},
                   {"mpirun --app apps x", "--app names the programs, so the command line cannot name one too"}});
  const LaunchRequest request = parse("mpirun -x J=1 --app apps");
  EXPECT_THAT(request.programs.at(0).arguments, ElementsAre("x", "a b", "c#"));
  EXPECT_EQ(request.environment.at("J"), "1");
  EXPECT_EQ(request.programs.at(1).environment, (Variables{{"P", "2"}}));
}

TEST_F(CommandLine, DirectsInputAndOutput) {
  EXPECT_EQ(parse("mpirun --tag-output x").error_label, "[1,%r]<stderr>:");
  EXPECT_EQ(parse("mpirun -l x").output_label, "[%r] ");
  EXPECT_EQ(parse("run --label x").output_label, "%r: ");
  EXPECT_EQ(parse("run --output out.%r x").output_file, caller_.folder + "/out.%r");
  EXPECT_EQ(parse("mpirun --output-filename /o x").error_file, "/o/1/rank.%r/stderr");
  EXPECT_TRUE(parse("mpirun --output-filename /o x").files_copy_output);
  EXPECT_FALSE(parse("mpirun --output dir=/o:nocopy x").files_copy_output);
  EXPECT_EQ(parse("mpirun --stdin none x").input_rank, std::nullopt);
  EXPECT_EQ(parse("mpirun --timeout 0 x").time_limit, std::nullopt);
}

TEST_F(CommandLine, AnswersForItsOwnName) {
  EXPECT_THAT(parse("mpirun --version").reply, testing::MatchesRegex("mpirun \\(Muster\\) [0-9.]+\n"));
  EXPECT_THAT(parse("mpirun -h binding").reply, HasSubstr("--bind-to"));
  EXPECT_THAT(parse("run --help").reply, HasSubstr("--gpus-per-rank N"));
}

TEST_F(CommandLine, AnyMixOfOptionsGivesASoundMapOrAnInputError) {
  write("ranks", "rank 0=b slot=1:1\nrank 1=a slot=0-3\n");
  const std::vector<std::string_view> pieces = split(
      "-n 1|-n 3|-n 20|-N 2|--ppn 3|-c 3|-H a|-H a:3,b:9|-H b:*,a|--hostfile bare|--hostfile counted|--oversubscribe|"
      "--map-by node|--map-by seq|--map-by socket:span|--map-by core:PE=2|--map-by ppr:3:numa|--map-by ppr:2:core:PE=3|"
      "--map-by hwthread|--rank-by span|--rank-by socket|--rank-by node|--bind-to core:3|--bind-to hwthread|"
      "--bind-to socket|--bind-to share|--bind-to node|--rankfile ranks|-n 2 x :|-l",
      '|');
  std::mt19937 random(1);
  int mapped = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string line = round % 2 == 0 ? "run" : "mpirun";
    for (int count = 0; count < 5; ++count) line += " " + std::string(pieces[random() % pieces.size()]);
    outcome_of([&] {
      const LaunchRequest request = parse(line + " x");
      std::vector<MapHost> hosts = hosts_for(request);
      for (MapHost& host : hosts) {
        host.topology.resize(random() % 9);
        host.reserved = random() % 2 == 0;
      }
      const rank_mapper::RankMap map = map_ranks(request.mapping, hosts);
      EXPECT_THAT(map.program_sizes, testing::Each(testing::Gt(0))) << line;
      for (const rank_mapper::RankPlace& rank : map.ranks) {
        EXPECT_GT(rank.cpu_count, 0) << line;
        EXPECT_EQ(restrict_to(hosts.at(rank.host).topology, rank.cpus).size(), rank.cpus.size()) << line;
      }
      ++mapped;
      return draw_map(map, hosts, request.programs);
    });
  }
  EXPECT_GT(mapped, 1000);
}

TEST(MpirunOptions, NoNameHasTwoMeanings) {
  std::set<std::string_view> seen;
  for (const auto options : {honoured_options(), noted_options(), refused_options()}) {
    for (const MpirunOption& option : options) {
      for (const std::string_view name : words(option.about.names)) {
        EXPECT_TRUE(seen.insert(usage::without_dashes(name)).second) << name;
      }
    }
  }
}

TEST(Duration, TakesSecondsUnitsAndClocks) {
  for (const auto& [text, milliseconds] : std::vector<std::pair<std::string, int>>{{"90", 90'000},
                                                                                   {"0.5", 500},
                                                                                   {"250ms", 250},
                                                                                   {"1H 30m", 5'400'000},
                                                                                   {"2 days", 172'800'000},
                                                                                   {"1:00:05", 3'605'000}}) {
    EXPECT_EQ(parse_duration(text).count(), milliseconds) << text;
  }
  for (const char* text : {"", "-1", "inf", "1e3", "5x", "1h30", "10:00", "1:-1:0", "9999d"}) {
    EXPECT_THROW(parse_duration(text), InputError) << text;
  }
}

TEST_F(CommandLine, DrawsTheMap) {
  const LaunchRequest request = parse("run -H a:2,b,c --bind-to core -n 1 x : -n 2 y it's");
  const auto hosts = hosts_for(request);
  const auto map = map_ranks(request.mapping, hosts);
  EXPECT_EQ(draw_map(map, hosts, request.programs), R"(3 ranks on 2 hosts
  rank 0: x
  ranks 1-2: y 'it'\''s'

a: ranks 0-1, 2 CPUs each, bound
  rank 0  [##/..][../..] CPUs 0-1
  rank 1  [../##][../..] CPUs 2-3
b: rank 2, 2 CPUs, bound
  rank 2  [##/..][../..] CPUs 0-1
c: no ranks
)");
  EXPECT_EQ(describe_bindings(map, hosts).at(1), "rank 1 on a is bound to CPUs 2-3 [../##][../..]");
  EXPECT_THAT(map_as_json(map, hosts, request.programs),
              HasSubstr(R"({"cpu_count":2,"cpus":[0,1],"host":"b","program":1,"rank":2})"));
}

TEST_F(CommandLine, DrawsAHugeJobInAFewLines) {
  const LaunchRequest request = parse("run -H n[1-500]:40 --map-by node x");
  const auto hosts = hosts_for(request);
  const std::string picture = draw_map(map_ranks(request.mapping, hosts), hosts, request.programs);
  EXPECT_LT(std::ranges::count(picture, '\n'), 20);
  EXPECT_THAT(picture,
              testing::EndsWith("... 489 more hosts (--json lists them all)\n"
                                "n500: ranks 499,999,1499,1999,...,19999, 1 CPU each, not bound, sharing cores\n"));
}

}  // namespace
}  // namespace muster::command_line
