#include "launcher/staging/eviction_list.hpp"

#include <unistd.h>

#include "launcher/staging/paths.hpp"
#include "rank_mapper/text.hpp"

namespace muster::staging {

void write_eviction_list(const std::string& list, const std::vector<Delivery::Delivered>& files) {
  std::string text;
  for (const Delivery::Delivered& file : files)
    text += std::to_string(file.node) + '\0' + file.name + '\0' + file.path + '\0';
  if (!text.empty()) os::write_file(list, text);
}

void restore_evicted_files(Shipment& shipment) {
  const std::string text = os::read_file_or_empty(shipment.eviction_list);
  const std::vector<std::string_view> fields = split(text, '\0');
  for (size_t at = 0; at + 3 < fields.size(); at += 3) {
    const auto node = static_cast<size_t>(parse_integer(fields[at]).value_or(-1));
    Input input{.source = std::string(fields[at + 2]), .name = std::string(fields[at + 1]), .restored = true};
    if (node < shipment.nodes.size() && is_plain_name(input.name) && ::access(input.source.c_str(), R_OK) == 0)
      shipment.nodes[node].inputs.push_back(std::move(input));
  }
}

}  // namespace muster::staging
