#pragma once

#include <string>
#include <vector>

namespace muster::hardware {

/// Ids for the NVIDIA GPUs whose device files are under `root`, or else for AMD's.
std::vector<std::string> detect_gpus(const std::string& root = "");

}  // namespace muster::hardware
