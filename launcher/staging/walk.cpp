#include "launcher/staging/walk.hpp"

#include <cerrno>
#include <filesystem>

#include "launcher/staging/paths.hpp"

namespace muster::staging {

Walk::Walk(std::vector<Source> sources, std::function<bool(const Entry&)> wanted)
    : pending_(std::make_move_iterator(sources.rbegin()), std::make_move_iterator(sources.rend())),
      wanted_(std::move(wanted)) {}

std::optional<Entry> Walk::next() {
  while (!pending_.empty()) {
    Entry entry{std::move(pending_.back())};
    pending_.pop_back();
    const char* path = entry.source.path.c_str();
    if (::stat(path, &entry.status) != 0) entry.error = errno;
    if (!entry.source.named) {
      if (entry.error != 0 || !S_ISREG(entry.status.st_mode))
        entry.error = ::lstat(path, &entry.status) == 0 ? 0 : errno;
      if (entry.error == 0 && !wanted_(entry)) continue;
    }
    if (entry.error == 0 && S_ISDIR(entry.status.st_mode)) enter(entry);
    return entry;
  }
  return std::nullopt;
}

void Walk::enter(Entry& folder) {
  std::error_code error;
  for (std::filesystem::directory_iterator item(folder.source.path, error), end; item != end; item.increment(error)) {
    Source& inner = pending_.emplace_back(Source{.path = item->path(), .places = folder.source.places, .named = false});
    for (Place& place : inner.places) place.name = joined(place.name, item->path().filename());
  }
  folder.error = error.value();
}

}  // namespace muster::staging
