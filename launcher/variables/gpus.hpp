// The variables that tell NVIDIA's, AMD's and Intel's runtimes which GPUs a process has.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/os/process.hpp"

namespace muster::variables {

/// `ids` has commas between, and is empty for none.
os::Environment gpu_variables(const std::string& ids);

/// The GPUs to which `environment` limits a process, if it does.
std::optional<std::vector<std::string>> visible_gpus(const os::Environment& environment);

}  // namespace muster::variables
