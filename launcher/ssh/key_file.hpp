#pragma once

#include <string>

namespace muster::ssh {

struct KeyFile {
  std::string path;
  /// Empty if there is no such key.
  std::string public_key;
  /// It needs no passphrase, and ssh would not ignore it for being open to others.
  bool can_sign = false;
  bool has_certificate = false;
};

KeyFile inspect_key_file(const std::string& path);

}  // namespace muster::ssh
