#include "launcher/submit/source.hpp"

#include <algorithm>
#include <format>

#include "launcher/classad/node.hpp"
#include "rank_mapper/lines.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {

std::string Line::message(std::string_view problem) const {
  return number > 0 ? std::format("{}:{}: {}", file, number, problem) : std::format("{}: {}", file, problem);
}

std::string Line::message(std::string_view problem, size_t offset) const {
  return message(problem) + "\n" + classad::text_with_caret(text, offset);
}

void Line::fail(std::string_view problem, size_t offset) const { throw InputError(message(problem, offset)); }

LineReader::LineReader(std::string text, std::string file) : text_(std::move(text)), file_(std::move(file)) {
  at_ = text_.size() - text_of_file(text_, file_).size();
}

std::optional<Line> LineReader::next_line() {
  if (at_ >= text_.size()) return std::nullopt;
  std::string_view rest = std::string_view(text_).substr(at_);
  Line line{file_, ++number_, std::string(take_line(rest))};
  at_ = text_.size() - rest.size();
  return line;
}

std::optional<Line> LineReader::next_statement() {
  std::optional<Line> line = next_line();
  while (line && (line->text.empty() || line->text[0] == '#')) line = next_line();
  for (bool continues = line && line->text.ends_with('\\'); continues;) {
    if (line->text.ends_with('\\')) line->text.pop_back();
    const std::optional<Line> more = next_line();
    continues = more && more->text.ends_with('\\');
    if (more && !more->text.starts_with('#')) line->text += more->text;
  }
  if (line && line->text.size() > kMaxValueBytes) line->fail("the line is longer than 1 MiB");
  return line;
}

void Notes::add(std::string note) {
  constexpr size_t kMaxNotes = 30;
  if (std::ranges::contains(notes_, note)) return;
  overflowed_ = notes_.size() == kMaxNotes;
  if (!overflowed_) notes_.push_back(std::move(note));
}

std::vector<std::string> Notes::take() {
  if (overflowed_) notes_.emplace_back("further notes are not shown");
  return std::move(notes_);
}

bool IgnoringCase::operator()(std::string_view left, std::string_view right) const {
  return classad::compare_ignoring_case(left, right) < 0;
}

std::string shown(std::string_view text) {
  constexpr size_t kMaxShown = 200;
  return std::format("'{}{}'", text.substr(0, kMaxShown), text.size() > kMaxShown ? "..." : "");
}

std::string absolute_path(std::string_view folder, std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  while (path.starts_with("./")) path.remove_prefix(std::min(path.find_first_not_of('/', 1), path.size()));
  std::string joined(folder);
  if (path.empty() || path == ".") return joined;
  if (!joined.ends_with('/')) joined += '/';
  return joined.append(path);
}

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }
std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace muster::submit
