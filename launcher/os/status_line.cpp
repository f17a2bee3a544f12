#include "launcher/os/status_line.hpp"

#include <unistd.h>

#include "launcher/os/fd.hpp"

namespace muster::os {

void show_status_line(const std::string& text) {
  if (::tcgetpgrp(STDERR_FILENO) == ::getpgrp()) write_all(STDERR_FILENO, "\r" + text + "\033[K");
}

}  // namespace muster::os
