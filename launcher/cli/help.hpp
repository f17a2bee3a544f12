// What `muster` says about itself: help, man pages and shell completion.
#pragma once

#include "launcher/usage/options.hpp"

namespace muster::cli {

/// The commands one word below `parent`: below `pool` are `pool up` and its kin.
std::vector<usage::Command> commands_below(const usage::Command& parent);

/// The command that the first words name, which are taken off `words`. If they name none, it is `muster` itself.
usage::Command take_command(std::span<const std::string>& words);

/// Throws an InputError that says which command may have been meant.
[[noreturn]] void refuse_command(const usage::Command& parent, const std::string& word);

std::string help_for(const usage::Command& command, int fd);
int help_command(const usage::Options& options);

/// Writes the man pages and the shells' scripts, as they are installed under share/.
void write_shared_files(const std::string& folder);

int completion_command(const usage::Options& options);
std::string_view completion_script(std::string_view shell);

/// What the shells' scripts call. `words` follow `muster`, and the last is the one being typed. It prints a line for
/// each candidate, with its meaning after a tab, or just ":files" or ":programs" to leave those to the shell.
void print_completions(std::span<const std::string> words);

}  // namespace muster::cli
