// Text for people and for programs.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace muster::cli {

using Row = std::vector<std::string>;

/// In columns that are as wide as they need be.
std::string table_text(std::span<const Row> rows);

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
