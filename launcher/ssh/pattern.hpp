#pragma once

#include <string_view>
#include <vector>

namespace muster::ssh {

/// OpenSSH's rule: one pattern matches, and none that starts with ! does. Only * and ? are special.
bool matches_patterns(std::string_view text, const std::vector<std::string_view>& patterns);

}  // namespace muster::ssh
