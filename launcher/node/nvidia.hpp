#pragma once

#include <string>

namespace muster::node {

/// What nvidia-smi says of every GPU of this host, as the lines of an ad with HTCondor's names. Empty if it says
/// nothing.
std::string nvidia_attributes();

}  // namespace muster::node
