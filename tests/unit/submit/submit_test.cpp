#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <cstdlib>
#include <filesystem>

#include "launcher/os/failure.hpp"
#include "launcher/os/fd.hpp"
#include "launcher/submit/job_command.hpp"
#include "launcher/submit/submit_file.hpp"
#include "launcher/submit/word_list.hpp"

namespace muster::submit {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

class Submit : public testing::Test {
 protected:
  void SetUp() override {
    folder = testing::TempDir() + "submit-é-XXXXXX";
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
    submitter = {.folder = folder,
                 .environment = {{"PATH", "/bin"}, {"HOME", "/home/a"}, {"OMP_NUM_THREADS", "9"}},
                 .user = "alice",
                 .new_cluster = [this] { return 40 + ++clusters; }};
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  void write(const std::string& name, const std::string& text, int mode = 0644) const {
    os::write_file(folder + "/" + name, text, mode);
  }
  Submission read(const std::string& text) const {
    return read_submit_text("executable = /bin/true\n" + text + "\nqueue\n", "job.sub", submitter);
  }
  /// The exit code and the message.
  std::string refusal(const std::string& text) const {
    try {
      read(text);
    } catch (const std::exception& error) {
      return std::to_string(exit_code_of(error)) + " " + error.what();
    }
    return "accepted";
  }

  std::string folder;
  Submitter submitter;
  int clusters = 0;
};

TEST_F(Submit, GivesEachNodeItsCommand) {
  const Submission gang = read(
      "universe = parallel\nmachine_count = 2\ngetenv = true\narguments = \"'a b' $(Node) $$(Machine) $$([Cpus * "
      "2])\"\n"
      "environment = \"N=$(Node)\"\noutput = o.$(Cluster).$(Node)");
  const classad::Ad host = classad::Ad::parse("Machine = \"node2\"\nCpus = 4");
  const NodeCommand command = node_command(gang.procs.at(0), 1, &host);
  EXPECT_THAT(command.arguments, ElementsAre("/bin/true", "a b", "1", "node2", "8"));
  EXPECT_EQ(command.output, folder + "/o.41.1");
  EXPECT_EQ(command.error, "");
  EXPECT_EQ(
      command.environment,
      (Variables{{"HOME", "/home/a"}, {"N", "1"}, {"OMP_NUM_THREADS", "9"}, {"PATH", "/bin"}, {"USER", "alice"}}));
  EXPECT_THAT(command.chosen_variables, ElementsAre("N"));
  EXPECT_FALSE(starter_call(gang.procs.at(0)));
  EXPECT_EQ(clusters, 1);
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(Submit, RefusesRowsThatASpreadsheetHasSpoilt) {
  for (const auto& [rows, outcome] :
       Cases{{"City,seed\nRome,1\n", "job.sub:3: row 1 of the list, 'City,seed', is the names of the columns"},
             {"Rome;1\n", "'Rome;1', has too few values, since a semicolon does not separate them"},
             {"Rome,1\n,\n", "row 2 of the list, ',', has no values"},
             {"\"New York\",1\n", "is split between its quotes"},
             {"Rome,1\nNew York,2\n", "row 2 of the list, 'New York,2', is split at a space"},
             {"A=1;B=2 1\n\"Rome\",a b\nRome\n", "accepted"},
             {"Rome a.txt,b.txt\nOslo c.txt\n", "accepted"}}) {
    write("rows.csv", rows);
    EXPECT_THAT(refusal("batch_name = $(city) $(seed)\nqueue city, seed from rows.csv\nbatch_name = x"),
                HasSubstr(outcome));
  }
}

TEST_F(Submit, KeepsOnlyDifferencesInEachJob) {
  const Submission jobs = read("log = l\narguments = $(Process)\nqueue 2\nlog =");
  EXPECT_EQ(jobs.procs.at(1).own_text(), "Args = \"1\"\nProcId = 1\n");
  EXPECT_EQ(jobs.procs.at(2).string("UserLog"), std::nullopt);
}

TEST_F(Submit, ReadsAnyEditorsFile) {
  for (const char* text : {"\xEF\xBB\xBF"
                           "EXECUTABLE\t=/bin/true \r\nArguments = a \\ \r\n b\r\nQueue",
                           "executable=/bin/true\rarguments=a b\r\rqueue\r"}) {
    EXPECT_THAT(node_command(read_submit_text(text, "f", submitter).procs.at(0), 0).arguments,
                ElementsAre("/bin/true", "a", "b"));
  }
}

TEST_F(Submit, ShowsTheLineAndACaret) {
  EXPECT_EQ(refusal("requirements = Memory > 2GB"),
            "2 job.sub:2: a number in an expression cannot have a unit or letters after it\n"
            "    requirements = Memory > 2GB\n"
            "                             ^");
}

TEST_F(Submit, RefusesMistakesWithoutTakingAClusterNumber) {
  write("plain", "text");
  write("windows", "#!/bin/sh\r\n", 0755);
  write("loop", "include : loop");
  std::string laughs = "a0 =\n";
  for (int i = 1; i < 40; ++i)
    laughs += "a" + std::to_string(i) + " = $(a" + std::to_string(i - 1) + ")$(a" + std::to_string(i - 1) + ")\n";
  const Cases cases = {
      {"request_cpu = 2", "did you mean request_cpus?"},
      {"output = o.$(Proces)", "did you mean $(Process)?"},
      {"universe = parallel\nmachine_count = <N>", "machine_count needs a whole number"},
      {"universe = parallel", "needs machine_count"},
      {"universe = paralel", "did you mean parallel?"},
      {"request_cpus = NCPUS", "request_cpus needs a number"},
      {"request_memory = \"2GB\"", "request_memory needs a size"},
      {"output = out # here", "the comment would become part of output"},
      {"output = logs/$(Cluster).out", "/logs/ does not exist"},
      {"input = absent", "cannot read"},
      {"requirements = 'Memory > 1'", "single quotes name an attribute"},
      {"requirements = regex(\"a\", Machine)", "did you mean regexp()?"},
      {"arguments = a \"b c\"", "a double quote cannot group words"},
      {"arguments = $ENV(UNSET)", "UNSET is not set"},
      {"arguments = $INT(Step,%n)", "is not a format"},
      {"arguments\xC2\xA0= a", "no-break space"},
      {std::string("a\0", 2), "UTF-16"},
      {"docker_image = x", "docker_image: Muster does not support containers"},
      {"+PreCmd = \"x\"", "+PreCmd: Muster does not support"},
      {"request_licenses = 1", "reserves only CPUs"},
      {"+MusterPlacement = pack", "needs double quotes"},
      {"+Owner = \"root\"", "Owner is set by Muster"},
      {"if true", "has no endif"},
      {"queue x in (\na", "this list is not closed"},
      {"queue 150000\nqueue 150000", "one submit may make 200000"},
      {"include : loop", "includes are nested"},
      {"a = $(b)\nb = $(a)\narguments = $(a)", "refer to itself?"},
      {laughs + "arguments = $(a39)", "too many steps"},
      {"executable = absent", "127 job.sub:2: cannot run"},
      {"executable = plain", "126 job.sub:2: cannot run"},
      {"executable = windows", "Windows line ends"},
  };
  for (const auto& [text, expected] : cases) EXPECT_THAT(refusal(text), HasSubstr(expected)) << text;
  EXPECT_EQ(clusters, 0);
}

TEST_F(Submit, OnlyRemarksOnWhatMayBeMeant) {
  submitter.assignments = {"n=2"};
  const Cases cases = {
      {"notification = Always", "notification has no effect"},
      {"arg1 = a\narguments = $(arg1) $(arg2)", "$(arg2) is not defined"},
      {"inputs = a\ninput = /dev/null", "inputs is not a submit command"},
      {"requirements = a\nrequirements = b", "replaces the requirements of line 2"},
      {"n = 1", "replaces the command line's n"},
  };
  for (const auto& [text, expected] : cases) EXPECT_THAT(read(text).notes, Contains(HasSubstr(expected))) << text;
}

TEST_F(Submit, TakesAStarterThatDoesNotExist) {
  const Submission job =
      read("universe = parallel\nmachine_count = 2\nexecutable = /no/bin/mpirun\narguments = -n 2 hello");
  EXPECT_THAT(starter_call(job.procs.at(0))->arguments, ElementsAre("-n", "2", "hello"));
  EXPECT_EQ(starter_call(job.procs.at(0))->prefix, "");
  EXPECT_THAT(job.notes, ElementsAre(HasSubstr("mpirun is not run")));
}

TEST_F(Submit, ReadsAnEditedOpenmpiscript) {
  const std::string job =
      "universe = parallel\nmachine_count = 2\nrequest_cpus = 4\nexecutable = openmpiscript\narguments = hello";
  write("openmpiscript",
        "USE_OPENMP=true\nMPDIR=/opt/mpi # ours\nif [ -z $MPDIR ]; then\n MPDIR=/usr\nfi\n"
        "export OMP_NUM_THREADS=$REQUEST_CPUS DATA=\"${HOME}/a b\"\n"
        "mpirun --prefix $MPDIR -hostfile $HOSTFILE --mca btl self,tcp $EXECUTABLE $@ &\n");
  const StarterCall call = *starter_call(read(job).procs.at(0));
  EXPECT_THAT(call.arguments,
              ElementsAre("-x", "OMP_NUM_THREADS=4", "-x", "DATA=/home/a/a b", "--mca", "btl", "self,tcp", "hello"));
  EXPECT_EQ(call.prefix, "/opt/mpi");
  EXPECT_EQ(call.ranks_per_slot, 1);
  for (const char* line : {"module load mpi", "export A=$(hostname)", "mpirun $EXECUTABLE $@ > out", "cat a b > input",
                           "echo n=$1 >params", "rm -f restart.chk"}) {
    write("openmpiscript", std::string("#!/bin/bash\n") + line);
    EXPECT_THAT(refusal(job), HasSubstr("openmpiscript:2: Muster reads this script")) << line;
  }
}

TEST_F(Submit, FindsARequirementThatNoHostCanMeet) {
  const auto problem = [&](const std::string& requirements) {
    const std::vector<std::string> known = {"Memory", "Machine"};
    return find_unknown_host_attribute(read("requirements = " + requirements).procs.at(0), known).value_or("none");
  };
  EXPECT_THAT(problem("Machine != \"a\" && Memroy > RequestCpus"), HasSubstr("attribute Memroy; did you mean Memory?"));
  EXPECT_EQ(problem("Broken =!= true && (Fast || memory > 1)"), "none");
}

TEST(WordLists, CarryAnyWords) {
  EXPECT_TRUE(
      rc::check([](const std::vector<std::string>& list) { RC_ASSERT(split_words(join_words(list)) == list); }));
}

}  // namespace
}  // namespace muster::submit
