#include "launcher/wire/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "launcher/os/failure.hpp"
#include "launcher/wire/liveness.hpp"

namespace muster::wire {
namespace {

unsigned give_key(SSL* session, unsigned char* key, unsigned room) {
  const auto& ours = *static_cast<const std::string*>(SSL_get_app_data(session));
  if (ours.size() > room) return 0;
  std::copy(ours.begin(), ours.end(), key);
  return static_cast<unsigned>(ours.size());
}

SSL_CTX* make_context() {
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes with write(2).
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_SSL_STRINGS | OPENSSL_INIT_NO_ATEXIT, nullptr);
  SSL_CTX* made = SSL_CTX_new(TLS_method());
  // The group is pinned because a site's default can cost ten times as much.
  if (made == nullptr || SSL_CTX_set_min_proto_version(made, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(made, "TLS_AES_128_GCM_SHA256") != 1 || SSL_CTX_set1_groups_list(made, "X25519") != 1) {
    throw Failure("this host's OpenSSL lacks TLS 1.3 with AES-GCM and X25519");
  }
  SSL_CTX_set_num_tickets(made, 0);
  SSL_CTX_set_session_cache_mode(made, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_read_ahead(made, 1);
  SSL_CTX_set_options(made, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_clear_options(made, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
  SSL_CTX_set_mode(made,
                   SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_psk_server_callback(
      made, [](SSL* session, const char*, unsigned char* key, unsigned room) { return give_key(session, key, room); });
  SSL_CTX_set_psk_client_callback(
      made, [](SSL* session, const char*, char* name, unsigned name_room, unsigned char* key, unsigned room) {
        std::snprintf(name, name_room, "muster");
        return give_key(session, key, room);
      });
  return made;
}

SSL_CTX* context() {
  static SSL_CTX* const shared = make_context();
  return shared;
}

}  // namespace

class TlsStream : public Stream {
 public:
  TlsStream(os::Fd connected, std::string key)
      : Stream(std::move(connected)), key_(std::move(key)), session_(SSL_new(context()), SSL_free) {
    if (key_.size() < kKeyBytes) throw Failure("a link's key is too short");
    if (!session_ || SSL_set_fd(session(), socket()) != 1) throw Failure("cannot start a TLS session");
    SSL_set_app_data(session(), &key_);
    tune_connection(socket());
  }

  SSL* session() const { return session_.get(); }

  Progress read(std::span<char> buffer, std::vector<os::Fd>& /*descriptors*/) override {
    Progress total;
    while (total.bytes < buffer.size()) {
      const std::span<char> room = buffer.subspan(total.bytes);
      Progress step = outcome_of(SSL_read(session(), room.data(), clamped(room.size())));
      const bool more = step.bytes > 0;
      step.bytes += total.bytes;
      total = std::move(step);
      if (!more) break;
    }
    return total;
  }

  Progress write(std::string_view bytes, std::span<const os::Fd> /*descriptors*/) override {
    return outcome_of(SSL_write(session(), bytes.data(), clamped(bytes.size())));
  }

  bool is_remote() const override { return true; }
  bool has_buffered_input() const override { return SSL_has_pending(session()) == 1; }

 private:
  static int clamped(size_t size) { return static_cast<int>(std::min<size_t>(size, INT_MAX)); }

  Progress outcome_of(int result) const {
    if (result > 0) return progress_of(result);
    const int error = SSL_get_error(session(), result);
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) return {};
    Progress end = error == SSL_ERROR_SSL ? Progress{.closed = true, .fault = "its data was changed on the way"}
                                          : progress_of(error == SSL_ERROR_SYSCALL ? -1 : 0);
    end.closed = true;
    ERR_clear_error();
    return end;
  }

  std::string key_;
  std::unique_ptr<SSL, decltype(&SSL_free)> session_;
};

void prepare_tls() { context(); }

void rehearse_tls() {
  os::EventLoop loop;
  auto [one, other] = os::make_socket_pair();
  os::set_nonblocking(one.get());
  os::set_nonblocking(other.get());
  const std::string key(kKeyBytes, 'k');
  std::vector<std::unique_ptr<Stream>> ends;
  const auto keep = [&](std::unique_ptr<Stream> end) {
    ends.push_back(std::move(end));
    if (ends.size() == 2) loop.stop();
  };
  const Handshake client(loop, std::move(one), Handshake::Role::kClient, key, keep);
  const Handshake server(loop, std::move(other), Handshake::Role::kServer, key, keep);
  loop.run();
}

Handshake::Handshake(os::EventLoop& loop, os::Fd socket, Role role, std::string key, OnDone on_done)
    : stream_(std::make_unique<TlsStream>(std::move(socket), std::move(key))),
      watch_(std::make_unique<os::Watch>(loop, stream_->socket())),
      on_done_(std::move(on_done)) {
  (role == Role::kClient ? SSL_set_connect_state : SSL_set_accept_state)(stream_->session());
  watch_->when_writable([this] { advance(); });
}

Handshake::~Handshake() = default;

void Handshake::advance() {
  ERR_clear_error();
  const int result = SSL_do_handshake(stream_->session());
  const int error = SSL_get_error(stream_->session(), result);
  if (error == SSL_ERROR_WANT_READ) return watch_->when_readable([this] { advance(); });
  if (error == SSL_ERROR_WANT_WRITE) return watch_->when_writable([this] { advance(); });
  ERR_clear_error();
  watch_.reset();
  // A handshake can also succeed on a certificate, which proves nothing here. Only the key counts as "reused".
  if (result != 1 || SSL_session_reused(stream_->session()) != 1) stream_.reset();
  std::exchange(on_done_, nullptr)(std::move(stream_));
}

}  // namespace muster::wire
