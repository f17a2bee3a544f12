#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace muster::staging {

struct Place {
  uint32_t node = 0;
  std::string name;
};

/// A file or a folder to send.
struct Source {
  std::string path;
  /// With empty names, a folder sends only what is in it.
  std::vector<Place> places;
  bool executable = false;
  bool restored = false;
  /// Someone asked for it by name, so it is followed if it is a link, and must be there.
  bool named = true;
};

struct Entry {
  Source source;
  /// A link's is that of the link only if it is to travel as one.
  struct stat status{};
  /// An errno.
  int error = 0;
};

/// Goes through sources and all that is in them, one entry at a time. A folder comes before its contents.
/// A link to a file counts as that file. Other links are not followed, so there is no going in circles.
class Walk {
 public:
  /// `wanted` is asked of each entry that was not named. What it turns down is not entered.
  Walk(std::vector<Source> sources, std::function<bool(const Entry&)> wanted);

  std::optional<Entry> next();

 private:
  void enter(Entry& folder);

  /// The next is last.
  std::vector<Source> pending_;
  std::function<bool(const Entry&)> wanted_;
};

}  // namespace muster::staging
