// A submit file's variables. Commands are variables too, and all are expanded late, once for each job.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "launcher/classad/value.hpp"
#include "launcher/submit/commands.hpp"
#include "launcher/submit/source.hpp"
#include "launcher/submit/word_list.hpp"

namespace muster::submit {

/// What HTCondor puts in an ad for $(Node), which is not known until the job runs.
constexpr std::string_view kNodeMark = "#pArAlLeLnOdE#";
/// How the name of a +Attribute is kept.
constexpr std::string_view kAttributePrefix = "MY.";

struct Definition {
  std::string name;
  std::string value;
  Line line;
  /// Where the value starts in the line.
  size_t offset = 0;
  /// It differs between the jobs of one queue statement.
  bool varies = false;
  mutable bool used = false;

  bool is_attribute() const { return name.starts_with(kAttributePrefix); }
  [[noreturn]] void fail(std::string_view problem) const { line.fail(problem, offset); }
};

/// A macro that was expanded to nothing because nothing defines it.
struct UnsetMacro {
  Line line;
  size_t offset;
};

/// The definitions that it is given must outlive it.
class Macros {
 public:
  using Table = std::map<std::string_view, const Definition*, IgnoringCase>;

  Macros(const std::string& file, const std::string& folder, const Variables& environment, Notes& notes);
  Macros(const Macros&) = delete;

  /// Returns the definition that it replaces.
  const Definition* define(const Definition& definition);
  void undefine(std::string_view name);
  /// One of the names that need no definition, such as Process.
  Definition& built_in(std::string_view name) { return built_ins_.find(name)->second; }
  std::vector<std::string_view> built_in_names() const;

  const Definition* find(std::string_view name) const;
  /// By the command's own name. The spelling that is that name wins over the others.
  const Definition* find_setting(std::string_view command) const;
  const std::map<std::string_view, Table>& settings() const { return settings_; }
  const Table& attributes() const { return attributes_; }

  /// The value, trimmed, with every macro replaced. $$() stays.
  std::string expand(const Definition& definition);

  /// `value` with references to `name` itself replaced, so that a definition can build on the one before.
  std::string resolve_self_reference(const Definition& definition);

  /// Whether anything that differs between jobs has been read since the last call.
  bool take_varied() { return std::exchange(varied_, false); }
  bool varied() const { return varied_; }
  void mark_varied() { varied_ = true; }

  const std::map<std::string, UnsetMacro, IgnoringCase>& unset() const { return unset_; }

  /// Counts against the limit on a whole submit's work, of which a byte of text is one unit.
  void charge(size_t work, const Definition& cause);

 private:
  /// A $NAME(body) in the text of `owner`.
  struct Use {
    std::string_view function;
    std::string_view body;
    const Definition& owner;

    size_t offset() const;
    [[noreturn]] void fail(std::string_view problem) const { owner.line.fail(problem, offset()); }
  };

  void append(std::string& out, std::string_view text, const Definition& owner);
  void append_value(std::string& out, const Definition& definition);
  /// False if it is no macro after all.
  bool append_reference(std::string& out, const Use& use);
  std::string expanded(std::string_view text, const Definition& owner);
  size_t closing_parenthesis(std::string_view text, size_t open, const Definition& owner);

  // In macro_functions.cpp.
  static bool is_function(std::string_view name);
  std::string call(const Use& use);
  /// The value of the macro of that name, or else the text itself.
  std::string operand(std::string_view text);
  int64_t integer_operand(std::string_view text, const Use& use);
  std::string environment_variable(std::string_view body, const Use& use);
  std::string choice(std::span<const std::string_view> arguments, const Use& use);
  std::string random(std::span<const std::string_view> arguments, const Use& use);

  const std::string& folder_;
  const Variables& environment_;
  Notes& notes_;
  Table table_;
  Table attributes_;
  std::map<std::string_view, Table> settings_;
  std::map<std::string, Definition, IgnoringCase> built_ins_;
  std::map<std::string, UnsetMacro, IgnoringCase> unset_;
  bool varied_ = false;
  int depth_ = 0;
  size_t work_ = 0;
  size_t value_work_ = 0;
};

bool is_macro_name(std::string_view name);

/// The value of an expression outside any ad. Text that is no expression is error.
classad::Value constant_value(std::string_view text);

}  // namespace muster::submit
