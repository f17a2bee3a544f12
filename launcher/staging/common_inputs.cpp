#include "launcher/staging/common_inputs.hpp"

#include <algorithm>
#include <tuple>

#include "launcher/staging/paths.hpp"

namespace muster::staging {
namespace {

bool are_alike(const Input& one, const Input& other) {
  return std::tie(one.source, one.name, one.executable, one.restored) ==
         std::tie(other.source, other.name, other.executable, other.restored);
}

/// A folder's contents, which have no name, may hold any.
bool may_collide(const Input& one, const Input& other) {
  return one.name.empty() || other.name.empty() || part_after(one.name, other.name) || part_after(other.name, one.name);
}

}  // namespace

std::vector<const Input*> take_common_inputs(std::vector<std::vector<const Input*>>& lists) {
  std::vector<const Input*> common;
  for (const Input* input : std::vector(lists.at(0))) {
    // Restored files come after all others, wherever they stand.
    const auto collides = [&](const Input* other) { return !other->restored && may_collide(*input, *other); };
    const auto is_free_in = [&](const std::vector<const Input*>& list) {
      const auto first = std::ranges::find_if(list, collides);
      return first != list.end() && are_alike(**first, *input);
    };
    if (!std::ranges::all_of(lists, is_free_in)) continue;
    common.push_back(input);
    for (std::vector<const Input*>& list : lists) list.erase(std::ranges::find_if(list, collides));
  }
  return common;
}

}  // namespace muster::staging
