#pragma once

#include <vector>

#include "launcher/staging/shipment.hpp"

namespace muster::staging {

/// Takes the inputs that every node is sent out of the nodes' lists, so that they can go first, and to all at once.
/// Of two inputs with one name the later counts, so one that would overtake such another stays where it is.
std::vector<const Input*> take_common_inputs(std::vector<std::vector<const Input*>>& lists);

}  // namespace muster::staging
