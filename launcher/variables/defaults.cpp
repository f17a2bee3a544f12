#include "launcher/variables/defaults.hpp"

#include <format>

#include "rank_mapper/text.hpp"

namespace muster::variables {
namespace {

constexpr const char* kRecord = "MUSTER_DEFAULTS";

std::string entry_for(std::string_view name, const std::string& value) {
  return std::format("{}:{:x}", name, static_cast<uint32_t>(std::hash<std::string>()(value)));
}

}  // namespace

void add_defaults(const os::Environment& defaults, os::Environment& environment) {
  std::string& record = environment[kRecord];
  for (const auto& [name, value] : defaults) {
    if (environment.emplace(name, value).second) record += entry_for(name, value) + ",";
  }
}

bool was_given_default(std::string_view name) {
  return ("," + os::environment_value(kRecord)).contains(std::format(",{}:", name));
}

void remove_defaults(os::Environment& environment) {
  const auto record = environment.extract(kRecord);
  if (record.empty()) return;
  for (const std::string_view entry : words(record.mapped(), ",")) {
    const auto found = environment.find(std::string(entry.substr(0, entry.find(':'))));
    if (found != environment.end() && entry == entry_for(found->first, found->second)) environment.erase(found);
  }
}

}  // namespace muster::variables
