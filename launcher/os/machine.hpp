// What tells this host from others.
#pragma once

#include <string>

namespace muster::os {

std::string host_name();

/// Equal for all containers and test hosts that run on one kernel, and so share its cores.
std::string boot_id();

/// Boot id, network namespace and host name: equal exactly when two names lead to one host.
std::string host_identity();

/// From the kernel's secure source.
std::string random_bytes(size_t count);
std::string random_hex(size_t digits);

}  // namespace muster::os
