#include "launcher/wire/stream.hpp"

#include <cerrno>

#include "launcher/os/failure.hpp"
#include "launcher/os/socket.hpp"

namespace muster::wire {

Stream::Progress Stream::progress_of(ssize_t count) {
  if (count > 0) return {.bytes = static_cast<size_t>(count)};
  if (count == 0 || errno == ECONNRESET || errno == EPIPE) return {.closed = true};
  if (errno == EAGAIN) return {};
  return {.closed = true, .fault = error_text(errno)};
}

Stream::Progress Stream::read(std::span<char> buffer, std::vector<os::Fd>& descriptors) {
  return progress_of(os::receive_with_descriptors(socket(), buffer, descriptors));
}

Stream::Progress Stream::write(std::string_view bytes, std::span<const os::Fd> descriptors) {
  return progress_of(os::send_with_descriptors(socket(), bytes, descriptors));
}

}  // namespace muster::wire
