// Giving a child its input and taking its output, without pipes that could fill.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launcher/os/fd.hpp"

namespace muster::os {

/// A file with no name, ready to be read from its start. Other accounts cannot reach it.
Fd memory_file(std::string_view content = "");
std::string read_memory_file(const Fd& file);

/// Runs a program to its end, and returns its standard output. If it fails, so does this, with what it said.
std::string output_of(const std::vector<std::string>& arguments, std::string_view input = "");

}  // namespace muster::os
