// The two syntaxes that HTCondor has for arguments, and the two for environments.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace muster::submit {

using Variables = std::map<std::string, std::string>;

// All that read throw a classad::SyntaxError, whose offset is into the text given.

/// The words of an ad's Arguments or Environment. Single quotes group, and a doubled one among them is itself.
std::vector<std::string> split_words(std::string_view text);
std::string join_words(std::span<const std::string> list);

/// A submit file's new syntax: the same, within double quotes, where a doubled double quote is itself.
std::vector<std::string> split_quoted_words(std::string_view text);

/// A submit file's old syntax for arguments: spaces always part them, and a double quote needs a backslash.
std::vector<std::string> split_plain_words(std::string_view text);

/// Either syntax of a submit file's `environment`.
Variables parse_environment(std::string_view text);

Variables split_variables(std::string_view text);
std::string join_variables(const Variables& variables);

}  // namespace muster::submit
