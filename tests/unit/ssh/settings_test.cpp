#include <fnmatch.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "launcher/os/fd.hpp"
#include "launcher/ssh/encoding.hpp"
#include "launcher/ssh/explain.hpp"
#include "launcher/ssh/pattern.hpp"
#include "launcher/ssh/rsa.hpp"
#include "launcher/ssh/target.hpp"

namespace muster::ssh {
namespace {

using testing::ElementsAre;

class SshConfig : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(::mkdtemp(home_.data()), nullptr);
    std::filesystem::create_directory(home_ + "/.ssh");
  }
  void TearDown() override { std::filesystem::remove_all(home_); }

  std::optional<Settings> settings(const std::string& text, const std::string& host = "node1") {
    os::write_file(home_ + "/.ssh/config", text);
    return Config(home_, home_).settings_for(host);
  }

  std::optional<Target> target(const std::string& text) {
    return direct_target("node1", settings(text).value(), {"alice", "/home/alice"});
  }

  std::string home_ = testing::TempDir() + "ssh-config-XXXXXX";
};

TEST_F(SshConfig, FindsTheValueThatSshWould) {
  os::write_file(home_ + "/.ssh/more", "Host other\nUser wrong\nHost node2\nUser included\n");
  const std::pair<const char*, const char*> cases[] = {
      {"User a\nUser b", "a"},
      {"  USER = \"a b\"  # note\r\n", "a b"},
      {"Host other\nUser a\nHost x node? y\nUser b", "b"},
      {"Host * !node2\nUser a", ""},
      {"Host other\nProxyCommand sh -c 'nc \\\"%h\\\"'\nHost *\nUser a", "a"},
      {"Include missing* more\nUser a", "included"},
      {"Host other\nInclude more\nHost *\nUser a", "a"},
  };
  for (const auto& [text, user] : cases) EXPECT_EQ(settings(text, "node2").value().first("user"), user) << text;
}

TEST_F(SshConfig, HostLinesEndWithTheirFileAndTheUsersFileComesFirst) {
  os::write_file(home_ + "/.ssh/more", "Host other\n");
  os::write_file(home_ + "/ssh_config", "User system\nPort 23\nIdentityFile b\n");
  const Settings found = settings("Include ~/.ssh/more\nUser own\nIdentityFile a\nHost other").value();
  EXPECT_EQ(found.first("user"), "own");
  EXPECT_EQ(found.first("port"), "23");
  EXPECT_THAT(found.all("identityfile", {}), ElementsAre("a", "b"));
}

TEST_F(SshConfig, LeavesTheRestToSsh) {
  for (const char* text : {"Match exec true", "Host other\nMatch all", "Host other\n\"Host\" *", "User 'a'", "User",
                           "User \"a", "Include config", "Include %h", "CanonicalizeHostname yes"}) {
    EXPECT_FALSE(settings(text)) << text;
  }
  EXPECT_FALSE(settings("", "Node1"));
  std::filesystem::permissions(home_ + "/.ssh/config", std::filesystem::perms::all);
  EXPECT_FALSE(Config(home_, home_).settings_for("node1"));
}

TEST_F(SshConfig, SettingsThatTheLibraryCannotHonourNeedTheProgram) {
  for (const char* text : {"ProxyJump gate",
                           "ProxyCommand nc",
                           "CheckHostIP yes",
                           "VerifyHostKeyDNS ask",
                           "KnownHostsCommand /bin/keys",
                           "CertificateFile c",
                           "GSSAPIDelegateCredentials yes",
                           "PubkeyAuthentication no",
                           "BindAddress 10.0.0.1",
                           "PreferredAuthentications gssapi-with-mic",
                           "RequiredRSASize 4096",
                           "KexAlgorithms sntrup*",
                           "Port ssh",
                           "Ciphers -aes*",
                           "IdentityFile ~bob/key",
                           "IdentityFile ~/%C",
                           "UserKnownHostsFile ${HOME}/k",
                           "HostName %",
                           "ControlPath /c\nControlPersist 10m",
                           "NewInSomeLaterVersion yes",
                           "\xEF\xBB\xBFUser a"}) {
    EXPECT_FALSE(target(text)) << text;
  }
}

TEST_F(SshConfig, DescribesTheTarget) {
  const Target found = target(
                           "HostName %h.Example\nPort 2222\nProxyJump none\nForwardX11 yes\nIdentityFile ~/%r@%h\n"
                           "KexAlgorithms -curve*,*384\nMACs +hmac-md5\nIdentityAgent none")
                           .value();
  EXPECT_EQ(found.known_as, "[node1.example]:2222");
  EXPECT_THAT(found.identity_files, ElementsAre("/home/alice/alice@node1.example"));
  EXPECT_THAT(found.key_exchanges, ElementsAre("ecdh-sha2-nistp256", "ecdh-sha2-nistp521"));
  EXPECT_THAT(found.macs, ElementsAre("hmac-sha2-256", "hmac-sha2-512"));
  EXPECT_EQ(found.agent_socket, "");
}

RC_GTEST_PROP(SshPattern, AgreesWithFnmatch, ()) {
  const auto text_of = [](const std::string& letters) {
    return *rc::gen::resize(6, rc::gen::container<std::string>(rc::gen::elementOf(letters)));
  };
  const std::string text = text_of("ab");
  const std::string pattern = text_of("ab*?");
  RC_ASSERT(matches_patterns(text, {pattern}) == (::fnmatch(pattern.c_str(), text.c_str(), 0) == 0));
}

TEST(SshKeys, DamagedOnesGiveNothing) {
  EXPECT_EQ(decode_base64("not base64!"), "");
  EXPECT_EQ(key_type(wire_string("ssh-rsa").substr(0, 6)), "");
  EXPECT_EQ(sign_with_rsa(wire_string("\x0f"), "data"), "");
}

TEST(SshFailure, IsOneLineWithTheCauseAmongTheChatter) {
  const std::string errors = "Welcome\nssh: connect to host gate port 22: No route to host\r\nConnection closed\r\n";
  EXPECT_EQ(explain_failure("node1", cause_in(errors), false),
            "cannot reach node1 over ssh: connect to host gate port 22: No route to host; "
            "check that the host is up and runs sshd");
  EXPECT_EQ(explain_failure("bob@node1", cause_in("Odd\x1b{}.\n"), false),
            "cannot reach bob@node1 over ssh: odd {}; try `ssh bob@node1 true`");
}

}  // namespace
}  // namespace muster::ssh
