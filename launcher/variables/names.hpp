#pragma once

namespace muster::variables {

/// The only host that a real mpirun finds on a node other than the first. It is an address kept for documentation, so
/// nothing waits for a name server, and nothing ever connects to it: the stand-in for ssh is what gets called.
constexpr const char* kDecoyHost = "192.0.2.77";

}  // namespace muster::variables
