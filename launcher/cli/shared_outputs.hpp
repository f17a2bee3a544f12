// Jobs of one submit that name the same output file. Each would empty it as it starts, so it is emptied once instead.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "launcher/classad/ad.hpp"

namespace muster::cli {

/// Sets MusterAppendOut or MusterAppendErr in the jobs that share a file, and returns those files.
std::vector<std::string> mark_shared_outputs(std::span<classad::Ad> jobs);

}  // namespace muster::cli
