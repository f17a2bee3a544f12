#include "launcher/cli/table.hpp"

#include <algorithm>
#include <functional>
#include <print>
#include <utility>

namespace muster::cli {
namespace {

using os::Style;
using Widths = std::vector<size_t>;

constexpr size_t kGap = 2;
constexpr size_t kNarrowest = 8;

Widths natural_widths(std::span<const Row> rows) {
  Widths widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], os::width_of(row[i]));
  }
  return widths;
}

size_t line_width(const Widths& widths) {
  size_t sum = 0;
  for (const size_t width : widths) sum += width > 0 ? width + kGap : 0;
  return sum - std::min(sum, kGap);
}

/// A column that is left out has width 0.
Widths fitted_widths(const Widths& natural, std::span<const Column> columns, size_t room) {
  Widths widths = natural;
  std::vector<size_t> to_leave_out;
  for (size_t i = 0; i < widths.size(); ++i) {
    if (columns[i].least > 0) widths[i] = std::min(widths[i], columns[i].least);
    if (columns[i].dispensable > 0) to_leave_out.push_back(i);
  }
  std::ranges::sort(to_leave_out, std::greater(), [&](size_t i) { return columns[i].dispensable; });
  for (const size_t i : to_leave_out) {
    if (line_width(widths) > room) widths[i] = 0;
  }
  // A very narrow window takes more from those that can be cut.
  for (size_t i = 0; i < widths.size(); ++i) {
    while (columns[i].least > 0 && widths[i] > kNarrowest && line_width(widths) > room) --widths[i];
  }
  // The columns that were cut share what is left.
  for (size_t before = 0; before != line_width(widths);) {
    before = line_width(widths);
    for (size_t i = widths.size(); i-- > 0;) {
      if (widths[i] > 0 && widths[i] < natural[i] && line_width(widths) < room) ++widths[i];
    }
  }
  return widths;
}

Style style_of_state(std::string_view state) {
  if (state == "running" || state == "busy") return Style::kGreen;
  if (state == "held" || state == "down") return Style::kRed;
  return state == "removed" || state.starts_with("drain") ? Style::kYellow : Style::kPlain;
}

void append_row(std::string& text, const Row& row, const Widths& widths,
                const std::function<std::string(size_t, std::string)>& painted) {
  size_t gap = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    if (widths[i] == 0) continue;
    std::string cell = printable(os::shorten(row[i], widths[i]));
    const size_t spare = widths[i] - os::width_of(cell);
    if (!cell.empty()) text.append(std::exchange(gap, 0), ' ').append(painted(i, std::move(cell)));
    gap += spare + kGap;
  }
  text += '\n';
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(shown, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
  return shown;
}

std::string table_text(std::span<const Row> rows) { return table_text(rows, {}, {}); }

std::string table_text(std::span<const Row> rows, std::span<const Column> columns, const os::Terminal& terminal) {
  Widths widths = natural_widths(rows);
  if (terminal.columns > 0) widths = fitted_widths(widths, columns, terminal.columns);
  std::string text;
  for (const Row& row : rows) {
    append_row(text, row, widths, [&](size_t i, std::string cell) {
      if (!terminal.colour) return cell;
      const Style style = columns[i].is_state ? style_of_state(cell) : Style::kPlain;
      return terminal.paint(&row == rows.data() ? Style::kBold : style, cell);
    });
  }
  return text;
}

void AdPrinter::print(std::string_view ad) {
  if (json_) {
    std::print("{}\n{}", std::exchange(started_, true) ? "," : "[", ad);
  } else {
    std::println("{}", ad);
  }
}

void AdPrinter::finish() const {
  if (json_) std::print("{}", started_ ? "\n]\n" : "[]\n");
}

}  // namespace muster::cli
