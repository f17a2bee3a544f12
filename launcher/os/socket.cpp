#include "launcher/os/socket.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <format>
#include <memory>

#include "launcher/os/failure.hpp"

namespace muster::os {
namespace {

constexpr size_t kMostDescriptors = 8;
using ControlBuffer = std::array<cmsghdr, 4>;
static_assert(sizeof(ControlBuffer) >= CMSG_SPACE(kMostDescriptors * sizeof(int)));

template <typename Address>
sockaddr* generic(Address& address) {
  return reinterpret_cast<sockaddr*>(&address);
}

/// An address holds only 107 bytes of path, so it names the folder by a descriptor.
struct UnixAddress {
  explicit UnixAddress(const std::filesystem::path& path)
      : folder(::open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {
    std::format("/proc/self/fd/{}/{}", folder.get(), path.filename().string())
        .copy(address.sun_path, sizeof address.sun_path - 1);
  }

  Fd folder;
  sockaddr_un address{AF_UNIX, {}};
};

Fd unix_socket() { return Fd(check(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket")); }

Fd abstract_socket(const std::string& name, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{AF_UNIX, {}};
  const size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  Fd socket = unix_socket();
  return attach(socket.get(), generic(address), offsetof(sockaddr_un, sun_path) + 1 + length) == 0 ? std::move(socket)
                                                                                                   : Fd();
}

void set_option(const Fd& socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

sockaddr_storage address_of(int socket, int (*query)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  query(socket, generic(address), &size);
  return address;
}

std::span<uint8_t> address_bytes(sockaddr* address) {
  if (address->sa_family == AF_INET) {
    return {reinterpret_cast<uint8_t*>(&reinterpret_cast<sockaddr_in*>(address)->sin_addr), sizeof(in_addr)};
  }
  return reinterpret_cast<sockaddr_in6*>(address)->sin6_addr.s6_addr;
}

std::string network_of(const ifaddrs& entry) {
  const std::span<uint8_t> address = address_bytes(entry.ifa_addr);
  const std::span<uint8_t> mask = address_bytes(entry.ifa_netmask);
  int prefix = 0;
  for (size_t i = 0; i < mask.size(); ++i) {
    prefix += std::popcount(mask[i]);
    mask[i] &= address[i];
  }
  return std::format("{}/{}", format_address(entry.ifa_netmask), prefix);
}

}  // namespace

Fd listen_unix(const std::string& path, int mode) {
  const std::string action = "listen at " + path;
  UnixAddress place(path);
  check(place.folder.get(), action);
  Fd socket = unix_socket();
  ::unlink(path.c_str());
  check(::bind(socket.get(), generic(place.address), sizeof place.address), action);
  check(::chmod(path.c_str(), mode), action);
  check(::listen(socket.get(), SOMAXCONN), action);
  return socket;
}

Fd connect_unix(const std::string& path) {
  Fd socket = unix_socket();
  UnixAddress place(path);
  if (place.folder && ::connect(socket.get(), generic(place.address), sizeof place.address) == 0) return socket;
  if (errno == ENOENT || errno == ECONNREFUSED || errno == ENOTDIR) return {};
  throw_errno("connect to " + path);
}

Fd listen_abstract(const std::string& name) {
  Fd socket = abstract_socket(name, ::bind);
  return socket && ::listen(socket.get(), SOMAXCONN) == 0 ? std::move(socket) : Fd();
}

Fd connect_abstract(const std::string& name) { return abstract_socket(name, ::connect); }

Fd listen_tcp(Reach reach, uint16_t port) {
  const std::string action = std::format("listen on TCP port {}", port);
  sockaddr_in6 both{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  sockaddr_in four{AF_INET, htons(port), {htonl(reach == Reach::kLoopback ? INADDR_LOOPBACK : INADDR_ANY)}};
  Fd socket(reach == Reach::kLoopback ? -1 : ::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const bool has_ipv6 = static_cast<bool>(socket);
  if (has_ipv6) {
    set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  } else {
    socket.reset(check(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), action));
  }
  if (port != 0) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  check(has_ipv6 ? ::bind(socket.get(), generic(both), sizeof both) : ::bind(socket.get(), generic(four), sizeof four),
        action);
  check(::listen(socket.get(), SOMAXCONN), action);
  return socket;
}

Fd start_connecting(const std::string& address, uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
    errno = EINVAL;
    return {};
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (socket && ::connect(socket.get(), found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS) return {};
  return socket;
}

int connect_error(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

uint16_t local_port(int socket) {
  sockaddr_storage address = address_of(socket, ::getsockname);
  return ntohs(reinterpret_cast<sockaddr_in*>(&address)->sin_port);  // At the same place in both families.
}

std::string peer_address(int socket) {
  sockaddr_storage address = address_of(socket, ::getpeername);
  return format_address(generic(address));
}

std::string format_address(const sockaddr* address) {
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(address, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  std::string_view numeric = text.data();
  constexpr std::string_view kMapped = "::ffff:";
  if (numeric.starts_with(kMapped) && numeric.contains('.')) numeric.remove_prefix(kMapped.size());
  return std::string(numeric);
}

std::vector<Interface> network_interfaces() {
  ifaddrs* list = nullptr;
  check(::getifaddrs(&list), "list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(list, ::freeifaddrs);
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
    if (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6) continue;
    std::string address = format_address(entry->ifa_addr);
    if (!address.starts_with("fe80:")) interfaces.push_back({entry->ifa_name, std::move(address), network_of(*entry)});
  }
  return interfaces;
}

ssize_t send_with_descriptors(int socket, std::string_view bytes, std::span<const Fd> descriptors) {
  iovec piece{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &piece, .msg_iovlen = 1};
  ControlBuffer control{};
  if (descriptors.size() > kMostDescriptors) throw Failure("too many descriptors for one message");
  if (!descriptors.empty()) {
    static_assert(sizeof(Fd) == sizeof(int));
    message.msg_control = control.data();
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    *header = {CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), static_cast<const void*>(descriptors.data()), descriptors.size_bytes());
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket, &message, MSG_NOSIGNAL));
}

ssize_t receive_with_descriptors(int socket, std::span<char> buffer, std::vector<Fd>& descriptors) {
  iovec piece{buffer.data(), buffer.size()};
  ControlBuffer control{};
  msghdr message{.msg_iov = &piece, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = sizeof control};
  const ssize_t count = TEMP_FAILURE_RETRY(::recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
  const cmsghdr* header = count >= 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    for (size_t offset = 0; CMSG_LEN(offset) < header->cmsg_len; offset += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(header) + offset, sizeof number);
      descriptors.emplace_back(number);
    }
  }
  return count;
}

Acceptor::Acceptor(EventLoop& loop, Fd listener, std::function<void(Fd)> on_connection)
    : listener_(std::move(listener)),
      watch_(loop, listener_.get()),
      retry_(loop),
      on_connection_(std::move(on_connection)) {
  watch_.when_readable([this] { accept_one(); });
}

void Acceptor::accept_one() {
  Fd connection(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!connection && (errno == EMFILE || errno == ENFILE)) {
    // The connection stays pending, so waiting on the socket would spin.
    return retry_.start(std::chrono::milliseconds(100), [this] { accept_one(); });
  }
  watch_.when_readable([this] { accept_one(); });
  if (connection) on_connection_(std::move(connection));
}

}  // namespace muster::os
