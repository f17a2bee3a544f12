#pragma once

#include <functional>
#include <string_view>

namespace muster {

/// Calls `read` with each line that holds more than a # comment, trimmed. Lines end in LF, CRLF or CR.
/// An InputError from it gains "FILE:LINE: " in front.
void for_each_line(std::string_view text, std::string_view file_name,
                   const std::function<void(std::string_view)>& read);

}  // namespace muster
