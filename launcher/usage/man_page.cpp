#include <format>

#include "launcher/usage/command.hpp"
#include "rank_mapper/text.hpp"

namespace muster::usage {
namespace {

/// Text that roff prints as it stands, in characters that a shell takes when they are copied.
std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      case '`':
        escaped += "\\(ga";
        break;
      case '~':
        escaped += "\\(ti";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

std::string option_entry(const Option& option) {
  if (option.is_heading()) return std::format(".SS {}\n", roff(option.help));
  std::vector<std::string> names;
  for (const std::string_view name : option.shown_names()) names.push_back(std::format("\\fB{}\\fR", roff(name)));
  return std::format(".TP 4\n{}{}\n{}\n", join(names, ", "),
                     option.value.empty() ? "" : std::format(" \\fI{}\\fR", roff(option.value)), roff(option.help));
}

}  // namespace

std::string man_name(const Command& command) {
  return command.name.empty() ? "muster" : "muster-" + replace_all(command.name, " ", "-");
}

std::string man_page(const Command& command, std::span<const Command> below) {
  const std::string name = roff(man_name(command));
  std::string page =
      std::format(".TH \"{}\" 1 \"\" \"Muster {}\" \"Muster Manual\"\n.nh\n.ad l\n", name, MUSTER_VERSION);
  page += std::format(".SH NAME\n{} \\- {}\n.SH SYNOPSIS\n{}\n", name, roff(command.purpose), roff(command.synopsis()));
  page += std::format(".SH DESCRIPTION\n{}\n", replace_all(roff(command.details), "\n\n", "\n.PP\n"));
  if (!below.empty()) page += ".SH COMMANDS\n";
  for (const Command& each : below) {
    page += std::format(".TP 4\n.BR {} (1)\n{}\n", roff(man_name(each)), roff(each.purpose));
  }
  if (!command.options.empty()) page += ".SH OPTIONS\n";
  for (const Option& option : command.options) {
    if (!option.help.empty()) page += option_entry(option);
  }
  page += ".SH EXAMPLES\n";
  for (const Example& example : command.examples) {
    page += std::format(".TP 4\n{}:\n.EX\n{}\n.EE\n", roff(example.purpose), roff(example.line));
  }
  page += command.name.empty() ? ".SH SEE ALSO\n" : ".SH SEE ALSO\n.BR muster (1),\n";
  return page +
         std::format(".I share/doc/muster/docs/{}\nunder the folder where Muster is installed\n", roff(command.page));
}

}  // namespace muster::usage
