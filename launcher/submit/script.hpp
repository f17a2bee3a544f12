// A submit file as a list of definitions and queue statements, with its conditions and includes settled.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "launcher/submit/macros.hpp"
#include "launcher/submit/submit_file.hpp"

namespace muster::submit {

struct Queue {
  struct Item {
    int64_t index = 0;
    std::string text;
  };

  Line line;
  /// How many of the script's definitions come before it.
  size_t definitions = 0;
  /// Jobs for each item.
  int64_t count = 1;
  std::vector<std::string> variables;
  /// A plain `queue` has one, which is empty.
  std::vector<Item> items;
};

struct Script {
  std::string file;
  std::deque<Definition> definitions;
  std::vector<Queue> queues;
  /// Names that a macro or a condition mentions anywhere, even in a branch not taken.
  NameSet mentioned;
};

/// `macros` is left as at the end of the file.
void read_script(std::string text, const Submitter& submitter, Script& script, Macros& macros, Notes& notes);

/// Reads the rest of a queue statement, whose text after the keyword is `arguments`.
Queue read_queue(const Line& line, std::string_view arguments, LineReader& lines, const Submitter& submitter);

/// One value for each variable. The last takes all that is left.
std::vector<std::string_view> split_item(std::string_view item, size_t variables);

/// The content of a file, or the output of a command if `source` ends in |.
std::string read_source(std::string_view source, const Line& line, const Submitter& submitter);

/// As HTCondor reads true, false, yes, no, and expressions of constants.
std::optional<bool> parse_truth(std::string_view text);
std::optional<int64_t> parse_count(std::string_view text);

}  // namespace muster::submit
