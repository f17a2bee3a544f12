// Files in /proc and /sys, which come and go.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace muster::hardware {

/// Empty, with errno set, if it cannot be read. It is cheap enough to call for every thread of a job.
std::string read_kernel_file(const std::string& path);

/// False, with errno set, if the kernel refuses it.
bool write_kernel_file(const std::string& path, std::string_view text);

/// The number that follows the first `label` in `text`, or 0.
uint64_t number_after(const std::string& text, std::string_view label);

}  // namespace muster::hardware
