#include "launcher/staging/eviction_list.hpp"

#include <unistd.h>

#include <ranges>
#include <set>

#include "launcher/staging/paths.hpp"
#include "rank_mapper/text.hpp"

namespace muster::staging {
namespace {

std::vector<Delivery::Delivered> read_list(const std::string& list) {
  const std::string text = os::read_file_or_empty(list);
  const std::vector<std::string_view> fields = split(text, '\0');
  std::vector<Delivery::Delivered> files;
  for (size_t at = 0; at + 3 < fields.size(); at += 3) {
    files.emplace_back(parse_integer(fields[at]).value_or(-1), std::string(fields[at + 1]),
                       std::string(fields[at + 2]));
  }
  return files;
}

}  // namespace

void write_eviction_list(const std::string& list, std::vector<Delivery::Delivered> files) {
  // A node whose host was lost goes on from its last files.
  const auto heard_from = files | std::views::transform(&Delivery::Delivered::node) | std::ranges::to<std::set>();
  for (Delivery::Delivered& earlier : read_list(list)) {
    if (!heard_from.contains(earlier.node)) files.push_back(std::move(earlier));
  }
  std::string text;
  for (const Delivery::Delivered& file : files)
    text += std::to_string(file.node) + '\0' + file.name + '\0' + file.path + '\0';
  if (!text.empty()) os::write_file(list, text);
}

void restore_evicted_files(Shipment& shipment) {
  for (const Delivery::Delivered& file : read_list(shipment.eviction_list)) {
    if (file.node < shipment.nodes.size() && is_plain_name(file.name) && ::access(file.path.c_str(), R_OK) == 0)
      shipment.nodes[file.node].inputs.push_back({.source = file.path, .name = file.name, .restored = true});
  }
}

}  // namespace muster::staging
