#pragma once

#include <string>

namespace muster::os {

/// What a host needs to take part in a job, with its libraries, as a .tar.gz that works wherever it is unpacked.
struct Bundle {
  std::string path;
  /// A hash of its content.
  std::string id;
};

/// It is kept in the user's cache, so it is made once for each build of Muster.
Bundle make_bundle();

}  // namespace muster::os
