#include "launcher/leader/last_words.hpp"

#include <algorithm>
#include <format>
#include <span>
#include <vector>

#include "rank_mapper/text.hpp"

namespace muster::leader {
namespace {

constexpr size_t kTailBytes = 8192;
constexpr size_t kLinesShown = 5;
constexpr size_t kLongestLineShown = 300;

bool is_rule(std::string_view line) {
  return line.size() > 8 && line.find_first_not_of("-=") == std::string_view::npos;
}

/// As Open MPI and UCX print them.
bool is_trace(std::string_view line) {
  const std::vector<std::string_view> parts = words(line);
  return (line.ends_with(']') && line.contains("[0x")) || line.starts_with("==== backtrace") ||
         (line.starts_with('[') && (line.contains("] *** Process received") || line.contains("] *** End of error") ||
                                    line.contains("] Signal: ") || line.contains("] Signal code: "))) ||
         (parts.size() > 2 && parse_integer(parts[0]) && parts[1].starts_with("0x0000"));
}

}  // namespace

void LastWords::add(std::string_view bytes) {
  tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), kTailBytes));
  if (tail_.size() > 2 * kTailBytes) tail_.erase(0, tail_.size() - kTailBytes);
}

std::string LastWords::quoted() const {
  std::vector<std::string_view> lines;
  bool in_banner = false;
  for (const std::string_view line : words(tail_, "\r\n")) {
    in_banner = (in_banner && !is_rule(line)) || line.starts_with("MPI_ABORT was invoked");
    if (!in_banner && !is_rule(line) && !is_trace(line)) lines.push_back(line);
  }
  std::string text;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), kLinesShown))) {
    text += std::format("\n  | {}{}", line.substr(0, kLongestLineShown), line.size() > kLongestLineShown ? "..." : "");
  }
  std::replace_if(
      text.begin(), text.end(), [](unsigned char byte) { return byte < ' ' && byte != '\n' && byte != '\t'; }, '?');
  return text;
}

}  // namespace muster::leader
