#pragma once

#include <string>
#include <vector>

#include "launcher/accounting/usage.hpp"

namespace muster::accounting {

/// Each way in which a job was sized wrongly, with the line to change. A well-sized or very short job gets none.
std::vector<std::string> advise(const wire::Usage& job, const Request& request);

/// A request, in MB, that leaves some room above a slot's peak.
int64_t suggested_memory_mb(const wire::Usage& job);

}  // namespace muster::accounting
