#include "launcher/os/bundle.hpp"

#include <filesystem>

#include "launcher/os/capture.hpp"
#include "launcher/os/process.hpp"
#include "rank_mapper/text.hpp"

namespace muster::os {

Bundle make_bundle() {
  const std::filesystem::path path = trim(output_of({installed_path("libexec/muster/muster-bundle")}));
  return {path, path.parent_path().filename()};
}

}  // namespace muster::os
