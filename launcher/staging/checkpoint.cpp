#include "launcher/staging/checkpoint.hpp"

namespace muster::staging {

namespace fs = std::filesystem;

void Checkpoint::add(uint32_t node, const std::string& name, const std::string& file) {
  const fs::path own = folder_ / std::to_string(node);
  if (renewed_.insert(node).second) fs::remove_all(own);
  fs::create_directories((own / name).parent_path());
  std::error_code unlinkable;
  fs::create_hard_link(file, own / name, unlinkable);
  if (unlinkable) fs::copy_file(file, own / name, fs::copy_options::overwrite_existing);
}

void Checkpoint::remove() const {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void Checkpoint::restore(Shipment& shipment) const {
  for (size_t node = 0; node < shipment.nodes.size(); ++node) {
    const fs::path own = folder_ / std::to_string(node);
    std::error_code missing;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(own, missing)) {
      if (file.is_regular_file())
        shipment.nodes[node].inputs.push_back(
            {.source = file.path(), .name = file.path().lexically_relative(own), .restored = true});
    }
  }
}

}  // namespace muster::staging
