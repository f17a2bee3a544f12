#include <gtest/gtest.h>
#include <openssl/err.h>
#include <sys/socket.h>

#include "launcher/os/process.hpp"
#include "launcher/wire/broker.pb.h"
#include "launcher/wire/secure_link.hpp"

namespace muster::wire {
namespace {

std::string number(uint32_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16), static_cast<char>(value >> 8),
          static_cast<char>(value)};
}

Contact message(const std::string& text) {
  Contact contact;
  contact.set_key(text);
  return contact;
}

std::string greeting(uint32_t version = kProtocolVersion) { return "MSTR" + number(version); }
std::string frame(const std::string& bytes) { return number(bytes.size()) + bytes; }

struct Heard {
  std::vector<std::string> messages;
  std::string fault;
};

/// What a link makes of `bytes`, which reach it `step` at a time.
Heard hear(std::string_view bytes, size_t step = SIZE_MAX) {
  os::EventLoop loop;
  std::pair<os::Fd, os::Fd> ends = os::make_socket_pair();
  Link link(loop, std::move(ends.first));
  link.limit_message_size(10'000);
  Heard heard;
  link.receive<Contact>([&](Contact& contact) { heard.messages.push_back(contact.key()); },
                        [&](const std::string& fault) {
                          heard.fault = fault;
                          loop.stop();
                        });
  os::Timer next(loop);
  const os::Callback feed = [&] {
    if (bytes.empty()) return static_cast<void>(::shutdown(ends.second.get(), SHUT_WR));
    os::write_all(ends.second.get(), bytes.substr(0, step));
    bytes.remove_prefix(std::min(step, bytes.size()));
    next.start(std::chrono::microseconds(1), feed);
  };
  feed();
  loop.run();
  return heard;
}

TEST(Link, JoinsFramesHoweverTheyAreSplit) {
  const std::vector<std::string> texts = {"one", "", std::string(5000, 'x'), "last"};
  std::string bytes = greeting();
  for (const std::string& text : texts) bytes += frame(message(text).SerializeAsString());
  for (const size_t step : {size_t{1}, size_t{3}, size_t{7}, size_t{4096}, SIZE_MAX}) {
    const Heard heard = hear(bytes, step);
    EXPECT_EQ(heard.messages, texts) << step;
    EXPECT_EQ(heard.fault, "") << step;
  }
}

TEST(Link, ClosesOnAnythingElseAndSaysWhy) {
  const std::string malformed = "it sent something that is not Muster's protocol";
  const std::string good = frame(message("never").SerializeAsString());
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"GET / HTTP/1.1\r\n\r\n", malformed},
      {greeting(kProtocolVersion + 1) + good, version_mismatch(kProtocolVersion + 1)},
      {greeting() + frame("\xff\xff\xff") + good, malformed},
      {greeting() + number(UINT32_MAX) + good, "it sent a message of 4294967295 bytes, and the limit is 10000"},
      {greeting() + good.substr(0, good.size() - 1), ""}};
  for (const auto& [bytes, fault] : cases) {
    const Heard heard = hear(bytes);
    EXPECT_EQ(heard.fault, fault);
    EXPECT_TRUE(heard.messages.empty());
  }
}

class SecureLink : public testing::Test {
 protected:
  SecureLink() {
    os::Fd socket = os::listen_tcp(os::Reach::kLoopback);
    port_ = os::local_port(socket.get());
    listener_.emplace(loop_, std::move(socket), key_, [this](std::unique_ptr<Link> link) {
      served_ = std::move(link);
      served_->receive<Contact>([this](Contact& contact) { end_with(contact.key()); },
                                [this](const std::string& fault) { end_with("closed: " + fault); });
    });
  }

  /// What the listener heard, or why the call failed.
  std::string call(const std::string& key, const std::function<void(Link&)>& speak) {
    std::unique_ptr<Link> link;
    const SecureConnector connector(
        loop_, {"127.0.0.1"}, port_, key, [&](std::unique_ptr<Link> made) { speak(*(link = std::move(made))); },
        [this](const std::string& why) { end_with(why); });
    loop_.run();
    return outcome_;
  }

  void end_with(const std::string& outcome) {
    outcome_ = outcome;
    loop_.stop();
  }

  os::EventLoop loop_;
  std::string key_ = std::string(kKeyBytes, 'k');
  uint16_t port_ = 0;
  std::optional<SecureListener> listener_;
  std::unique_ptr<Link> served_;
  std::string outcome_;
};

TEST_F(SecureLink, CarriesAMessageLargerThanAnyBuffer) {
  const std::string text(size_t{8} << 20, 'x');
  EXPECT_TRUE(call(key_, [&](Link& link) { link.send(message(text)); }) == text);
}

TEST_F(SecureLink, AdmitsAllTheExpectedHostsAtOnce) {
  constexpr size_t kHosts = 800;
  os::allow_open_files(3 * kHosts);
  os::Fd socket = os::listen_tcp(os::Reach::kLoopback);
  const uint16_t port = os::local_port(socket.get());
  std::vector<std::unique_ptr<Link>> ends;
  const OnLink keep = [&](std::unique_ptr<Link> link) {
    ends.push_back(std::move(link));
    if (ends.size() == 2 * kHosts) end_with("all in");
  };
  listener_.emplace(loop_, std::move(socket), key_, keep, kHosts);
  std::list<SecureConnector> hosts;
  while (hosts.size() < kHosts)
    hosts.emplace_back(loop_, std::vector<std::string>{"127.0.0.1"}, port, key_, keep,
                       [this](const std::string& why) { end_with(why); });
  loop_.run();
  EXPECT_EQ(outcome_, "all in");
}

TEST_F(SecureLink, IgnoresAnErrorThatAnotherUserOfOpenSslLeft) {
  os::Timer later(loop_);
  const auto speak = [&](Link& link) {
    later.start(std::chrono::milliseconds(10), [&] {
      link.send(message("in"));
      later.start(std::chrono::milliseconds(10), [&] { end_with(outcome_ + " and open"); });
      served_->receive<Contact>([&](Contact& contact) { outcome_ = contact.key(); },
                                [&](const std::string& fault) { end_with(fault); });
      ERR_raise(ERR_LIB_EVP, ERR_R_UNSUPPORTED);
    });
  };
  EXPECT_EQ(call(key_, speak), "in and open");
}

TEST_F(SecureLink, RefusesTheWrongKey) {
  EXPECT_EQ(call(std::string(kKeyBytes, 'w'), [](Link& link) { link.send(message("in")); }),
            "TCP port " + std::to_string(port_) + " at 127.0.0.1: it did not accept the key");
  EXPECT_EQ(served_, nullptr);
}

TEST_F(SecureLink, ClosesWhenBytesAreSlippedIn) {
  EXPECT_EQ(call(key_, [](Link& link) { os::write_all(link.socket(), std::string(100, '\x17')); }),
            "closed: its data was changed on the way");
}

TEST_F(SecureLink, ServesACallerBehindSilentAndGarbledOnes) {
  std::vector<os::Fd> strays;
  for (const std::string& bytes : {std::string(), greeting(), std::string("\x16\x03\x01\x40"), std::string(999, 'z')}) {
    os::write_all(strays.emplace_back(os::start_connecting("127.0.0.1", port_)).get(), bytes);
  }
  EXPECT_EQ(call(key_, [](Link& link) { link.send(message("in")); }), "in");
}

}  // namespace
}  // namespace muster::wire
