#include "launcher/pool/admin/settings.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::pool {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

/// What `pool init` writes, with every setting switched on.
std::string full_file(std::string_view line_end) {
  std::string text;
  const std::string file = commented_settings("n[1-2]");
  for (const std::string_view line : split(std::string_view(file).substr(file.find('\n')), '\n')) {
    text.append(line.substr(line.starts_with("# ") ? 2 : 0)).append(line_end);
  }
  return text;
}

TEST(Settings, TheCommentedFileReadsAsItSays) {
  EXPECT_EQ(parse_settings(commented_settings("n[1-2]"), "f").hosts_size(), 2);
  const wire::PoolSettings settings = parse_settings(full_file("\n"), "f");
  EXPECT_EQ(settings.max_run_time_s(), 7 * 86400);
  const wire::HostSettings& host = settings.hosts(1);
  EXPECT_EQ(host.name(), "n2");
  EXPECT_EQ(host.memory_mb(), 256 * 1024);
  EXPECT_THAT(host.gpus(), ElementsAre("0", "1", "2", "3"));
  EXPECT_EQ(host.attributes(), "HasScratch = true\nRack = 3\n");
  EXPECT_EQ(settings.users(0).max_cpus(), 512);
  EXPECT_EQ(settings.users(0).max_running(), 100);
}

TEST(Settings, HowItWasSavedDoesNotMatter) {
  const std::string plain = parse_settings(full_file("\n"), "f").SerializeAsString();
  for (const std::string& text :
       {full_file("\r\n"), full_file("\r"), full_file(" \t\n\n"), "\xEF\xBB\xBF" + full_file("\n")}) {
    EXPECT_EQ(parse_settings(text, "f").SerializeAsString(), plain);
  }
}

TEST(Settings, AMistakeNamesItsLine) {
  const std::string hosts = "[[hosts]]\nnames = 'a'\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "f:1: there are no hosts"},
      {hosts + "cpu = 2", "f:3: cpu: there is no such setting here; did you mean cpus?"},
      {hosts + "cpus = 0", "f:3: cpus: it must be a whole number from 1"},
      {hosts + "memory = '4 apples'", "f:3: memory: \"4 apples\" is not a size"},
      {hosts + "start = 'a &&'", "f:3: start: "},
      {hosts + "gpus = ['0', '0']", "f:3: gpus: "},
      {hosts + "attributes = { machine = 'b' }", "f:3: machine: Muster sets"},
      {hosts + "cpus = 2\nslots = 3", "f:1: a cannot have 3 slots of its 2 CPUs"},
      {hosts + hosts, "f:3: a is named twice"},
      {hosts + "# é\nclé = 1", "f:4: this is not TOML"},
      {"[[\n", "f:1: this is not TOML"},
      {hosts + "cpus = ", "f:3: this is not TOML"},
      {"\nplacement = 'tight'\n" + hosts, "f:2: placement: \"tight\" is none of"},
      {"default_run_time = '2h'\nmax_run_time = '1h'\n" + hosts, "f:1: default_run_time is longer"},
      {std::string("\xFF\xFEp\0", 4), "f is UTF-16"},
      {join(std::vector<std::string>(100'000, "a"), ".") + " = 1", "f: a key is nested more than"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { parse_settings(each.first, "f"); }, ThrowsMessage<InputError>(StartsWith(each.second)));
  }
}

}  // namespace
}  // namespace muster::pool
