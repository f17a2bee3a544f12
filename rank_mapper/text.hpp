// The few string helpers that every layer shares.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace muster {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
bool equal_ignoring_case(std::string_view left, std::string_view right);

/// Keeps empty parts.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The non-empty runs between any of `separators`.
std::vector<std::string_view> words(std::string_view text, std::string_view separators = " \t\r\n");

std::string join(std::span<const std::string> parts, std::string_view separator);

std::string replace_all(std::string_view text, std::string_view old_part, std::string_view new_part);

/// The whole of `text` as a decimal number.
std::optional<int64_t> parse_integer(std::string_view text);

/// "1 rank", "2 ranks".
std::string count_of(int64_t count, std::string_view noun);

/// "a, b, c and 12 more".
std::string abridged_list(const std::vector<std::string>& items);

/// The candidate that `word` is most likely a misspelling of, if any is close. Letter case is ignored.
std::optional<std::string> closest_word(std::string_view word, std::span<const std::string_view> candidates);

/// "; did you mean WORD?", or nothing.
std::string suggestion(std::string_view word, std::span<const std::string_view> candidates);

/// One word of a sh or csh command line that stands for `text`.
std::string shell_quote(std::string_view text);

}  // namespace muster
