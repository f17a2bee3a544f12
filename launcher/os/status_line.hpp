#pragma once

#include <string>

namespace muster::os {

/// Rewrites the last line of standard error, if that is a terminal with this process in front. Empty text wipes it.
void show_status_line(const std::string& text);

}  // namespace muster::os
