#pragma once

#include <string>
#include <string_view>

namespace muster::leader {

/// The end of what one rank wrote to standard error.
class LastWords {
 public:
  void add(std::string_view bytes);

  /// The last few lines, each on a new line and indented. The traces and banners with which an MPI library marks a
  /// rank's death are left out, since they would crowd out what the program itself said.
  std::string quoted() const;

 private:
  std::string tail_;
};

}  // namespace muster::leader
