#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "launcher/streams/writer.hpp"

namespace muster::streams {

struct Piece {
  /// Any number that tells one rank from the others.
  int64_t writer = 0;
  bool is_error = false;
  std::string data;
  /// Put before each line.
  std::string label;
  /// Its stream has ended.
  bool ends = false;
  Receipt receipt;
};

/// Merges ranks' output into one destination. While one rank's line is open, the others wait. It does no I/O, and keeps
/// no time: its owner says when they have waited long enough.
///
/// The only bytes that it adds are labels, and a newline where two ranks' text would otherwise share a line.
class LineMerger {
 public:
  explicit LineMerger(std::function<void(std::string, Receipt)> write) : write_(std::move(write)) {}

  void add(Piece piece);
  bool is_holding() const { return !held_.empty(); }

  /// Changes whenever the line that others wait for does.
  uint64_t open_line_number() const { return opened_lines_; }

  /// Gives up on the open line.
  void break_line();

 private:
  struct OpenLine {
    int64_t writer = 0;
    bool is_error = false;
    bool abandoned = false;
  };

  bool may_pass(const Piece& piece) const;
  void pass(Piece piece);
  void pass_held();

  std::function<void(std::string, Receipt)> write_;
  std::optional<OpenLine> open_;
  uint64_t opened_lines_ = 0;
  std::deque<Piece> held_;
  /// It has no lines to keep whole.
  bool binary_ = false;
};

}  // namespace muster::streams
