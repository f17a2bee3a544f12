// Compiled as header-only fmt. Taking the addresses puts the functions that the project calls into this object.
#include <fmt/format.h>

namespace muster {

std::string (*kept_format)(fmt::string_view, fmt::format_args) = fmt::vformat;
void (*kept_print)(fmt::string_view, fmt::format_args) = fmt::vprint;

}  // namespace muster
