#include <algorithm>
#include <format>

#include "launcher/usage/command.hpp"
#include "rank_mapper/text.hpp"

namespace muster::usage {
namespace {

using os::Style;

constexpr size_t kPipedWidth = 80;
constexpr size_t kWidestHelp = 110;

std::string option_term(const Option& option) {
  const std::vector<std::string_view> names = option.shown_names();
  return join(std::vector<std::string>(names.begin(), names.end()), ", ") + (option.value.empty() ? "" : " ") +
         std::string(option.value);
}

class HelpWriter {
 public:
  explicit HelpWriter(os::Terminal terminal) : terminal_(terminal) {
    terminal_.columns = terminal.columns == 0 ? kPipedWidth : std::min(terminal.columns, kWidestHelp);
  }

  void usage(const Command& command) {
    text += terminal_.paint(Style::kBold, "Usage:") + " " + terminal_.wrap(command.synopsis(), 9, 7) + "\n";
  }

  void paragraph(std::string_view prose) { text += "\n" + terminal_.wrap(prose, 0) + "\n"; }

  void commands(const Command& parent, std::span<const Command> below) {
    const auto own_name = [&](const Command& command) { return trim(command.name.substr(parent.name.size())); };
    size_t width = 0;
    for (const Command& command : below) width = std::max(width, own_name(command).size());
    if (!below.empty()) title("Commands");
    for (const Command& command : below) entry(own_name(command), width, command.purpose);
  }

  void options(std::span<const Option> all) {
    size_t width = 0;
    for (const Option& option : all) {
      if (const size_t size = option_term(option).size(); size <= terminal_.columns / 3) width = std::max(width, size);
    }
    if (!all.empty() && !all.front().is_heading()) title("Options");
    for (const Option& option : all) {
      if (option.is_heading()) {
        title(option.help);
      } else if (!option.help.empty()) {
        entry(option_term(option), width, option.help);
      }
    }
  }

  /// Their lines are never broken, so that they can be copied.
  void examples(std::span<const Example> all) {
    title(all.size() == 1 ? "Example" : "Examples");
    for (const Example& example : all) {
      const std::string remark = replace_all(terminal_.wrap(example.purpose, 4, 4), "\n    ", "\n  # ");
      text += std::format("  {}\n  {}\n", terminal_.paint(Style::kFaint, "# " + remark), example.line);
    }
  }

  std::string text;

 private:
  void title(std::string_view words) { text += "\n" + terminal_.paint(Style::kBold, std::string(words) + ":") + "\n"; }

  void entry(std::string_view term, size_t width, std::string_view meaning) {
    const size_t indent = width + 4;
    text += "  " + terminal_.paint(Style::kCyan, terminal_.wrap(term, 4, 2));
    text += term.size() > width ? "\n" + std::string(indent, ' ') : std::string(width - term.size() + 2, ' ');
    text += terminal_.wrap(meaning, indent, indent) + "\n";
  }

  os::Terminal terminal_;
};

}  // namespace

std::string help_text(const Command& command, std::span<const Command> below, const os::Terminal& terminal) {
  HelpWriter writer(terminal);
  writer.usage(command);
  writer.paragraph(command.details);
  writer.commands(command, below);
  writer.options(command.options);
  writer.examples(command.examples);
  if (!below.empty()) {
    writer.paragraph(std::format("`muster help {}{}COMMAND` has more.", command.name, command.name.empty() ? "" : " "));
  }
  return writer.text;
}

}  // namespace muster::usage
