#include "launcher/submit/word_list.hpp"

#include <utility>

#include "launcher/classad/ad.hpp"
#include "launcher/submit/source.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

using classad::SyntaxError;

bool is_space(char letter) { return letter == ' ' || letter == '\t' || letter == '\n' || letter == '\r'; }

void append_word(std::string& text, std::string_view word) {
  if (!text.empty()) text += ' ';
  if (word.empty()) text += "''";
  bool quoting = false;
  for (const char letter : word) {
    const bool special = is_space(letter) || letter == '\'';
    if (special != std::exchange(quoting, special)) text += '\'';
    text.append(letter == '\'' ? 2 : 1, letter);
  }
  if (quoting) text += '\'';
}

Variables to_variables(const std::vector<std::string>& entries, std::string_view text) {
  Variables variables;
  for (const std::string& entry : entries) {
    const size_t equals = entry.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw SyntaxError(shown(entry) + " is not NAME=VALUE", text, text.find(entry));
    }
    variables[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return variables;
}

}  // namespace

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> found;
  bool in_word = false;
  size_t open_quote = std::string_view::npos;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool quoting = open_quote != std::string_view::npos;
    const bool was_in_word = std::exchange(in_word, quoting || !is_space(text[i]));
    if (!in_word) continue;
    if (!was_in_word) found.emplace_back();
    if (text[i] != '\'') {
      found.back() += text[i];
    } else if (quoting && text.substr(i).starts_with("''")) {
      found.back() += text[i++];
    } else {
      open_quote = quoting ? std::string_view::npos : i;
    }
  }
  if (open_quote != std::string_view::npos) throw SyntaxError("this single quote is not closed", text, open_quote);
  return found;
}

std::string join_words(std::span<const std::string> list) {
  std::string text;
  for (const std::string& word : list) append_word(text, word);
  return text;
}

std::vector<std::string> split_quoted_words(std::string_view text) {
  std::string inner;
  size_t at = 1;
  for (; at < text.size() && (text[at] != '"' || text.substr(at).starts_with("\"\"")); ++at) {
    inner += text[at];
    if (text[at] == '"') ++at;
  }
  if (at >= text.size()) throw SyntaxError("this double quote is not closed", text, 0);
  if (at + 1 < text.size()) {
    throw SyntaxError(
        "text follows the closing quote; put double quotes round the whole value, and single quotes "
        "round a word with spaces",
        text, at + 1);
  }
  try {
    return split_words(inner);
  } catch (const SyntaxError& error) {
    throw SyntaxError(error.problem(), text, error.offset() + 1);
  }
}

std::vector<std::string> split_plain_words(std::string_view text) {
  std::vector<std::string> found;
  for (const std::string_view word : words(text)) {
    std::string& plain = found.emplace_back();
    for (size_t i = 0; i < word.size(); ++i) {
      if (word[i] == '"') {
        throw SyntaxError("a double quote cannot group words here; write the value as \"one 'two words' three\"", text,
                          static_cast<size_t>(word.data() - text.data()) + i);
      }
      if (word.substr(i).starts_with("\\\"")) ++i;
      plain += word[i];
    }
  }
  return found;
}

Variables parse_environment(std::string_view text) {
  if (text.starts_with('"')) return to_variables(split_quoted_words(text), text);
  std::vector<std::string> entries;
  for (const std::string_view entry : words(text, ";")) {
    if (!trim(entry).empty()) entries.emplace_back(entry.substr(entry.find_first_not_of(" \t")));
  }
  return to_variables(entries, text);
}

Variables split_variables(std::string_view text) { return to_variables(split_words(text), text); }

std::string join_variables(const Variables& variables) {
  std::string text;
  for (const auto& [name, value] : variables) append_word(text, name + "=" + value);
  return text;
}

}  // namespace muster::submit
