#include "launcher/staging/sighting.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/os/fd.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/staging/paths.hpp"

namespace muster::staging {
namespace {

/// All zeros if there is no such file.
struct stat status_of(const std::string& path) {
  struct stat status{};
  ::stat(path.c_str(), &status);
  return status;
}

}  // namespace

uint64_t own_mount_namespace() { return status_of("/proc/self/ns/mnt").st_ino; }

bool sees(const wire::Sighting& sighting) {
  const struct stat status = status_of(sighting.path());
  return status.st_mode != 0 && (!sighting.has_device() || sighting.device() == status.st_dev) &&
         (!sighting.has_inode() || sighting.inode() == status.st_ino) &&
         (!sighting.has_size() || sighting.size() == status.st_size) &&
         (!sighting.has_modified_s() || sighting.modified_s() == status.st_mtime);
}

wire::Sighting sighting_of(const Input& input) {
  wire::Sighting sighting;
  sighting.set_path(input.source);
  if (input.when != Input::When::kDifferent) return sighting;
  const struct stat status = status_of(input.source);
  sighting.set_size(status.st_size);
  sighting.set_modified_s(status.st_mtime);
  return sighting;
}

wire::Sighting FolderTests::for_folder(const std::string& folder, bool same_machine) {
  wire::Sighting sighting;
  if (!same_machine) {
    const auto [mark, is_new] = marks_.try_emplace(folder);
    if (is_new) {
      const std::string path = joined(folder, ".muster-" + os::random_hex(16));
      if (os::Fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600))) mark->second = path;
    }
    sighting.set_path(mark->second);
    if (!mark->second.empty()) return sighting;
  }
  // In a folder that cannot be written, the inode must do: network file systems give all their clients the same.
  const struct stat status = status_of(folder);
  sighting.set_path(folder);
  sighting.set_inode(status.st_ino);
  if (same_machine) sighting.set_device(status.st_dev);
  return sighting;
}

void FolderTests::remove_marks() {
  for (const auto& [folder, mark] : std::exchange(marks_, {})) ::unlink(mark.c_str());
}

}  // namespace muster::staging
