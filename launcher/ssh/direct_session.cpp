#include "launcher/ssh/direct_session.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <cstring>
#include <format>

#include "launcher/os/failure.hpp"
#include "rank_mapper/text.hpp"

namespace muster::ssh {
namespace {

constexpr int kKeepAliveSeconds = 60;
constexpr size_t kChunkBytes = size_t{16} << 10;

void set_option(const os::Fd& socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

}  // namespace

DirectSession::DirectSession(os::EventLoop& loop, KnownHosts& known_hosts, Target target, std::string_view command,
                             std::string_view input, Events events)
    : loop_(loop),
      known_hosts_(known_hosts),
      target_(std::move(target)),
      command_(command),
      unsent_input_(input),
      events_(std::move(events)),
      login_(loop, target_, [this] { advance(); }),
      connect_deadline_(loop),
      next_round_(loop) {}

DirectSession::~DirectSession() {
  if (session_ == nullptr) return;
  if (step_ != Step::handshake) libssh2_session_disconnect(session_, "done");
  // Freeing waits for the host's goodbye unless the socket has failed.
  ::shutdown(socket_.get(), SHUT_RDWR);
  libssh2_session_free(session_);
}

void DirectSession::start(std::chrono::seconds connect_timeout) {
  const std::optional<std::string> host_key_type = known_hosts_.type_to_request(target_);
  if (!host_key_type || !login_.worth_trying()) return events_.on_doubt();

  const auto fail = [this](const std::string& cause) {
    connect_deadline_.cancel();
    events_.on_failure(cause);
  };
  connect_deadline_.start(connect_timeout, [this, fail, connect_timeout] {
    stop();
    dialer_.reset();
    fail(std::format("no answer from {} port {} in {} s", target_.host_name, target_.port, connect_timeout.count()));
  });
  dialer_.emplace(loop_, target_, [this, fail, type = *host_key_type](os::Fd socket, const std::string& cause) {
    socket ? begin_handshake(std::move(socket), type) : fail(cause);
  });
}

void DirectSession::begin_handshake(os::Fd socket, const std::string& host_key_type) {
  socket_ = std::move(socket);
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket_, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveSeconds);
  watch_.emplace(loop_, socket_.get());

  // The library's start-up happens here, where it overlaps with sshd's.
  session_ = libssh2_session_init();
  if (session_ == nullptr) throw std::bad_alloc();
  libssh2_session_set_blocking(session_, 0);
  const std::string ciphers = join(target_.ciphers, ",");
  const std::string macs = join(target_.macs, ",");
  const std::pair<int, std::string> preferences[] = {{LIBSSH2_METHOD_KEX, join(target_.key_exchanges, ",")},
                                                     {LIBSSH2_METHOD_HOSTKEY, host_key_type},
                                                     {LIBSSH2_METHOD_CRYPT_CS, ciphers},
                                                     {LIBSSH2_METHOD_CRYPT_SC, ciphers},
                                                     {LIBSSH2_METHOD_MAC_CS, macs},
                                                     {LIBSSH2_METHOD_MAC_SC, macs}};
  for (const auto& [method, names] : preferences) {
    if (libssh2_session_method_pref(session_, method, names.c_str()) != 0) return events_.on_doubt();
  }
  advance();
}

void DirectSession::advance() {
  int result = 0;
  while (step_ != Step::ended && (result = take_step()) == 0) step_ = static_cast<Step>(static_cast<int>(step_) + 1);
  if (result == LIBSSH2_ERROR_EAGAIN) return wait_for_socket();
  stop();
  if (step_ == Step::ended) return events_.on_exit(exit_code());
  if (step_ < Step::send_command) return events_.on_doubt();
  events_.on_failure(result == LIBSSH2_ERROR_CHANNEL_REQUEST_DENIED ? "sshd refused to run a command"
                                                                    : "the connection was closed or broke");
}

int DirectSession::take_step() {
  switch (step_) {
    case Step::handshake:
      return shake_hands();
    case Step::log_in:
      return login_.advance(session_);
    case Step::open_channel:
      channel_ = libssh2_channel_open_session(session_);
      return channel_ != nullptr ? 0 : libssh2_session_last_errno(session_);
    case Step::send_command:
      return libssh2_channel_process_startup(channel_, "exec", std::strlen("exec"), command_.data(), command_.size());
    case Step::exchange:
      return exchange();
    default:
      return libssh2_channel_wait_closed(channel_);
  }
}

int DirectSession::shake_hands() {
  if (const int result = libssh2_session_handshake(session_, socket_.get()); result != 0) return result;
  connect_deadline_.cancel();
  size_t size = 0;
  const char* key = libssh2_session_hostkey(session_, &size, nullptr);
  return key != nullptr && known_hosts_.accepts(target_, {key, size}) ? 0 : LIBSSH2_ERROR_KNOWN_HOSTS;
}

/// One round of input and output. Reading also answers sshd's keep-alives and changes of key.
int DirectSession::exchange() {
  const size_t unsent_before = unsent_input_.size();
  const int sent = send_input();
  // A half-sent packet must be finished before any other call.
  const bool half_sent = (libssh2_session_block_directions(session_) & LIBSSH2_SESSION_BLOCK_OUTBOUND) != 0;
  if (sent < 0 && (sent != LIBSSH2_ERROR_EAGAIN || half_sent)) return sent;

  const unsigned long room_before = libssh2_channel_window_write(channel_);
  for (const int result : {receive(0, events_.on_output), receive(SSH_EXTENDED_DATA_STDERR, events_.on_errors)}) {
    if (result < 0 && result != LIBSSH2_ERROR_EAGAIN) return result;
  }
  // A command may close its output and still be owed input.
  if (libssh2_channel_eof(channel_) == 1 && (input_ended_ || libssh2_channel_wait_closed(channel_) == 0)) return 0;

  // Any call may take packets off the socket for another, and then the socket no longer signals them.
  unsigned long unread = 0;
  libssh2_channel_window_read_ex(channel_, &unread, nullptr);
  if (unread != 0 || unsent_input_.size() != unsent_before || libssh2_channel_window_write(channel_) != room_before) {
    next_round_.start({}, [this] { advance(); });
  }
  return LIBSSH2_ERROR_EAGAIN;
}

int DirectSession::send_input() {
  if (!unsent_input_.empty()) {
    const ssize_t count =
        libssh2_channel_write(channel_, unsent_input_.data(), std::min(unsent_input_.size(), kChunkBytes));
    if (count < 0) return static_cast<int>(count);
    unsent_input_.remove_prefix(count);
  }
  if (!unsent_input_.empty() || input_ended_) return 0;
  const int result = libssh2_channel_send_eof(channel_);
  input_ended_ = result == 0;
  return result;
}

int DirectSession::receive(int stream, const std::function<void(std::string_view)>& deliver) {
  std::array<char, kChunkBytes> buffer{};
  const ssize_t count = libssh2_channel_read_ex(channel_, stream, buffer.data(), buffer.size());
  if (count > 0) deliver({buffer.data(), static_cast<size_t>(count)});
  return static_cast<int>(count);
}

int DirectSession::exit_code() const {
  char* name = nullptr;
  libssh2_channel_get_exit_signal(channel_, &name, nullptr, nullptr, nullptr, nullptr, nullptr);
  if (name == nullptr) return libssh2_channel_get_exit_status(channel_);
  int signal = SIGSYS;
  while (signal > 0 && std::strcmp(sigabbrev_np(signal), name) != 0) --signal;
  libssh2_free(session_, name);
  return exit_code::kSignalBase + signal;
}

void DirectSession::wait_for_socket() {
  // Each delayed acknowledgement would stall sshd's next small packet by 40 ms, and the kernel keeps resetting this.
  set_option(socket_, IPPROTO_TCP, TCP_QUICKACK, 1);
  const os::Callback resume = login_.waits_for_agent() ? os::Callback() : [this] { advance(); };
  const bool sending = (libssh2_session_block_directions(session_) & LIBSSH2_SESSION_BLOCK_OUTBOUND) != 0;
  watch_->when_readable(sending ? nullptr : resume);
  watch_->when_writable(sending ? resume : nullptr);
}

void DirectSession::stop() {
  watch_.reset();
  connect_deadline_.cancel();
  next_round_.cancel();
}

}  // namespace muster::ssh
