#pragma once

#include <string>
#include <string_view>

namespace muster::ssh {

/// The line of ssh's standard error that best says why it failed.
std::string cause_in(std::string_view errors);

/// One line: the host, the cause and the next step. `destination` is HOST or USER@HOST.
std::string explain_failure(const std::string& destination, std::string_view cause, bool command_started);

}  // namespace muster::ssh
