#include "launcher/staging/paths.hpp"

#include <algorithm>

#include "rank_mapper/text.hpp"

namespace muster::staging {

std::optional<std::string> part_after(std::string_view folder, std::string_view path) {
  if (folder.empty() || !path.starts_with(folder)) return std::nullopt;
  path.remove_prefix(folder.size());
  return path.empty() || path.starts_with('/') ? std::optional<std::string>(path) : std::nullopt;
}

std::string moved_path(const std::string& path, std::string_view from, const std::string& to) {
  const std::optional<std::string> rest = part_after(from, path);
  return rest ? to + *rest : path;
}

bool is_plain_name(std::string_view name) {
  const auto is_odd = [](std::string_view part) { return part.empty() || part == "." || part == ".."; };
  return !name.contains('\0') && std::ranges::none_of(split(name, '/'), is_odd);
}

std::string joined(const std::string& folder, const std::string& name) {
  return folder.empty() || name.empty() || folder.ends_with('/') ? folder + name : folder + "/" + name;
}

}  // namespace muster::staging
