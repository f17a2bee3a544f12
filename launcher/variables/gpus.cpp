#include "launcher/variables/gpus.hpp"

#include "rank_mapper/text.hpp"

namespace muster::variables {
namespace {

/// To Level Zero an empty mask is no mask, so it gets a device that no host has.
constexpr const char* kNoIntelGpu = "9999";

}  // namespace

os::Environment gpu_variables(const std::string& ids) {
  // AMD's HIP and OpenCL choose among the devices that ROCr has left, which are numbered afresh.
  std::vector<std::string> places(words(ids, ",").size());
  for (size_t place = 0; place < places.size(); ++place) places[place] = std::to_string(place);
  // Level Zero reads every id as a number, so any other kind is of another maker's GPU.
  const bool are_numbers = !ids.empty() && ids.find_first_not_of("0123456789.,") == std::string::npos;
  return {{"CUDA_VISIBLE_DEVICES", ids},
          {"ROCR_VISIBLE_DEVICES", ids},
          {"HIP_VISIBLE_DEVICES", join(places, ",")},
          {"GPU_DEVICE_ORDINAL", join(places, ",")},
          {"ZE_AFFINITY_MASK", are_numbers ? ids : kNoIntelGpu}};
}

std::optional<std::vector<std::string>> visible_gpus(const os::Environment& environment) {
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"}) {
    const auto found = environment.find(name);
    if (found == environment.end()) continue;
    std::vector<std::string> ids;
    for (const std::string_view id : words(found->second, ", ")) {
      if (id.starts_with('-') || id == "NoDevFiles") break;  // As for CUDA, an invalid id ends the list.
      ids.emplace_back(id);
    }
    return ids;
  }
  return std::nullopt;
}

}  // namespace muster::variables
