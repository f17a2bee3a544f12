#include "launcher/htcondor/outputs.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "launcher/os/process.hpp"
#include "rank_mapper/text.hpp"

namespace muster::htcondor {
namespace {

namespace fs = std::filesystem;

/// Where it cannot be made, HTCondor's own handling of a missing file applies.
void put_stand_in(const fs::path& path) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);  // That is all, for "folder/", which means its contents.
  if (path.has_filename()) ::mknod(path.c_str(), S_IFSOCK | S_IRUSR | S_IWUSR, 0);
}

void withhold_if_empty(const Slot& slot, int descriptor) {
  std::error_code error;
  const fs::path file = file_behind(descriptor);
  if (fs::equivalent(file.parent_path(), slot.scratch, error) && fs::is_empty(file, error) && fs::remove(file, error))
    put_stand_in(file);
}

}  // namespace

std::map<std::string, bool> named_outputs(const Slot& slot) {
  std::map<std::string, bool> outputs;
  const std::string list = slot.job.string("TransferOutput").value_or("");
  for (const std::string_view name : words(list, ",")) {
    std::error_code ignored;
    if (!trim(name).empty()) outputs.emplace(trim(name), fs::exists(fs::path(slot.folder) / trim(name), ignored));
  }
  return outputs;
}

void withhold_what_is_absent(const Slot& slot) {
  if (!slot.sends_files_at_exit() || slot.nodes.size() == 1) return;
  for (const auto& [name, exists] : named_outputs(slot)) {
    const fs::path path = fs::path(name).lexically_normal();
    if (!exists && path.is_relative() && *path.begin() != "..") put_stand_in(slot.folder / path);
  }
  if (slot.node == 0) return;
  if (!slot.job.boolean(kOwnOutput).value_or(false)) withhold_if_empty(slot, STDOUT_FILENO);
  if (!slot.job.boolean(kOwnError).value_or(false)) withhold_if_empty(slot, STDERR_FILENO);
}

}  // namespace muster::htcondor
