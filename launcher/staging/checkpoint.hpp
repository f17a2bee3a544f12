// What an attempt returned when it was stopped, so that the next can start from there. It has a folder of its own,
// with a subfolder for each node, since the other jobs of a sweep return files of the same names to the job's folder.
#pragma once

#include <filesystem>
#include <set>

#include "launcher/staging/shipment.hpp"

namespace muster::staging {

class Checkpoint {
 public:
  explicit Checkpoint(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// A node's first file replaces all of its earlier ones. A node whose host was lost keeps those.
  void add(uint32_t node, const std::string& name, const std::string& file);
  void remove() const;
  /// Adds the files to their nodes' inputs.
  void restore(Shipment& shipment) const;

 private:
  std::filesystem::path folder_;
  std::set<uint32_t> renewed_;
};

}  // namespace muster::staging
