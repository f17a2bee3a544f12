// The lines of a submit file, and messages that point into them.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace muster::submit {

constexpr size_t kMaxFileBytes = size_t{32} << 20;
constexpr size_t kMaxValueBytes = size_t{1} << 20;
constexpr int64_t kMaxNodes = 100'000;

struct Line {
  std::string file;
  /// Zero for text that is in no file.
  int number = 0;
  std::string text;

  /// "FILE:LINE: problem"
  std::string message(std::string_view problem) const;
  /// The same, over the text with a caret at `offset`.
  std::string message(std::string_view problem, size_t offset) const;
  [[noreturn]] void fail(std::string_view problem, size_t offset = 0) const;
};

class LineReader {
 public:
  LineReader(std::string text, std::string file);

  /// The next line that is not empty or a comment, trimmed, with its continuation lines joined on.
  std::optional<Line> next_statement();
  /// The next line, trimmed and otherwise as it is.
  std::optional<Line> next_line();

 private:
  std::string text_;
  std::string file_;
  size_t at_ = 0;
  int number_ = 0;
};

/// Remarks for the user, each made once, and few enough to read.
class Notes {
 public:
  void add(std::string note);
  std::vector<std::string> take();

 private:
  std::vector<std::string> notes_;
  bool overflowed_ = false;
};

struct IgnoringCase {
  using is_transparent = void;
  bool operator()(std::string_view left, std::string_view right) const;
};
using NameSet = std::set<std::string, IgnoringCase>;

/// In single quotes, and cut short if long.
std::string shown(std::string_view text);

/// `path` as seen from `folder`.
std::string absolute_path(std::string_view folder, std::string_view path);
std::string_view file_name_of(std::string_view path);
/// With its closing slash, or empty.
std::string_view folder_of(std::string_view path);

}  // namespace muster::submit
