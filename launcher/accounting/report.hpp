#pragma once

#include <string>
#include <vector>

#include "launcher/accounting/usage.hpp"

namespace muster::accounting {

/// Draws use against request, for the job and for its ranks, and ends with the advice. Lines have no newline.
std::vector<std::string> draw_report(const wire::Usage& job, const Request& request);

}  // namespace muster::accounting
