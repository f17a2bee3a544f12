#pragma once

#include "launcher/staging/outbound.hpp"

namespace muster::staging {

/// The program as it is to run for that node: in its scratch folder, and from the copies that were sent.
mpi::Program relocated(mpi::Program program, const Shipment& shipment, const std::vector<Workplace>& workplaces,
                       size_t node);

/// A program that a rank spawns names its parent's folder, which means that of the host where it comes to run.
mpi::Program relocated_spawn(mpi::Program program, const Shipment& shipment, const std::vector<Workplace>& workplaces,
                             size_t host);

}  // namespace muster::staging
