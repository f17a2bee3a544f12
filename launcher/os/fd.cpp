#include "launcher/os/fd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <format>

#include "launcher/os/failure.hpp"
#include "rank_mapper/input_error.hpp"

namespace muster::os {

void Fd::reset(int number) {
  if (number_ >= 0) ::close(number_);
  number_ = number;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

std::pair<Fd, Fd> make_socket_pair() {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd duplicate(int fd) { return Fd(check(::fcntl(fd, F_DUPFD_CLOEXEC, 3), "duplicate a descriptor")); }

Fd open_file(const std::string& path, int flags, int mode) {
  const std::string action = "open " + path;
  return Fd(check(::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode), action));
}

void set_nonblocking(int fd) { ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK); }

int write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd wanted{fd, POLLOUT, 0};
      ::poll(&wanted, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

std::string read_all(int fd, const std::string& name, size_t limit) {
  std::string bytes;
  std::array<char, 16384> buffer;
  while (const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()))) {
    if (count < 0) throw InputError(std::format("cannot read {}: {}", name, error_text(errno)));
    bytes.append(buffer.data(), count);
    if (bytes.size() > limit) {
      throw InputError(
          std::format("{} is over the limit of {} kB; check that it is the right file", name, limit >> 10));
    }
  }
  return bytes;
}

std::string read_file(const std::string& path, size_t limit) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file) throw InputError(std::format("cannot read {}: {}", path, error_text(errno)));
  return read_all(file.get(), path, limit);
}

std::string read_file_or_empty(const std::string& path) {
  if (::access(path.c_str(), R_OK) != 0) return {};  // The usual case, and a first throw costs a millisecond.
  try {
    return read_file(path);
  } catch (const InputError&) {
    return {};
  }
}

static void put_in_file(const std::string& path, std::string_view bytes, int flags, int mode) {
  const Fd file = open_file(path, O_WRONLY | O_CREAT | flags, mode);
  if (const int error = write_all(file.get(), bytes)) {
    throw Failure(std::format("cannot write {}: {}", path, error_text(error)));
  }
}

void write_file(const std::string& path, std::string_view bytes, int mode) { put_in_file(path, bytes, O_TRUNC, mode); }
void append_to_file(const std::string& path, std::string_view bytes) { put_in_file(path, bytes, O_APPEND, 0666); }

void fill_standard_descriptors() {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) check(::open("/dev/null", O_RDWR), "open /dev/null");
  }
}

}  // namespace muster::os
