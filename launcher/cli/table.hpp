// Text for people and for programs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "launcher/os/terminal.hpp"

namespace muster::cli {

using Row = std::vector<std::string>;

/// In columns that are as wide as they need be.
std::string table_text(std::span<const Row> rows);

/// How a column gives way in a narrow window.
struct Column {
  /// The width to which it may be cut. 0: it is never cut.
  size_t least = 0;
  /// Where cutting is not enough, columns are left out, the highest number first. 0: it stays.
  int dispensable = 0;
  /// Its cells are states, each with its colour.
  bool is_state = false;
};

/// The same under a row of headings, and on a terminal no wider than that.
std::string table_text(std::span<const Row> rows, std::span<const Column> columns, const os::Terminal& terminal);

/// With '?' for control characters, so that one user's text cannot drive another's terminal.
std::string printable(std::string_view text);

/// Prints ads as a JSON array, or with a blank line after each.
class AdPrinter {
 public:
  explicit AdPrinter(bool json) : json_(json) {}
  void print(std::string_view ad);
  void finish() const;

 private:
  bool json_;
  bool started_ = false;
};

}  // namespace muster::cli
