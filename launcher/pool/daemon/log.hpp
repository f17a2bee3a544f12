// A daemon's log, over spdlog, which is slow to compile and so stays out of headers.
#pragma once

#include <string>
#include <string_view>

namespace muster::pool {

/// Sends the log to a file that is rotated at 10 MB. Until then it goes to standard error.
void log_to_file(const std::string& path);

void log_info(std::string_view text);
void log_warning(std::string_view text);

}  // namespace muster::pool
