#include "launcher/os/terminal.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <format>

#include "launcher/os/process.hpp"
#include "rank_mapper/text.hpp"

namespace muster::os {
namespace {

/// As much of its start as fits in so many cells.
std::string_view first_cells(std::string_view text, size_t cells) {
  size_t fitting = 0;
  for (size_t end = 1; end <= text.size(); ++end) {
    if (end < text.size() && (text[end] & 0xC0) == 0x80) continue;
    const size_t width = width_of(text.substr(fitting, end - fitting));
    if (width > cells) break;
    cells -= width;
    fitting = end;
  }
  return text.substr(0, fitting);
}

}  // namespace

Terminal terminal_of(int fd) {
  winsize size{};
  if (::ioctl(fd, TIOCGWINSZ, &size) != 0) return {};
  const bool redraws = environment_value("TERM") != "dumb";
  // A serial line does not know its size.
  return {size.ws_row > 0 ? size.ws_row : 24U, size.ws_col > 0 ? std::max<size_t>(size.ws_col, 20) : 80U, redraws,
          redraws && environment_value("NO_COLOR").empty()};
}

std::string Terminal::paint(Style style, std::string_view text) const {
  if (!colour || style == Style::kPlain) return std::string(text);
  return std::format("\033[{}m{}\033[0m", static_cast<int>(style), text);
}

std::string Terminal::wrap(std::string_view text, size_t indent, size_t start) const {
  if (columns == 0) return std::string(text);
  std::string wrapped;
  for (std::string_view line : split(text, '\n')) {
    for (; start + width_of(line) > columns; start = indent) {
      size_t space = line.rfind(' ', first_cells(line, columns - std::min(start, columns)).size());
      // A word that is longer than a line stays whole.
      const size_t word = line.find_first_not_of(' ');
      if (space == std::string_view::npos || space < word) space = line.find(' ', word);
      if (space == std::string_view::npos) break;
      wrapped.append(line.substr(0, line.find_last_not_of(' ', space) + 1)).append("\n").append(indent, ' ');
      line = trim(line.substr(space));
    }
    wrapped.append(line).append("\n");
    start = 0;
  }
  wrapped.pop_back();
  return wrapped;
}

size_t width_of(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return text.size();
  // std::format pads by cells, and knows which characters take two.
  return 2 * text.size() - std::formatted_size("{:{}}", text, text.size());
}

std::string shorten(std::string_view text, size_t width) {
  if (text.size() <= width || width_of(text) <= width) return std::string(text);
  const size_t dots = std::min<size_t>(width, 3);
  return std::string(first_cells(text, width - dots)).append(dots, '.');
}

}  // namespace muster::os
