// The shells' scripts know nothing of Muster's commands: at each Tab they ask `muster __complete`.
#include <algorithm>
#include <format>
#include <print>
#include <set>

#include "launcher/cli/help.hpp"
#include "launcher/cli/views.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {
namespace {

constexpr std::string_view kBashScript = R"script(_muster() {
  local line=${COMP_LINE:0:COMP_POINT} words candidate
  read -a words <<<"$line"
  [[ $line != *' ' || $line == *'\ ' ]] || words+=('')
  local muster=${words[0]/#\~/$HOME} typed=${words[-1]}
  [[ $muster != *-mpirun ]] || words=('' mpirun "${words[@]:1}")
  COMPREPLY=()
  while IFS=$'\t' read -r candidate _; do
    case $candidate in
      :files) compopt -o default ;;
      :programs) compopt -o default; [[ ! $2 || $2 == */* ]] || mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
      # Bash replaces only what follows the last : or = of a word.
      *) COMPREPLY+=("${candidate#"${typed%"$2"}"}") ;;
    esac
  done < <("${muster%-mpirun}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -F _muster muster muster-mpirun
)script";

constexpr std::string_view kZshScript = R"script(#compdef muster muster-mpirun
_muster() {
  local muster=${words[1]/#\~/$HOME}
  local -a typed=("${(@)words[2,CURRENT]}") candidates
  [[ $muster != *-mpirun ]] || typed=(mpirun "${(@)typed}")
  candidates=(${(f)"$(${muster%-mpirun} __complete "${(@)typed}" 2>/dev/null)"})
  case $candidates[1] in
    :files) _files ;;
    :programs) _command_names -e ;;
    *) candidates=(${candidates//:/\\:}); candidates=(${candidates/$'\t'/:}); _describe muster candidates ;;
  esac
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _muster; else compdef _muster muster muster-mpirun; fi
)script";

constexpr std::string_view kFishScript = R"script(function __muster_complete
    set -l typed (commandline -ct)
    set -l candidates (muster __complete $argv (commandline -opc)[2..] "$typed" 2>/dev/null)
    switch "$candidates[1]"
        case :files :programs
            __fish_complete_path (string unescape -- "$typed")
        case '*'
            string join \n -- $candidates
    end
end
complete -c muster -f -a '(__muster_complete)'
complete -c muster-mpirun -f -a '(__muster_complete mpirun)'
)script";

constexpr int64_t kMostRecentJobs = 30;

/// Prints the candidates that begin with what has been typed.
struct Offers {
  std::string_view typed;
  /// The part of the word that is complete already, as "--to=" or "node1,".
  std::string kept;

  void add(std::string_view candidate, std::string_view meaning = "") const {
    const std::string whole = kept + std::string(candidate);
    if (whole.starts_with(typed))
      std::println("{}{}{}", printable(whole), meaning.empty() ? "" : "\t", printable(meaning));
  }
};

/// Only the jobs that the command is good for.
void offer_jobs(std::string_view command, const Offers& offers) {
  const std::map<std::string_view, std::string> states = {{"release", "JobStatus == 5"},
                                                          {"exec", "JobStatus == 2"},
                                                          {"hold", "JobStatus != 5"},
                                                          {"edit", "JobStatus != 2"}};
  wire::Query query = with_columns({}, {"ClusterId", "ProcId", "Cmd"});
  if (states.contains(command)) query.mutable_selection()->set_constraint(states.at(command));
  // A cluster stands for its procs until a dot is typed.
  const size_t dot = offers.typed.find('.');
  std::set<std::string> seen;
  const auto offer = [&](std::span<const std::string> cell) {
    const std::string job = dot == std::string_view::npos ? cell[0] : cell[0] + "." + cell[1];
    if (seen.insert(job).second) offers.add(job, cell[2].substr(cell[2].rfind('/') + 1));
  };
  Client client;
  query.set_table(wire::Query::QUEUE);
  if (command != "history") client.query(query, offer);
  query.set_table(wire::Query::HISTORY);
  query.set_limit(kMostRecentJobs);
  if (command == "history" || command == "logs") client.query(query, offer);
}

void offer_hosts(Offers offers) {
  if (const size_t comma = offers.typed.rfind(','); comma != std::string_view::npos) {
    offers.kept = offers.typed.substr(0, comma + 1);
  }
  wire::Query query = with_columns({}, {"Machine"});
  query.set_table(wire::Query::HOSTS);
  Client().query(query, [&](std::span<const std::string> cell) { offers.add(cell[0]); });
}

/// `placeholder` is the word that stands for the value in help.
void offer_values(std::string_view placeholder, const usage::Command& command, const Offers& offers) {
  if (placeholder == "JOB") {
    offer_jobs(command.name, offers);
  } else if (placeholder == "HOSTS" || placeholder == "NODE") {
    offer_hosts(offers);
  } else if (placeholder == "FILE" || placeholder == "FOLDER" || placeholder == "ARG") {
    std::println(":files");
  } else if (placeholder == "PROGRAM") {
    std::println(":programs");
  } else if (placeholder.contains('|')) {
    for (const std::string_view choice : words(placeholder, "|")) offers.add(choice);
  }
}

void offer_options(const usage::Command& command, Offers offers) {
  if (const size_t equals = offers.typed.find('='); equals != std::string_view::npos) {
    offers.kept = offers.typed.substr(0, equals + 1);
    const usage::Option* option = command.option(usage::without_dashes(offers.typed.substr(0, equals)));
    return offer_values(option != nullptr ? option->value : "", command, offers);
  }
  for (const usage::Option& option : command.options) {
    for (const std::string_view name : option.shown_names()) {
      const std::string_view bare = usage::without_dashes(name);
      // An option takes one dash or two, so those that have been typed stay.
      const size_t dashes = offers.typed.find_first_not_of('-');
      const bool as_shown = dashes == std::string_view::npos || bare.size() == 1;
      offers.add(as_shown ? std::string(name) : std::string(dashes, '-').append(bare), option.help);
    }
  }
  if (command.option("help") == nullptr) offers.add("--help", "show options and examples");
}

/// "JOB" for the second operand of "JOB...", and nothing for that of "[JOB]".
std::string_view operand_at(const usage::Command& command, size_t index) {
  const std::vector<std::string_view> operands = words(command.operands);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (i == index || operands[i].contains("...")) return words(operands[i], "[].")[0];
  }
  return "";
}

}  // namespace

void print_completions(std::span<const std::string> line) {
  if (line.empty()) return;
  const Offers offers{line.back()};
  line = line.first(line.size() - 1);
  if (!line.empty() && line[0] == "help") line = line.subspan(1);
  const usage::Command command = take_command(line);
  if (line.empty()) {
    for (const usage::Command& below : commands_below(command)) offers.add(words(below.name).back(), below.purpose);
  }
  size_t operands = 0;
  // The values that the last option still takes, the next one last.
  std::vector<std::string_view> awaited;
  for (const std::string& word : line) {
    if (!awaited.empty()) {
      awaited.pop_back();
    } else if (word == ":") {
      operands = 0;
    } else if (!word.starts_with('-') || operand_at(command, operands) == "ARG") {
      ++operands;
    } else if (const usage::Option* option = command.option(usage::without_dashes(word))) {
      awaited = words(option->value);
      std::ranges::reverse(awaited);
    }
  }
  const std::string_view operand = operand_at(command, operands);
  if (awaited.empty() && offers.typed.starts_with('-') && operand != "ARG") return offer_options(command, offers);
  offer_values(awaited.empty() ? operand : awaited.back(), command, offers);
}

std::string_view completion_script(std::string_view shell) {
  return shell == "bash" ? kBashScript : shell == "zsh" ? kZshScript : shell == "fish" ? kFishScript : "";
}

int completion_command(const usage::Options& options) {
  const std::string& shell = options.operands(1, 1)[0];
  if (completion_script(shell).empty()) options.refuse(std::format("there is no script for '{}'", shell));
  std::print("{}", completion_script(shell));
  return 0;
}

}  // namespace muster::cli
