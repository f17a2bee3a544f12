#include "launcher/agent/session.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"
#include "launcher/staging/paths.hpp"

namespace muster::agent {
namespace {

namespace fs = std::filesystem;

constexpr size_t kNameDigits = 10;

std::string first_writable(std::initializer_list<std::string> folders) {
  const auto* found = std::find_if(folders.begin(), folders.end(), [](const std::string& folder) {
    return folder.starts_with('/') && ::access(folder.c_str(), W_OK | X_OK) == 0;
  });
  return found != folders.end() ? *found : "/tmp";
}

/// A job may have made its own folders read-only, as package managers do.
void allow_removal(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(folder, ignored))) return;
  fs::permissions(folder, fs::perms::owner_all, ignored);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) allow_removal(entry.path());
}

bool is_own(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid();
}

void remove_tree(const std::string& folder) {
  if (!is_own(folder)) return;
  std::error_code error;
  fs::remove_all(folder, error);
  if (!error) return;
  allow_removal(folder);
  fs::remove_all(folder, error);
}

void make_private_folder(const std::string& path) {
  const std::string action = "make the folder " + path;
  check(::mkdir(path.c_str(), S_IRWXU), action);
}

}  // namespace

Session Session::create(const std::string& outer_folder, const std::string& outer_scratch) {
  const std::string temporary = os::environment_value("TMPDIR");
  const std::string digits(kNameDigits, '0');
  void* const shared = ::mmap(nullptr, 2 * kNameDigits, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw_errno("share memory with the keeper");
  Session session{.folder = first_writable({outer_folder, "/dev/shm", "/tmp", temporary}) + "/muster-" + digits,
                  .scratch = first_writable({temporary}) + "/muster-scratch-" + digits,
                  .outer_scratch = outer_scratch,
                  .is_guest = !outer_folder.empty(),
                  .shared_names = static_cast<char*>(shared)};
  session.renew();
  return session;
}

void Session::renew() {
  // Scratch has a name of its own, since others can read the first and could take it there before we do.
  std::ranges::copy(os::random_hex(2 * kNameDigits), shared_names);
  *this = latest();
  make_private_folder(folder);
}

Session Session::latest() const {
  Session session = *this;
  std::copy_n(shared_names, kNameDigits, session.folder.end() - kNameDigits);
  std::copy_n(shared_names + kNameDigits, kNameDigits, session.scratch.end() - kNameDigits);
  return session;
}

std::string Session::make_scratch(uint32_t node) const {
  if (!is_own(scratch)) make_private_folder(scratch);
  std::string path = std::format("{}/node{}", scratch, node);
  if (!is_own(path)) make_private_folder(path);
  return path;
}

void Session::remove() const {
  remove_tree(folder);
  if (!is_own(scratch + staging::kKeepMark)) remove_tree(scratch);
}

void remove_abandoned_segments() {
  constexpr std::array kPrefixes = {"mpich_",    "ucx_shm_posix_", "psm_shm.",    "psm2_shm.",
                                    "psm3_shm.", "open_mpi.",      "sm_segment.", "vader_segment."};
  std::signal(SIGIO, SIG_IGN);  // Sent if someone opens a file while we hold its lease.
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("/dev/shm", ignored)) {
    const std::string name = entry.path().filename();
    if (std::none_of(kPrefixes.begin(), kPrefixes.end(),
                     [&](const char* prefix) { return name.starts_with(prefix); })) {
      continue;
    }
    // The kernel grants a write lease only on a file that no one else has open or mapped.
    const os::Fd file(is_own(entry.path()) ? ::open(entry.path().c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW) : -1);
    if (file && ::fcntl(file.get(), F_SETLEASE, F_WRLCK) == 0) ::unlink(entry.path().c_str());
  }
}

}  // namespace muster::agent
