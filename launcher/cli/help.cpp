#include "launcher/cli/help.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <print>

#include "launcher/command_line/draft.hpp"
#include "launcher/os/fd.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {
namespace {

std::vector<usage::Command> all_commands() {
  std::vector<usage::Command> all = {command_line::run_usage(), command_line::mpirun_usage()};
  all.insert(all.end(), usage::pool_commands().begin(), usage::pool_commands().end());
  return all;
}

/// Every command starts here, so it copies nothing.
const usage::Command* find_command(std::string_view name) {
  const auto named = std::ranges::find(usage::pool_commands(), name, &usage::Command::name);
  if (named != usage::pool_commands().end()) return &*named;
  return name == "run" ? &command_line::run_usage() : name == "mpirun" ? &command_line::mpirun_usage() : nullptr;
}

std::string_view last_word(const usage::Command& command) { return command.name.substr(command.name.rfind(' ') + 1); }

/// What other schedulers and tools call the same things.
constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
    {"q ls ps list jobs squeue qstat", "queue"},
    {"cancel kill remove delete del scancel qdel", "rm"},
    {"hosts nodes info sinfo", "status"},
    {"batch sbatch qsub", "submit"},
    {"srun launch", "run"},
    {"mpiexec", "mpirun"},
    {"tail output", "logs"},
    {"analyze explain", "why"},
    {"start", "pool up"},
    {"stop", "pool down"},
    {"version", "--version"},
};

std::optional<std::string> meant_command(const usage::Command& parent, const std::string& word) {
  for (const usage::Command& command : all_commands()) {
    if (last_word(command) == word) return std::string(command.name);
  }
  for (const auto& [others, own] : kOtherNames) {
    if (command_line::is_one_of(word, others)) return std::string(own);
  }
  std::vector<std::string_view> names;
  for (const usage::Command& command : commands_below(parent)) {
    if (word.size() > 1 && last_word(command).starts_with(word)) return std::string(command.name);
    names.push_back(last_word(command));
  }
  const std::optional<std::string> meant = closest_word(word, names);
  return meant && !parent.name.empty() ? std::format("{} {}", parent.name, *meant) : meant;
}

}  // namespace

std::vector<usage::Command> commands_below(const usage::Command& parent) {
  std::vector<usage::Command> below = all_commands();
  std::erase_if(below, [&](const usage::Command& command) {
    return trim(command.name.substr(0, command.name.size() - last_word(command).size())) != parent.name;
  });
  return below;
}

usage::Command take_command(std::span<const std::string>& words) {
  usage::Command command = usage::whole_program();
  for (; !words.empty() && command.operands.starts_with("COMMAND"); words = words.subspan(1)) {
    const usage::Command* named =
        find_command(command.name.empty() ? words[0] : std::format("{} {}", command.name, words[0]));
    if (named == nullptr || last_word(*named) != words[0]) break;
    command = *named;
  }
  return command;
}

void refuse_command(const usage::Command& parent, const std::string& word) {
  const std::string before = parent.name.empty() ? "" : std::string(parent.name) + " ";
  const std::optional<std::string> meant = meant_command(parent, word);
  throw InputError(std::format(
      "there is no command '{}{}'; {}", before, word,
      meant ? std::format("did you mean `muster {}`?", *meant) : std::format("`muster {}--help` lists them", before)));
}

std::string help_for(const usage::Command& command, int fd) {
  return usage::help_text(command, commands_below(command), os::terminal_of(fd));
}

int help_command(const usage::Options& options) {
  std::span<const std::string> words = options.operands(0);
  const usage::Command command = take_command(words);
  if (!words.empty()) refuse_command(command, words[0]);
  std::print("{}", help_for(command, STDOUT_FILENO));
  return 0;
}

void write_shared_files(const std::string& folder) {
  const auto write = [&](const std::string& name, std::string_view text) {
    const std::filesystem::path path = std::filesystem::path(folder) / name;
    std::filesystem::create_directories(path.parent_path());
    os::write_file(path, text, 0644);
  };
  std::vector<usage::Command> commands = all_commands();
  commands.push_back(usage::whole_program());
  for (const usage::Command& command : commands) {
    write("man/man1/" + usage::man_name(command) + ".1", usage::man_page(command, commands_below(command)));
  }
  write("bash-completion/completions/muster", completion_script("bash"));
  write("bash-completion/completions/muster-mpirun", completion_script("bash"));
  write("zsh/vendor-completions/_muster", completion_script("zsh"));
  write("fish/vendor_completions.d/muster.fish", completion_script("fish"));
  write("fish/vendor_completions.d/muster-mpirun.fish", completion_script("fish"));
}

}  // namespace muster::cli
