#include "launcher/submit/script.hpp"

#include <unistd.h>

#include <algorithm>
#include <format>

#include "launcher/classad/node.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

constexpr int kMaxIncludeDepth = 16;
constexpr size_t kMaxConditionDepth = 64;
constexpr int kMaxIncludes = 1000;
constexpr size_t kMaxDefinitions = 1'000'000;
/// What `if version` compares with.
constexpr std::array<int64_t, 3> kLanguageVersion = {25, 0, 0};

std::string_view first_word(std::string_view text) {
  return text.substr(0, static_cast<size_t>(std::ranges::find_if_not(text, classad::is_name_letter) - text.begin()));
}

/// Only as many parts are compared as the test gives.
std::optional<bool> compare_version(std::string_view test) {
  const size_t number = std::min(test.find_first_of("0123456789"), test.size());
  const std::vector<std::string_view> parts = split(test.substr(number), '.');
  int order = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::optional<int64_t> part = parse_integer(parts[i]);
    if (!part || i >= kLanguageVersion.size()) return std::nullopt;
    if (order == 0 && *part != kLanguageVersion.at(i)) order = kLanguageVersion.at(i) < *part ? -1 : 1;
  }
  return constant_value(std::format("{} {} 0", order, number == 0 ? "==" : test.substr(0, number))).boolean();
}

struct Branch {
  Line line;
  bool active = false;
  /// No later branch of this `if` may run.
  bool settled = false;
  bool has_else = false;
};

class Reader {
 public:
  Reader(const Submitter& submitter, Script& script, Macros& macros, Notes& notes)
      : submitter_(submitter), script_(script), macros_(macros), notes_(notes) {}

  void read_file(std::string text, const std::string& name, int depth) {
    bytes_ += text.size();
    if (bytes_ > kMaxFileBytes) throw InputError(name + ": the submit file and its includes are larger than 32 MiB");
    LineReader lines(std::move(text), name);
    std::vector<Branch> branches;
    while (const std::optional<Line> line = lines.next_statement()) {
      note_mentions(line->text);
      const std::string keyword = lower_case(first_word(line->text));
      const std::string_view rest = trim(std::string_view(line->text).substr(keyword.size()));
      const bool assigns = rest.starts_with('=') || rest.starts_with("@=") || line->text[keyword.size()] == '.';
      if (!assigns && (keyword == "if" || keyword == "elif" || keyword == "else" || keyword == "endif")) {
        branch(keyword, rest, *line, branches);
      } else if (!branches.empty() && !branches.back().active) {
        if (rest.starts_with("@=")) read_block(*line, trim(rest.substr(2)), lines);
      } else if (!assigns && keyword == "queue") {
        queue(*line, rest, lines);
      } else if (assigns || !directive(keyword, rest, *line, depth)) {
        assign(*line, &lines);
      }
    }
    if (!branches.empty()) branches.back().line.fail("this if has no endif");
  }

  void assign(const Line& line, LineReader* lines) {
    const size_t equals = line.text.find('=');
    std::string_view name = trim(std::string_view(line.text).substr(0, equals));
    const bool is_block = lines != nullptr && name.ends_with('@');
    if (is_block) name = trim(name.substr(0, name.size() - 1));
    Definition definition{.name = checked_name(name, line, equals), .line = line};
    definition.offset = std::min(line.text.find_first_not_of(" \t", equals + 1), line.text.size());
    definition.value = trim(std::string_view(line.text).substr(definition.offset));
    if (is_block) definition.value = read_block(line, definition.value, *lines);
    refuse_odd_space(line, definition.offset);
    if (line.text.size() >= 2) refuse_odd_space(line, line.text.size() - 2);
    if (script_.definitions.size() == kMaxDefinitions) line.fail("the file has more than a million definitions");
    std::string resolved = macros_.resolve_self_reference(definition);
    const bool extends = resolved != definition.value;
    definition.value = std::move(resolved);
    const Definition* earlier = macros_.define(script_.definitions.emplace_back(std::move(definition)));
    if (earlier != nullptr && !extends) note_replacement(*earlier, script_.definitions.back());
  }

  void note_mentions(std::string_view text) {
    for (size_t open = 0; (open = text.find_first_of("(,", open)) != std::string_view::npos;) {
      script_.mentioned.emplace(first_word(trim(text.substr(++open))));
    }
  }

  void require_jobs() const {
    if (!script_.queues.empty()) return;
    if (empty_queue_) empty_queue_->fail("this makes no jobs: its count is 0, or its list is empty or matches nothing");
    throw InputError(script_.file + ": there is no queue statement; end the file with a line that says queue");
  }

 private:
  static void refuse_odd_space(const Line& line, size_t offset) {
    if (line.text.compare(offset, 2, "\xC2\xA0") == 0) line.fail("this is a no-break space; type a plain one", offset);
  }

  static std::string checked_name(std::string_view name, const Line& line, size_t equals) {
    if (const size_t odd = name.find("\xC2\xA0"); odd != std::string_view::npos) refuse_odd_space(line, odd);
    if (equals == std::string::npos) {
      constexpr std::array<std::string_view, 5> kKeywords = {"queue", "else", "elif", "endif", "include"};
      const std::string_view word = first_word(name);
      if (find_command(word) != nullptr) line.fail(std::format("expected '=' after {}", word), word.size());
      line.fail("expected NAME = VALUE or a queue statement" + suggestion(word, kKeywords));
    }
    const size_t prefix = name.starts_with('+') ? 1 : equal_ignoring_case(name.substr(0, 3), kAttributePrefix) ? 3 : 0;
    const std::string_view bare = trim(name.substr(prefix));
    if (prefix > 0 && classad::is_plain_name(bare)) return std::string(kAttributePrefix).append(bare);
    if (prefix > 0 || !is_macro_name(name))
      line.fail(shown(name) + " is not a valid name" + suggestion(name, command_names()));
    return std::string(name);
  }

  std::string read_block(const Line& start, std::string_view tag, LineReader& lines) {
    std::string value;
    while (const std::optional<Line> line = lines.next_line()) {
      if (line->text.starts_with('@') && std::string_view(line->text).substr(1) == tag) return value;
      note_mentions(line->text);
      if (!line->text.starts_with('#')) value += (value.empty() ? "" : "\n") + line->text;
    }
    start.fail(std::format("this value has no closing line @{}", tag));
  }

  void note_replacement(const Definition& earlier, const Definition& later) {
    const bool since_queue = earlier.line.file == later.line.file && earlier.line.number > last_queue_line_;
    if (earlier.value == later.value || later.line.number == 0) return;
    if (earlier.line.number == 0 && !earlier.used && script_.queues.empty()) {
      notes_.add(
          later.line.message(std::format("this replaces the command line's {0}; to give a default, write "
                                         "{0} = $({0}:VALUE)",
                                         later.name)));
    } else if (since_queue && equal_ignoring_case(later.name, "requirements")) {
      notes_.add(
          later.line.message(std::format("this replaces the requirements of line {}; to have both, write "
                                         "requirements = $(requirements) && ...",
                                         earlier.line.number)));
    }
  }

  std::string expand(const Line& line, std::string_view text) {
    return macros_.expand({.value = std::string(text), .line = line, .offset = line.text.size() - text.size()});
  }

  void branch(std::string_view keyword, std::string_view condition, const Line& line, std::vector<Branch>& branches) {
    if (keyword == "if") {
      if (branches.size() == kMaxConditionDepth) line.fail("conditions are nested more than 64 deep");
      branches.push_back({.line = line, .settled = !branches.empty() && !branches.back().active});
    }
    if (branches.empty()) line.fail(std::format("this {} has no if", keyword));
    if (keyword == "endif") return branches.pop_back();
    Branch& current = branches.back();
    if (current.has_else) line.fail(std::format("this {} comes after an else", keyword));
    current.has_else = keyword == "else";
    if (current.has_else && !condition.empty() && !condition.starts_with('#'))
      line.fail("else takes no condition; write elif", 5);
    current.active = !current.settled && (current.has_else || holds(condition, line));
    current.settled = current.settled || current.active;
  }

  bool holds(std::string_view condition, const Line& line) {
    const std::string expanded = expand(line, condition);
    if (const std::optional<bool> truth = parse_truth(expanded)) return *truth;
    const bool negated = expanded.starts_with('!');
    const std::string_view test = trim(std::string_view(expanded).substr(negated ? 1 : 0));
    const std::string keyword = lower_case(first_word(test));
    const std::string_view rest = trim(test.substr(keyword.size()));
    std::optional<bool> truth = test.empty() ? false : parse_truth(test);
    if (keyword == "version") truth = compare_version(rest);
    if (keyword == "defined") {
      script_.mentioned.emplace(rest);
      const Definition* definition = macros_.find(rest);
      const bool is_name = is_macro_name(rest) && !classad::is_digit(rest[0]);
      truth = is_name ? definition != nullptr && !definition->value.empty() : !rest.empty();
    }
    if (!truth) {
      line.fail(shown(expanded) + " is not a condition; write true, false, defined NAME, or a comparison of constants",
                line.text.size() - condition.size());
    }
    return *truth != negated;
  }

  void queue(const Line& line, std::string_view arguments, LineReader& lines) {
    Queue statement = read_queue(line, expand(line, arguments), lines, submitter_);
    statement.definitions = script_.definitions.size();
    for (const Queue::Item& item : statement.items) note_mentions(item.text);
    last_queue_line_ = line.number;
    const int64_t jobs = statement.count * std::ssize(statement.items);
    jobs_ += jobs;
    if (jobs_ > submitter_.max_jobs)
      line.fail(std::format("this makes {} jobs, and one submit may make {}", jobs_, submitter_.max_jobs));
    if (jobs > 0) return script_.queues.push_back(std::move(statement));
    notes_.add(line.message("this queue statement makes no jobs"));
    if (!empty_queue_) empty_queue_ = line;
  }

  /// The statements of the form "keyword options : text". False if this is not one.
  bool directive(std::string_view keyword, std::string_view rest, const Line& line, int depth) {
    const size_t colon = rest.find(':');
    if (colon == std::string_view::npos || rest.find('=') < colon) return false;
    if (keyword == "use")
      line.fail("Muster has no submit templates; write out the commands, or submit with --to htcondor");
    if (keyword != "include" && keyword != "error" && keyword != "warning") return false;
    std::string text = expand(line, trim(rest.substr(colon + 1)));
    if (keyword == "error") line.fail(text);
    if (keyword == "warning") {
      notes_.add(line.message(text));
      return true;
    }
    const std::string option = lower_case(trim(rest.substr(0, colon)));
    if (option == "command") text += '|';
    if (option == "ifexist" && access(absolute_path(submitter_.folder, text).c_str(), F_OK) != 0) return true;
    if (!option.empty() && option != "command" && option != "ifexist")
      line.fail("include takes only ifexist or command", 8);
    if (depth == kMaxIncludeDepth)
      line.fail(std::format("includes are nested more than {} deep; does a file include itself?", depth));
    if (++includes_ > kMaxIncludes) line.fail(std::format("there are more than {} includes", kMaxIncludes));
    read_file(read_source(text, line, submitter_), text, depth + 1);
    return true;
  }

  std::optional<Line> empty_queue_;
  const Submitter& submitter_;
  Script& script_;
  Macros& macros_;
  Notes& notes_;
  size_t bytes_ = 0;
  int includes_ = 0;
  int last_queue_line_ = 0;
  int64_t jobs_ = 0;
};

}  // namespace

std::optional<bool> parse_truth(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "t") return true;
  if (word == "false" || word == "no" || word == "f") return false;
  return constant_value(text).boolean();
}

std::optional<int64_t> parse_count(std::string_view text) {
  const classad::Value value = constant_value(text);
  return value.is_number() && value.real() == static_cast<double>(*value.integer()) ? value.integer() : std::nullopt;
}

void read_script(std::string text, const Submitter& submitter, Script& script, Macros& macros, Notes& notes) {
  Reader reader(submitter, script, macros, notes);
  for (const std::string& assignment : submitter.assignments) {
    reader.note_mentions(assignment);
    reader.assign({"the command line", 0, std::string(trim(assignment))}, nullptr);
  }
  reader.read_file(std::move(text), script.file, 0);
  reader.require_jobs();
}

}  // namespace muster::submit
