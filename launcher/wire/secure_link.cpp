#include "launcher/wire/secure_link.hpp"

#include <algorithm>
#include <cerrno>
#include <format>

#include "launcher/os/failure.hpp"
#include "rank_mapper/text.hpp"

namespace muster::wire {
namespace {

constexpr size_t kMostStrangers = 512;
/// A host calls each of the listener's addresses.
constexpr size_t kCallsOfOneHost = 3;
constexpr std::chrono::seconds kHandshakeLimit{60};

}  // namespace

SecureListener::SecureListener(os::EventLoop& loop, os::Fd listener, std::string key, OnLink on_link, size_t expected)
    : loop_(loop),
      key_(std::move(key)),
      on_link_(std::move(on_link)),
      most_callers_(kMostStrangers + expected * kCallsOfOneHost),
      acceptor_(loop, std::move(listener), [this](os::Fd connection) { greet(std::move(connection)); }) {}

void SecureListener::greet(os::Fd connection) {
  if (callers_.size() == most_callers_) callers_.pop_front();
  const auto caller = callers_.emplace(callers_.end(), loop_);
  caller->deadline.start(kHandshakeLimit, [this, caller] { callers_.erase(caller); });
  caller->handshake = std::make_unique<Handshake>(loop_, std::move(connection), Handshake::Role::kServer, key_,
                                                  [this, caller](std::unique_ptr<Stream> stream) {
                                                    callers_.erase(caller);
                                                    if (stream)
                                                      on_link_(std::make_unique<Link>(loop_, std::move(stream)));
                                                  });
}

SecureConnector::SecureConnector(os::EventLoop& loop, const std::vector<std::string>& addresses, uint16_t port,
                                 std::string key, OnLink on_link, std::function<void(const std::string&)> on_failure,
                                 os::Clock::duration patience)
    : loop_(loop),
      port_(port),
      key_(std::move(key)),
      on_link_(std::move(on_link)),
      on_failure_(std::move(on_failure)),
      deadline_(loop) {
  os::Clock::duration wait{};
  for (const std::string& address : addresses) {
    Attempt& attempt = attempts_.emplace_back(Attempt{.address = address});
    attempt.socket = os::start_connecting(address, port);
    if (!attempt.socket) {
      attempt.failure = error_text(errno);
      continue;
    }
    attempt.watch = std::make_unique<os::Watch>(loop, attempt.socket.get());
    attempt.watch->when_writable([this, &attempt] { connected(attempt); });
    wait = patience;
  }
  deadline_.start(wait, [this] { give_up(); });
}

void SecureConnector::connected(Attempt& attempt) {
  attempt.watch.reset();
  if (const int error = os::connect_error(attempt.socket.get())) return fail(attempt, error_text(error));
  // The listener's kernel has answered, and the listener may be suspended or have thousands to greet.
  deadline_.start(kHandshakeLimit, [this] { give_up(); });
  attempt.handshake =
      std::make_unique<Handshake>(loop_, std::move(attempt.socket), Handshake::Role::kClient, key_,
                                  [this, &attempt](std::unique_ptr<Stream> stream) {
                                    if (!stream) return fail(attempt, "it did not accept the key");
                                    attempts_.clear();
                                    deadline_.cancel();
                                    std::exchange(on_link_, nullptr)(std::make_unique<Link>(loop_, std::move(stream)));
                                  });
}

void SecureConnector::fail(Attempt& attempt, std::string why) {
  attempt.failure = std::move(why);
  if (std::none_of(attempts_.begin(), attempts_.end(), [](const Attempt& other) { return other.failure.empty(); })) {
    give_up();
  }
}

void SecureConnector::give_up() {
  std::vector<std::string> failures;
  for (const Attempt& attempt : attempts_) {
    failures.push_back(std::format("{}: {}", attempt.address, attempt.failure.empty() ? "no answer" : attempt.failure));
  }
  attempts_.clear();
  deadline_.cancel();
  std::exchange(on_failure_, nullptr)(std::format("TCP port {} at {}", port_, join(failures, ", ")));
}

std::vector<std::string> own_addresses() {
  std::vector<std::string> addresses;
  for (os::Interface& interface : os::network_interfaces()) addresses.push_back(std::move(interface.address));
  if (addresses.empty()) addresses.emplace_back("127.0.0.1");
  return addresses;
}

}  // namespace muster::wire
