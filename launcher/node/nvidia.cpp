#include "launcher/node/nvidia.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "launcher/classad/ad.hpp"
#include "launcher/os/capture.hpp"
#include "launcher/os/failure.hpp"
#include "rank_mapper/text.hpp"

namespace muster::node {
namespace {

std::string ask_nvidia_smi(std::vector<std::string> arguments) {
  // A sick driver makes it hang.
  arguments.insert(arguments.begin(), {"timeout", "--signal=KILL", "10", "nvidia-smi"});
  return os::output_of(arguments);
}

/// A job may get any of the host's GPUs, so only what holds for all of them is told.
void add_devices(classad::Ad& ad) {
  const std::string table =
      ask_nvidia_smi({"--query-gpu=name,compute_cap,memory.total", "--format=csv,noheader,nounits"});
  std::set<std::string> names;
  std::set<double> capabilities;
  std::set<int64_t> sizes_mb;
  for (const std::string_view line : words(table, "\n")) {
    const std::vector<std::string_view> fields = split(line, ',');
    if (fields.size() != 3) return;
    names.emplace(trim(fields[0]));
    capabilities.insert(std::strtod(std::string(fields[1]).c_str(), nullptr));
    sizes_mb.insert(parse_integer(trim(fields[2])).value_or(0));
  }
  if (names.size() == 1) ad.set_string("DeviceName", *names.begin());
  if (capabilities.size() == 1 && !capabilities.contains(0)) ad.set_real("Capability", *capabilities.begin());
  if (!sizes_mb.empty() && !sizes_mb.contains(0)) ad.set_integer("GlobalMemoryMb", *sizes_mb.begin());
}

void add_runtime(classad::Ad& ad) {
  const std::string report = ask_nvidia_smi({"--query", "--display=COMPUTE"});
  for (const std::string_view line : words(report, "\n")) {
    const std::vector<std::string_view> parts = words(line, " :.");
    if (parts.size() != 4 || !line.starts_with("CUDA Version")) continue;
    ad.set_integer("MaxSupportedVersion",
                   parse_integer(parts[2]).value_or(0) * 1000 + parse_integer(parts[3]).value_or(0) * 10);
  }
}

}  // namespace

std::string nvidia_attributes() {
  classad::Ad ad;
  try {
    add_devices(ad);
    add_runtime(ad);
  } catch (const Failure&) {
    // Other makers' GPUs are described in the pool's file, and a job that asks for more is told what is undefined.
    return ad.own_text();
  }
  return ad.own_text();
}

}  // namespace muster::node
