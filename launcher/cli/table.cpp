#include "launcher/cli/table.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace muster::cli {
namespace {

size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(
      shown, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
  return shown;
}

std::string table_text(std::span<const Row> rows) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const Row& row : rows) {
    size_t gap = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      if (!row[i].empty()) text.append(std::exchange(gap, 0), ' ').append(printable(row[i]));
      gap += widths[i] - width_of(row[i]) + 2;
    }
    text += '\n';
  }
  return text;
}

void AdPrinter::print(std::string_view ad) {
  if (json_) {
    fmt::print("{}\n{}", std::exchange(started_, true) ? "," : "[", ad);
  } else {
    fmt::print("{}\n", ad);
  }
}

void AdPrinter::finish() const {
  if (json_) fmt::print("{}", started_ ? "\n]\n" : "[]\n");
}

}  // namespace muster::cli
