#include "launcher/agent/output_pipe.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "launcher/wire/output_cost.hpp"

namespace muster::agent {
namespace {

constexpr size_t kLongestWholeLine = size_t{1} << 20;
constexpr size_t kReadBytes = size_t{256} << 10;
constexpr size_t kDefaultPipeBytes = size_t{64} << 10;
constexpr std::chrono::milliseconds kPause{50};
constexpr std::chrono::milliseconds kLongerPause{200};

/// A buffered stream writes blocks at least this large, and cuts them anywhere. The rest of that line may take minutes,
/// and no one is waiting to see its start. A prompt or a progress bar is shorter, unless it came in one read with
/// the lines before it: then it shows by being on standard error, or by its rank waiting for an answer.
constexpr size_t kSmallestBlock = 1024;

}  // namespace

void OutputCredit::add(size_t bytes) {
  bytes_ += static_cast<int64_t>(bytes);
  if (!available()) return;
  for (OutputPipe* pipe : std::exchange(waiting_, {})) pipe->read_when_ready();
}

OutputPipe::OutputPipe(Setup setup, const mpi::Process& process, bool is_error, os::Fd source)
    : setup_(std::move(setup)), source_(std::move(source)), pause_(setup_.loop) {
  *message_.mutable_output()->mutable_process() = process;
  message_.mutable_output()->set_is_error(is_error);
  watch_.emplace(setup_.loop, source_.get());
  read_when_ready();
}

void OutputPipe::read_when_ready() {
  if (watch_) watch_->when_readable([this] { on_readable(); });
}

void OutputPipe::on_readable() {
  if (!setup_.credit.available() && !line_open_) return setup_.credit.wait(*this);
  read_once();
  read_when_ready();
}

bool OutputPipe::read_once() {
  static std::array<char, kReadBytes> buffer;
  const ssize_t count = ::read(source_.get(), buffer.data(), buffer.size());
  if (count <= 0) {
    if (count == 0 || errno != EAGAIN) end();  // A terminal's end reads as EIO.
    return false;
  }
  const std::string_view fresh(buffer.data(), count);
  if (fresh.size() == kDefaultPipeBytes && !std::exchange(enlarged_, true))
    ::fcntl(source_.get(), F_SETPIPE_SZ, kReadBytes);
  unsent_ += fresh;
  const size_t last_end = fresh.rfind('\n');
  if (setup_.only_writer || (last_end == std::string_view::npos && unsent_.size() > kLongestWholeLine)) {
    send(unsent_.size());
  } else if (last_end != std::string_view::npos) {
    send(unsent_.size() - (fresh.size() - last_end - 1));
  }
  cut_by_buffer_ = message_.output().is_error() ? fresh.size() % kSmallestBlock == 0 : fresh.size() >= kSmallestBlock;
  if (unsent_.empty() || (cut_by_buffer_ && !setup_.awaits_input)) {
    pause_.cancel();
  } else if (!pause_.running()) {
    pause_.start(kPause, [this] { on_pause(); });
  }
  return true;
}

void OutputPipe::on_pause() {
  int waiting = 0;
  ::ioctl(source_.get(), FIONREAD, &waiting);
  if (waiting > 0 || !setup_.credit.available() || (cut_by_buffer_ && !setup_.awaits_input())) {
    return pause_.start(kLongerPause, [this] { on_pause(); });
  }
  send(unsent_.size());
  line_open_ = true;
}

void OutputPipe::send(size_t count, bool ends) {
  // The two strings trade places, so that a long run of output is neither copied nor allocated again.
  std::string& data = *message_.mutable_output()->mutable_data();
  data.swap(unsent_);
  unsent_.assign(data, count);
  data.resize(count);
  message_.mutable_output()->set_ends(ends);
  setup_.credit.spend(wire::output_cost(count));
  setup_.leader.send(message_);
  line_open_ = false;
  pause_.cancel();
  silent_ = false;
}

void OutputPipe::drain() {
  // A bound, in case a process that could not be killed is still writing.
  for (int reads = 0; reads < 64 && !ended() && read_once(); ++reads) {
  }
  if (!ended()) end();
}

void OutputPipe::end() {
  if (!silent_ || !unsent_.empty()) send(unsent_.size(), true);
  watch_.reset();
  source_.reset();
  setup_.on_end();
}

}  // namespace muster::agent
