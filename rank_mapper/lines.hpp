#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace muster {

/// Without its byte-order mark. Throws an InputError if it is not text.
std::string_view text_of_file(std::string_view bytes, std::string_view file_name);

/// Removes the first line, which ends in LF, CRLF or CR, and returns it trimmed.
std::string_view take_line(std::string_view& text);

/// Calls `read` with each line that holds more than a # comment.
/// An InputError from it gains "FILE:LINE: " in front.
void for_each_line(std::string_view text, std::string_view file_name,
                   const std::function<void(std::string_view)>& read);

/// The "name = value" lines of an Open MPI or UCX settings file. Of two with one name, the later counts.
std::map<std::string, std::string> parse_settings(std::string_view text);

}  // namespace muster
