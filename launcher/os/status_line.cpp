#include "launcher/os/status_line.hpp"

#include <unistd.h>

#include "launcher/os/fd.hpp"
#include "launcher/os/terminal.hpp"

namespace muster::os {

void show_status_line(const std::string& text) {
  if (::tcgetpgrp(STDERR_FILENO) != ::getpgrp()) return;
  // A line that wrapped could not be written over.
  const Terminal terminal = terminal_of(STDERR_FILENO);
  if (terminal.redraws) write_all(STDERR_FILENO, "\r" + shorten(text, terminal.columns - 1) + "\033[K");
}

}  // namespace muster::os
