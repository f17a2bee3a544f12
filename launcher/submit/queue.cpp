// queue [COUNT] [VARIABLES] [in | from | matching [files | dirs]] [SLICE] ITEMS
#include <glob.h>

#include <algorithm>
#include <cstdio>
#include <format>
#include <memory>

#include "launcher/classad/node.hpp"
#include "launcher/os/fd.hpp"
#include "launcher/submit/script.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

constexpr std::string_view kSeparators = ", \t";
constexpr size_t kMaxItems = 2'000'000;
constexpr size_t kMaxVariables = 100;

size_t offset_in(std::string_view whole, std::string_view part) {
  return static_cast<size_t>(part.data() - whole.data());
}

[[noreturn]] void fail_at(const Line& line, std::string_view part, std::string_view problem) {
  const size_t found = line.text.find(part, std::string_view("queue").size());
  line.fail(problem, found != std::string::npos ? found : 0);
}

void require_outside_access(const Line& line, const Submitter& submitter) {
  if (submitter.self_contained) line.fail("this submit file may not read other files or run commands");
}

std::string command_output(std::string_view command, const Submitter& submitter) {
  // As in HTCondor, the words are a program and its arguments, and no shell syntax.
  std::string line = "cd " + shell_quote(submitter.folder) + " && exec";
  for (const std::string& word : split_words(command)) line += " " + shell_quote(word);
  std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(line.c_str(), "re"), pclose);
  if (!pipe) throw InputError("cannot run " + shown(command));
  std::string output = os::read_all(fileno(pipe.get()), "the output of " + shown(command), kMaxFileBytes);
  if (pclose(pipe.release()) != 0) throw InputError("the command " + shown(command) + " failed");
  return output;
}

void read_count_and_variables(std::string_view text, bool has_items, int64_t max_jobs, Queue& queue) {
  std::vector<std::string_view> parts = has_items ? words(text, kSeparators) : std::vector<std::string_view>();
  for (; !parts.empty() && !classad::is_digit(parts.back()[0]); parts.pop_back()) {
    const std::string_view name = parts.back();
    if (!is_macro_name(name)) break;
    if (queue.variables.size() == kMaxVariables) fail_at(queue.line, name, "queue has more than 100 variables");
    queue.variables.emplace(queue.variables.begin(), name);
    text = trim(text.substr(0, offset_in(text, name)));
  }
  if (has_items && queue.variables.empty()) queue.variables = {"Item"};
  if (text.empty()) return;
  const std::optional<int64_t> count = parse_count(text);
  if (!count || *count < 0 || *count > max_jobs) {
    const std::string_view hint = text.contains('#') ? "; a comment needs a line of its own" : "";
    fail_at(queue.line, text,
            std::format("queue needs a count from 0 to {}, or a list after in, from or matching, but got {}{}",
                        max_jobs, shown(text), hint));
  }
  queue.count = *count;
}

/// [START:END:STEP], as in Python.
class Slice {
 public:
  /// Takes it off the front of `text`, if it is there.
  Slice(std::string_view& text, const Line& line) {
    const size_t close = text.find_first_not_of("0123456789:- ", 1);
    if (!text.starts_with('[') || close == std::string_view::npos || text[close] != ']') return;
    const std::vector<std::string_view> parts = split(text.substr(1, close - 1), ':');
    if (parts.size() == 1) return;
    for (size_t i = 0; i < parts.size(); ++i) {
      const std::optional<int64_t> bound = parse_integer(trim(parts[i]));
      if (i >= bounds_.size() || (!trim(parts[i]).empty() && (!bound || (i == 2 && *bound < 1)))) {
        fail_at(line, "[", "a slice is [START:END:STEP], with a step above 0");
      }
      bounds_.at(i) = bound;
    }
    text = trim(text.substr(close + 1));
  }

  bool selects(int64_t index, int64_t size) const {
    const auto place = [&](int64_t bound) { return std::max<int64_t>(bound < 0 ? size + bound : bound, 0); };
    const int64_t start = place(bounds_[0].value_or(0));
    return index >= start && index < place(bounds_[1].value_or(size)) && (index - start) % bounds_[2].value_or(1) == 0;
  }

 private:
  std::array<std::optional<int64_t>, 3> bounds_;
};

/// The lines up to one that starts with a closing parenthesis if `enclosed`, or else all.
std::vector<std::string> read_rows(LineReader& lines, const Line& queue_line, bool enclosed) {
  std::vector<std::string> rows;
  while (std::optional<Line> line = lines.next_statement()) {
    if (enclosed && line->text.starts_with(')')) return rows;
    if (rows.size() == kMaxItems) queue_line.fail(std::format("the list has more than {} items", kMaxItems));
    rows.push_back(std::move(line->text));
  }
  if (enclosed) fail_at(queue_line, "(", "this list is not closed; end it with a line that holds only )");
  return rows;
}

std::vector<std::string> listed_rows(std::string_view text, LineReader& lines, const Line& line) {
  if (!text.starts_with('(')) return {std::string(text)};
  const bool closed = text.ends_with(')');
  std::vector<std::string> rows = closed ? std::vector<std::string>() : read_rows(lines, line, true);
  const std::string_view first = trim(text.substr(1, text.size() - (closed ? 2 : 1)));
  if (!first.empty()) rows.emplace(rows.begin(), first);
  return rows;
}

std::vector<std::string> words_of(const std::vector<std::string>& rows, const Line& line) {
  std::vector<std::string> items;
  for (const std::string& row : rows) {
    for (const std::string_view word : words(row, kSeparators)) items.emplace_back(word);
    if (items.size() > kMaxItems) line.fail(std::format("the list has more than {} items", kMaxItems));
  }
  return items;
}

/// Folders end in a slash, as in HTCondor.
std::vector<std::string> matching_paths(const std::vector<std::string>& patterns, std::string_view kind,
                                        const std::string& folder) {
  const std::string base = folder.ends_with('/') ? folder : folder + "/";
  std::string literal_base;
  for (const char letter : base) literal_base += letter == '/' ? std::string("/") : std::string{'\\', letter};
  std::vector<std::string> paths;
  std::set<std::string> seen;
  for (const std::string& pattern : patterns) {
    const bool relative = !pattern.starts_with('/');
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
    glob((relative ? literal_base + pattern : pattern).c_str(), GLOB_MARK, nullptr, &found);
    for (const std::string_view match : std::span(found.gl_pathv, found.gl_pathc)) {
      std::string path(match.substr(relative ? base.size() : 0));
      const bool wanted = kind != (path.ends_with('/') ? "files" : "dirs");
      if (wanted && seen.insert(path).second) paths.push_back(std::move(path));
    }
  }
  return paths;
}

/// Takes the word off the front of `text` if it is one of `choices`.
std::string take_word(std::string_view& text, std::initializer_list<std::string_view> choices) {
  std::string word = lower_case(text.substr(0, text.find_first_of(" \t([")));
  if (!std::ranges::contains(choices, word)) return {};
  text = trim(text.substr(word.size()));
  return word;
}

/// What a spreadsheet's export does to a row, which HTCondor would pass on to the jobs.
std::optional<std::string> export_fault(std::string_view row, const std::vector<std::string>& variables) {
  const std::vector<std::string_view> values = split_item(row, variables.size());
  if (std::ranges::equal(values, variables, equal_ignoring_case)) {
    return "is the names of the columns; remove it, or leave it out with `from [1:]`";
  }
  if (row.find_first_not_of(",; \t") == std::string_view::npos) return "has no values; remove it";
  if (values.back().empty() && row.contains(';')) {
    return "has too few values, since a semicolon does not separate them; use commas";
  }
  for (const std::string_view value : std::span(values).first(values.size() - 1)) {
    if (value.starts_with('"') && std::ranges::count(value, '"') % 2 == 1) {
      return "is split between its quotes; only the last value can hold a space or a comma";
    }
  }
  return std::nullopt;
}

void check_rows(const Queue& queue) {
  const auto refuse = [&](const Queue::Item& row, std::string_view problem) {
    queue.line.fail(std::format("row {} of the list, {}, {}", row.index + 1, shown(row.text), problem));
  };
  const size_t count = queue.variables.size();
  for (const Queue::Item& row : queue.items) {
    if (const std::optional<std::string> fault = export_fault(row.text, queue.variables)) refuse(row, *fault);
  }
  // If every row has a comma between each two columns, and some split there, the rest were meant to.
  const auto has_all_commas = [&](const Queue::Item& row) { return split(row.text, ',').size() == count; };
  const auto splits_early = [&](const Queue::Item& row) { return split_item(row.text, count).back().contains(','); };
  if (!std::ranges::all_of(queue.items, has_all_commas) || std::ranges::all_of(queue.items, splits_early)) return;
  const auto odd = std::ranges::find_if(queue.items, splits_early);
  if (odd != queue.items.end()) refuse(*odd, "is split at a space; only the last value can hold one");
}

}  // namespace

std::string read_source(std::string_view source, const Line& line, const Submitter& submitter) {
  require_outside_access(line, submitter);
  try {
    if (source.ends_with('|')) return command_output(trim(source.substr(0, source.size() - 1)), submitter);
    return source == "-" ? os::read_all(0, "standard input", kMaxFileBytes)
                         : os::read_file(absolute_path(submitter.folder, source), kMaxFileBytes);
  } catch (const InputError& error) {
    fail_at(line, source, error.what());
  }
}

Queue read_queue(const Line& line, std::string_view arguments, LineReader& lines, const Submitter& submitter) {
  Queue queue{.line = line};
  std::string form;
  std::string_view head = arguments;
  std::string_view rest;
  for (const std::string_view word : words(arguments, " \t")) {
    rest = arguments.substr(offset_in(arguments, word));
    form = take_word(rest, {"in", "from", "matching"});
    if (form.empty()) continue;
    head = trim(arguments.substr(0, offset_in(arguments, word)));
    break;
  }
  read_count_and_variables(head, !form.empty(), submitter.max_jobs, queue);
  if (form.empty()) {
    queue.items.emplace_back();
    return queue;
  }
  const std::string kind = form == "matching" ? take_word(rest, {"files", "dirs", "any"}) : "";
  const Slice slice(rest, line);
  if (rest.empty()) line.fail(std::format("expected a list after {}", form), line.text.size());
  std::vector<std::string> items;
  if (form == "from" && !rest.starts_with('(')) {
    LineReader rows(read_source(rest, line, submitter), std::string(rest));
    items = read_rows(rows, line, false);
  } else {
    items = listed_rows(rest, lines, line);
  }
  if (form != "from") items = words_of(items, line);
  if (form == "matching") {
    require_outside_access(line, submitter);
    items = matching_paths(items, kind, submitter.folder);
  }
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    if (slice.selects(i, std::ssize(items))) queue.items.push_back({i, std::move(items[i])});
  }
  if (form == "from" && queue.variables.size() > 1) check_rows(queue);
  return queue;
}

std::vector<std::string_view> split_item(std::string_view item, size_t variables) {
  std::vector<std::string_view> values;
  while (values.size() + 1 < variables) {
    values.push_back(item.substr(0, item.find_first_of(kSeparators)));
    item = trim(item.substr(values.back().size()));
    if (item.starts_with(',')) item = trim(item.substr(1));
  }
  if (variables > 0) values.push_back(item);
  return values;
}

}  // namespace muster::submit
