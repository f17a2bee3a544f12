#include "launcher/variables/visible_cpus.hpp"

#include <format>

#include "launcher/os/failure.hpp"

namespace muster::variables {

void show_only_own_cpus(os::Environment& environment) {
  const std::string library = os::installed_path("libexec/muster/libmuster-visible-cpus.so");
  if (library.find_first_of(" :") != std::string::npos) {
    throw Failure(std::format(
        "cannot limit the visible CPUs: LD_PRELOAD cannot name {}; install Muster in a path with no space or colon",
        library));
  }
  // Last, since a sanitizer's runtime must come first.
  std::string& preloaded = environment["LD_PRELOAD"];
  if (!preloaded.contains(library)) preloaded += (preloaded.empty() ? "" : ":") + library;
}

}  // namespace muster::variables
