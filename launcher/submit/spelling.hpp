// Names that HTCondor would pass over in silence. One is refused only when it is clear what was meant; otherwise it
// gets a note, because optional macros and leftover variables are common in files that work.
#pragma once

#include "launcher/submit/script.hpp"

namespace muster::submit {

/// Definitions that are no command and that nothing mentions.
void check_command_names(const Script& script, Notes& notes);

/// Macros that were expanded with no definition.
void check_macro_names(const Script& script, const Macros& macros, Notes& notes);

}  // namespace muster::submit
