#include "launcher/htcondor/chirp.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <format>
#include <thread>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/os/socket.hpp"
#include "rank_mapper/text.hpp"

namespace muster::htcondor {
namespace {

constexpr int kNoSuchFile = -3;
constexpr int kOffline = -17;
constexpr int kOwnerOnly = 0600;
constexpr size_t kMostBytes = 16 << 20;
/// The submit host answers nothing while it sends another node its input files.
constexpr int kPatienceMs = 3'600'000;

[[noreturn]] void fail(std::string_view why) {
  throw Failure(
      std::format("this job's nodes cannot find each other, because HTCondor's Chirp {}; remove +WantIOProxy = false "
                  "from the submit file, or ask the admin to set ENABLE_CHIRP and ENABLE_CHIRP_IO",
                  why));
}

void await(int socket, int16_t event) {
  pollfd wanted{.fd = socket, .events = event};
  if (::poll(&wanted, 1, kPatienceMs) == 0) fail("does not answer");
}

std::string word(std::string_view text) { return replace_all(replace_all(text, "\\", "\\\\"), " ", "\\ "); }

}  // namespace

Chirp::Chirp() {
  const std::string config = os::read_file_or_empty(os::environment_value("_CONDOR_CHIRP_CONFIG"));
  const std::vector<std::string_view> parts = words(config);
  if (parts.size() != 3) fail("is turned off");
  socket_ = os::start_connecting(std::string(parts[0]), parse_integer(parts[1]).value_or(0));
  if (socket_) await(socket_.get(), POLLOUT);
  if (!socket_ || os::connect_error(socket_.get()) != 0) fail("cannot be reached");
  require(std::format("cookie {}", parts[2]));
}

void Chirp::put(const std::string& path, std::string_view content) {
  const int64_t file = require(std::format("open {}.part wct {}", word(path), kOwnerOnly));
  read_line();  // The file's status.
  require(std::format("write {} {}", file, content.size()), content);
  require(std::format("close {}", file));
  require(std::format("rename {0}.part {0}", word(path)));
}

std::optional<std::string> Chirp::get(const std::string& path) {
  const int64_t size = ask("getfile " + word(path));
  if (size == kNoSuchFile) return std::nullopt;
  if (size < 0) fail(std::format("refused to read {} (error {})", path, size));
  return read_bytes(size);
}

std::optional<Chirp::Part> Chirp::read_part(const std::string& path, int64_t offset, int64_t most) {
  const int64_t file = ask(std::format("open {} r 0", word(path)));
  if (file < 0) return std::nullopt;
  // Device, inode, mode, links, user, group, device type, size and more.
  const std::string status = read_line();
  Part part{.file_size = parse_integer(words(status).at(7)).value_or(0)};
  if (part.file_size > offset) {
    require(std::format("lseek {} {} {}", file, offset, SEEK_SET));
    part.bytes = read_bytes(require(std::format("read {} {}", file, std::min(most, part.file_size - offset))));
  }
  require(std::format("close {}", file));
  return part;
}

int64_t Chirp::ask(const std::string& request, std::string_view content) {
  if (os::write_all(socket_.get(), std::format("{}\n{}", request, content)) != 0) fail("hung up");
  const std::optional<int64_t> reply = parse_integer(trim(read_line()));
  if (!reply) fail("gave an answer that is no number");
  if (*reply == kOffline) throw SubmitHostGone();
  return *reply;
}

int64_t Chirp::require(const std::string& request, std::string_view content) {
  const int64_t reply = ask(request, content);
  if (reply < 0) fail(std::format("refused the request '{}' (error {})", words(request)[0], reply));
  return reply;
}

std::string Chirp::read_line() {
  while (!unread_.contains('\n')) receive_more();
  return read_bytes(unread_.find('\n') + 1);
}

std::string Chirp::read_bytes(size_t count) {
  while (unread_.size() < count) receive_more();
  std::string bytes = unread_.substr(0, count);
  unread_.erase(0, count);
  return bytes;
}

void Chirp::receive_more() {
  if (unread_.size() > kMostBytes) fail("sent more than 16 MiB");
  std::array<char, 16384> buffer{};
  await(socket_.get(), POLLIN);
  const ssize_t count = ::read(socket_.get(), buffer.data(), buffer.size());
  if (count <= 0) fail("hung up");
  unread_.append(buffer.data(), count);
}

void pause_after(std::chrono::nanoseconds waited, size_t node) {
  using namespace std::chrono_literals;
  std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>(waited / 32, 1ms, 1s) + 200us * node);
}

void obey_signals() {
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace muster::htcondor
