#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace muster::staging {

/// Set, to a node's working folder, in jobs of which some node works in scratch.
constexpr const char* kWorkFolderVariable = "MUSTER_WORK_FOLDER";

/// While a scratch folder holds this, it is not removed.
constexpr const char* kKeepMark = "/undelivered";

/// What follows `folder` in `path`: nothing at all, or a slash and more. Unset if the path is not in the folder.
std::optional<std::string> part_after(std::string_view folder, std::string_view path);

/// `path`, with `to` in place of `from` if it is in that folder.
std::string moved_path(const std::string& path, std::string_view from, const std::string& to);

/// Relative, and with no empty part, "." or "..".
bool is_plain_name(std::string_view name);

/// `name` in `folder`, of which either may be empty.
std::string joined(const std::string& folder, const std::string& name);

}  // namespace muster::staging
