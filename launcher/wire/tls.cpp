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

constexpr size_t kBulkBytes = size_t{48} << 10;
constexpr size_t kBatchBytes = size_t{256} << 10;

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

/// OpenSSL takes any error on the thread's queue for that of the latest call, and libssh2 leaves its own there.
void forget_errors() {
  if (ERR_peek_error() != 0) ERR_clear_error();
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
    forget_errors();
    Progress total = repeat(buffer.size(), [&](size_t done) {
      return outcome_of(SSL_read(session(), buffer.data() + done, clamped(buffer.size() - done)));
    });
    if (total.bytes >= kBulkBytes) start_batching();
    return total;
  }

  /// Bytes count as written once their records have left the batch. Until then the caller offers them again.
  Progress write(std::string_view bytes, std::span<const os::Fd> /*descriptors*/) override {
    forget_errors();
    const auto write_record = [&](size_t done) {
      return outcome_of(SSL_write(session(), bytes.data() + done, clamped(bytes.size() - done)));
    };
    if (bytes.size() >= kBulkBytes) start_batching();
    if (batch_ == nullptr) return write_record(0);
    if (batched_bytes_ == 0) {
      Progress sealed = repeat(std::min(bytes.size(), kBatchBytes), write_record);
      if (sealed.closed || sealed.bytes == 0) return sealed;
      batched_bytes_ = sealed.bytes;
    }
    if (BIO_flush(batch_) != 1) return progress_of(-1);
    return {.bytes = std::exchange(batched_bytes_, 0)};
  }

  bool is_remote() const override { return true; }
  bool has_buffered_input() const override {
    return SSL_has_pending(session()) == 1 || (batch_ != nullptr && BIO_pending(batch_) > 0);
  }

 private:
  static int clamped(size_t size) { return static_cast<int>(std::min<size_t>(size, INT_MAX)); }

  /// Until `size` bytes have moved, or a step moves none.
  template <typename Step>
  static Progress repeat(size_t size, Step take_step) {
    Progress total;
    while (total.bytes < size) {
      Progress step = take_step(total.bytes);
      const bool more = step.bytes > 0;
      step.bytes += total.bytes;
      total = std::move(step);
      if (!more) break;
    }
    return total;
  }

  /// OpenSSL makes a system call for each record of 16 kB, which costs the kernel more than the cipher costs us.
  void start_batching() {
    if (batch_ != nullptr) return;
    batch_ = BIO_new(BIO_f_buffer());
    BIO* plain = BIO_new_socket(socket(), BIO_NOCLOSE);
    if (batch_ == nullptr || plain == nullptr || BIO_set_buffer_size(batch_, kBatchBytes + kBulkBytes) != 1)
      throw std::bad_alloc();
    SSL_set_bio(session(), BIO_push(batch_, plain), batch_);
    SSL_set_read_ahead(session(), 0);
    SSL_clear_mode(session(), SSL_MODE_RELEASE_BUFFERS);
  }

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
  /// The session's buffer in both directions, once the link has carried much at a time.
  BIO* batch_ = nullptr;
  size_t batched_bytes_ = 0;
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
