#pragma once

#include <string>

namespace muster::ssh {

struct KeyFile {
  std::string path;
  /// Empty if there is no such key.
  std::string public_key;
  /// The key's own fields. Empty if it needs a passphrase, or if ssh would ignore it for being open to others.
  std::string private_key;
  bool has_certificate = false;
};

KeyFile inspect_key_file(const std::string& path);

}  // namespace muster::ssh
