// How text should look where it is going. Into a file or a pipe it has no colour, and lines keep their length.
#pragma once

#include <string>
#include <string_view>

namespace muster::os {

enum class Style { kPlain = 0, kBold = 1, kFaint = 2, kRed = 31, kGreen = 32, kYellow = 33, kCyan = 36 };

struct Terminal {
  /// Both are 0 if it is no terminal.
  size_t rows = 0;
  size_t columns = 0;
  /// It can move its cursor, as one with TERM=dumb cannot.
  bool redraws = false;
  bool colour = false;

  std::string paint(Style style, std::string_view text) const;

  /// Breaks lines that are too long at spaces. `start` is the column where the text begins, and `indent` where the
  /// parts that were broken off do.
  std::string wrap(std::string_view text, size_t indent, size_t start = 0) const;
};

Terminal terminal_of(int fd);

/// In characters of UTF-8.
size_t width_of(std::string_view text);

/// At most `width` characters, the last of them dots if any were left out.
std::string shorten(std::string_view text, size_t width);

}  // namespace muster::os
