// Jobs of one submit that name the same output file. Each would empty it as it starts, so it is emptied once instead.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "launcher/classad/ad.hpp"

namespace muster::cli {

/// All their output and error files, if two of the jobs share one. Otherwise nothing.
std::vector<std::string> outputs_if_shared(std::span<const classad::Ad> jobs);

}  // namespace muster::cli
