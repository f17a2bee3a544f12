// libssh2's own reader misses wildcards and accepts revoked keys, so the files are read here.
// This code only ever says yes or "ask ssh": refusing a key, and explaining why, is left to the ssh program.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launcher/ssh/target.hpp"

namespace muster::ssh {

class KnownHosts {
 public:
  /// The type of key to ask the host for. Empty if none is known, or if a revocation or an authority names the host.
  std::optional<std::string> type_to_request(const Target& target);

  /// Whether ssh would certainly accept this key without a word.
  bool accepts(const Target& target, std::string_view key);

 private:
  struct Entry {
    bool marked = false;
    std::string hosts;
    std::string type;
    std::string key;
  };

  const std::vector<Entry>& entries_in(const std::string& path);
  template <typename Test>
  bool any_entry(const Target& target, Test test);

  std::map<std::string, std::vector<Entry>> files_;
};

}  // namespace muster::ssh
