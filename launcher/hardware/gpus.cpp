#include "launcher/hardware/gpus.hpp"

#include <filesystem>

#include "launcher/hardware/kernel_files.hpp"
#include "rank_mapper/text.hpp"

namespace muster::hardware {

std::vector<std::string> detect_gpus(const std::string& root) {
  namespace fs = std::filesystem;
  // Runtimes number the devices that they can open from zero, whatever their files are called.
  std::vector<std::string> ids;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(root + "/dev", missing)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") && parse_integer(name.substr(6))) ids.push_back(std::to_string(ids.size()));
  }
  if (!ids.empty() || !fs::exists(root + "/dev/kfd", missing)) return ids;
  // CPUs are listed there too.
  for (const fs::directory_entry& node : fs::directory_iterator(root + "/sys/class/kfd/kfd/topology/nodes", missing)) {
    if (number_after(read_kernel_file(node.path() / "properties"), "simd_count ") > 0)
      ids.push_back(std::to_string(ids.size()));
  }
  return ids;
}

}  // namespace muster::hardware
