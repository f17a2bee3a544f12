// What an attempt returned when it was stopped, so that the next can start from there. The file holds, for each
// output, its node, its name in scratch and its path here, each ended by a zero byte.
#pragma once

#include "launcher/staging/delivery.hpp"

namespace muster::staging {

void write_eviction_list(const std::string& list, std::vector<Delivery::Delivered> files);

/// Adds the listed files that still exist to their nodes' inputs.
void restore_evicted_files(Shipment& shipment);

}  // namespace muster::staging
