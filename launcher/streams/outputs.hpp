#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <string>

#include "launcher/streams/line_merger.hpp"

namespace muster::streams {

/// Where one stream of one rank goes.
struct Destination {
  /// If empty, `descriptor`.
  std::string path;
  int descriptor = -1;
  std::string label;
  /// Keep what the file holds.
  bool append = false;
  bool make_folders = false;
};

/// A job's open destinations. Those that are one file, under whatever names, share one writer.
class Outputs {
 public:
  class Sink;

  /// `on_error` gets a destination's name and an errno.
  Outputs(os::EventLoop& loop, std::function<void(const std::string&, int)> on_error);
  ~Outputs();

  /// Throws a Failure if it cannot be opened.
  Sink& open(const Destination& destination);

  static void write(Sink& sink, Piece piece);

  /// Stops waiting for open lines, and calls back once all that was given has been written.
  void flush(os::Callback on_done);

 private:
  void count_written();

  os::EventLoop& loop_;
  std::function<void(const std::string&, int)> on_error_;
  std::map<std::string, Sink*> by_name_;
  size_t unwritten_ = 0;
  os::Callback on_flushed_;
  os::Timer flushed_;
  std::map<std::pair<dev_t, ino_t>, std::unique_ptr<Sink>> by_file_;
};

}  // namespace muster::streams
