// The scheduler's typed reasons, in words.
#pragma once

#include <string>

#include "launcher/scheduler/core/shape.hpp"

namespace muster::scheduler {

/// "45s", "2h30m".
std::string duration_text(Time duration);

/// "2 CPUs, 4096 MB and 1 GPU".
std::string resources_text(const Resources& resources);

/// "3 slots of 2 CPUs".
std::string demand_text(Shape& shape, size_t kind);

/// Why a host would not run a slot even if idle. It reads on from "2 hosts: ".
struct Mismatch {
  std::string rule;
  /// The job's and the host's values.
  std::string values;
};
Mismatch mismatch_of(const classad::Ad& job, const Host& host, const Fit& fit, Time now);

/// What is lacking, with the numbers. `when` is "free" or "in all".
std::string shortfall_text(Shape& shape, const rank_mapper::Shortfall& shortfall, const HostTable& hosts,
                           std::string_view when);

/// The arithmetic of a job that idle hosts could not hold, and what to change.
std::string impossibility_text(Shape& shape, const rank_mapper::Shortfall& shortfall, const HostTable& hosts, Time now);

}  // namespace muster::scheduler
