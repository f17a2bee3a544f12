#pragma once

#include <deque>
#include <optional>

#include "launcher/wire/job.pb.h"
#include "launcher/wire/link.hpp"

namespace muster::agent {

class OutputPipe;

/// The output that the leader is ready to take from this host. With none left, pipes fill and ranks wait.
class OutputCredit {
 public:
  bool available() const { return bytes_ > 0; }
  void spend(size_t bytes) {
    bytes_ -= static_cast<int64_t>(bytes);
    spent_ += bytes;
  }
  uint64_t spent() const { return spent_; }
  void add(size_t bytes);
  void wait(OutputPipe& pipe) {
    waiting_.push_back(&pipe);
    ran_out_ = true;
  }

  /// Whether a pipe has had to wait since this was last asked.
  bool ran_out() { return std::exchange(ran_out_, !waiting_.empty()); }

 private:
  int64_t bytes_ = 0;
  uint64_t spent_ = 0;
  bool ran_out_ = false;
  std::deque<OutputPipe*> waiting_;
};

/// Carries one stream of one rank to the leader, in whole lines.
class OutputPipe {
 public:
  struct Setup {
    os::EventLoop& loop;
    wire::Link& leader;
    OutputCredit& credit;
    /// No other rank could write between the parts of a line.
    bool only_writer;
    os::Callback on_end;
    /// Whether the rank is waiting for input. Empty if it gets none.
    std::function<bool()> awaits_input;
  };

  OutputPipe(Setup setup, const mpi::Process& process, bool is_error, os::Fd source);

  bool ended() const { return !source_; }
  void read_when_ready();

  /// Sends all that is there now, credit or not, and ends the stream.
  void drain();

 private:
  void on_readable();
  /// False if there was nothing to read.
  bool read_once();
  void send(size_t count, bool ends = false);
  void on_pause();
  void end();

  Setup setup_;
  wire::ToLeader message_;
  os::Fd source_;
  std::optional<os::Watch> watch_;
  os::Timer pause_;
  std::string unsent_;
  /// The leader holds other ranks back until this line ends, so its end must not wait for the credit that they use.
  bool line_open_ = false;
  /// The unsent text looks like the start of a line that a buffer has cut, and not like a prompt.
  bool cut_by_buffer_ = false;
  bool enlarged_ = false;
  bool silent_ = true;
};

}  // namespace muster::agent
