#include "launcher/agent/rank_sockets.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace muster::agent {

InputPipe::InputPipe(os::EventLoop& loop, os::Fd sink, std::function<void(size_t)> on_written)
    : sink_(std::move(sink)), on_written_(std::move(on_written)) {
  os::set_nonblocking(sink_.get());
  watch_.emplace(loop, sink_.get());
}

void InputPipe::add(std::string_view bytes, bool ends) {
  if (!sink_) return;
  unwritten_ += bytes;
  ending_ = ends;
  write();
}

void InputPipe::write() {
  const ssize_t count = ::write(sink_.get(), unwritten_.data(), unwritten_.size());
  const bool broken = count < 0 && errno != EAGAIN;
  if (count > 0) {
    unwritten_.erase(0, count);
    on_written_(count);
  }
  if (broken || (ending_ && unwritten_.empty())) {
    watch_.reset();
    sink_.reset();
  } else if (!unwritten_.empty()) {
    watch_->when_writable([this] { write(); });
  }
}

PmiSocket::PmiSocket(os::EventLoop& loop, os::Fd socket, std::function<bool(std::string_view)> on_bytes)
    : socket_(std::move(socket)), on_bytes_(std::move(on_bytes)) {
  watch_.emplace(loop, socket_.get()).when_readable([this] { read(); });
}

void PmiSocket::send(std::string_view line) { ::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL); }

void PmiSocket::read() {
  if (!socket_) return;
  std::array<char, 4096> buffer;
  const ssize_t count = ::read(socket_.get(), buffer.data(), buffer.size());
  if (count > 0 ? on_bytes_({buffer.data(), static_cast<size_t>(count)}) : count < 0 && errno == EAGAIN) {
    return watch_->when_readable([this] { read(); });
  }
  watch_.reset();
  socket_.reset();
}

}  // namespace muster::agent
