#include "launcher/ssh/dialer.hpp"

#include <netdb.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <atomic>
#include <cerrno>
#include <thread>

#include "launcher/os/failure.hpp"

namespace muster::ssh {

constexpr std::chrono::seconds kTimeForOneOfSeveralAddresses{3};

/// getaddrinfo cannot be interrupted, so it gets a thread, which may outlive the dialer.
struct Dialer::Lookup {
  os::Fd done{check(::eventfd(0, EFD_CLOEXEC), "make an event descriptor")};
  std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> addresses{nullptr, ::freeaddrinfo};
  std::atomic<int> error = EAI_AGAIN;
};

Dialer::Dialer(os::EventLoop& loop, const Target& target, OnEnd on_end)
    : loop_(loop), on_end_(std::move(on_end)), lookup_(std::make_shared<Lookup>()), next_address_(loop) {
  std::thread([lookup = lookup_, name = target.host_name, port = target.port, family = target.address_family] {
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_family = family, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const int error = ::getaddrinfo(name.c_str(), std::to_string(port).c_str(), &hints, &found);
    lookup->addresses.reset(found);
    lookup->error = error;
    ::eventfd_write(lookup->done.get(), 1);
  }).detach();
  watch_.emplace(loop, lookup_->done.get()).when_readable([this, name = target.host_name] {
    if (lookup_->error == 0) return try_address(lookup_->addresses.get(), 0);
    on_end_({}, "Could not resolve hostname " + name + ": " + ::gai_strerror(lookup_->error));
  });
}

void Dialer::try_address(const addrinfo* address, int last_error) {
  watch_.reset();
  next_address_.cancel();
  if (address == nullptr) return on_end_({}, error_text(last_error));

  socket_.reset(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket_ || (::connect(socket_.get(), address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)) {
    return try_address(address->ai_next, errno);
  }
  if (address->ai_next != nullptr) {
    next_address_.start(kTimeForOneOfSeveralAddresses, [this, address] { try_address(address->ai_next, ETIMEDOUT); });
  }
  watch_.emplace(loop_, socket_.get()).when_writable([this, address] {
    int error = 0;
    socklen_t size = sizeof error;
    ::getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) return try_address(address->ai_next, error);
    watch_.reset();
    next_address_.cancel();
    on_end_(std::move(socket_), "");
  });
}

}  // namespace muster::ssh
