#pragma once

#include <cstddef>

namespace muster::wire {

/// The credit that an Output message takes. The fixed part is what the leader spends on keeping any message, so that
/// a flood of short lines fills no more memory than a few long ones.
constexpr size_t output_cost(size_t data_bytes) { return data_bytes + 256; }

}  // namespace muster::wire
