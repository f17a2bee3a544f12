// What `muster edit` may change. Values are read as they are in a submit file.
#pragma once

#include <string_view>

#include "launcher/classad/ad.hpp"

namespace muster::cli {

/// Adds the attributes that NAME=VALUE sets. Throws an InputError for an edit that would do nothing.
void read_edit(std::string_view word, classad::Ad& attributes);

}  // namespace muster::cli
