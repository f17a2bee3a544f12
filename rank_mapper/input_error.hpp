#pragma once

#include <stdexcept>

namespace muster {

/// The user asked for something malformed or impossible. The text gives the place, the value and the next step.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace muster
