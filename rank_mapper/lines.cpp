#include "rank_mapper/lines.hpp"

#include <format>

#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster {

std::string_view text_of_file(std::string_view bytes, std::string_view file_name) {
  if (bytes.contains('\0')) throw InputError(std::format("{} is UTF-16 or is not text: save it as UTF-8", file_name));
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  return bytes.substr(bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

std::string_view take_line(std::string_view& text) {
  const size_t end = std::min(text.find_first_of("\r\n"), text.size());
  const std::string_view line = trim(text.substr(0, end));
  text.remove_prefix(end);
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  return line;
}

void for_each_line(std::string_view text, std::string_view file_name,
                   const std::function<void(std::string_view)>& read) {
  text = text_of_file(text, file_name);
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    try {
      if (!line.empty() && !line.starts_with('#')) read(line);
    } catch (const InputError& error) {
      throw InputError(std::format("{}:{}: {}", file_name, number, error.what()));
    }
  }
}

std::map<std::string, std::string> parse_settings(std::string_view text) {
  std::map<std::string, std::string> settings;
  while (!text.empty()) {
    const std::string_view line = split(take_line(text), '#')[0];
    if (const size_t equals = line.find('='); equals != std::string_view::npos)
      settings[std::string(trim(line.substr(0, equals)))] = replace_all(trim(line.substr(equals + 1)), "\"", "");
  }
  return settings;
}

}  // namespace muster
