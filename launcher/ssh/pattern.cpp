#include "launcher/ssh/pattern.hpp"

namespace muster::ssh {
namespace {

bool matches(std::string_view text, std::string_view pattern) {
  size_t in_text = 0;
  size_t in_pattern = 0;
  size_t after_star = 0;
  size_t star_took_until = 0;
  while (in_text < text.size()) {
    const bool more = in_pattern < pattern.size();
    if (more && pattern[in_pattern] == '*') {
      after_star = ++in_pattern;
      star_took_until = in_text;
    } else if (more && (pattern[in_pattern] == '?' || pattern[in_pattern] == text[in_text])) {
      ++in_pattern;
      ++in_text;
    } else if (after_star != 0) {
      in_pattern = after_star;
      in_text = ++star_took_until;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', in_pattern) == std::string_view::npos;
}

}  // namespace

bool matches_patterns(std::string_view text, const std::vector<std::string_view>& patterns) {
  bool found = false;
  for (const std::string_view pattern : patterns) {
    if (pattern.starts_with('!') && matches(text, pattern.substr(1))) return false;
    found = found || matches(text, pattern);
  }
  return found;
}

}  // namespace muster::ssh
