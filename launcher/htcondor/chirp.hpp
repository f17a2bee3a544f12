// HTCondor's Chirp, by which a job reads and writes files on its submit host.
//
// A request is a line of words, and its reply a line with a number, negative for an error. File contents follow
// whichever of the two gave their length.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "launcher/os/fd.hpp"

namespace muster::htcondor {

/// Each call blocks, and throws a Failure if Chirp is off or does not answer.
class Chirp {
 public:
  Chirp();

  /// Only its owner can read the file, and no one sees a part of it.
  void put(const std::string& path, std::string_view content);
  /// Nothing if there is no such file.
  std::optional<std::string> get(const std::string& path);

  /// For reading. Nothing if it cannot be.
  std::optional<int64_t> open(const std::string& path);
  std::string read(int64_t file, size_t most);
  void skip_to_end(int64_t file);

 private:
  int64_t ask(const std::string& request, std::string_view content = "");
  int64_t require(const std::string& request, std::string_view content = "");
  std::string read_line();
  std::string read_bytes(size_t count);
  void receive_more();

  os::Fd socket_;
  std::string unread_;
};

/// Chirp cannot wait for a file, so that is polled for: less often as the wait grows, and by higher nodes, since one
/// process on the submit host answers them all.
void pause_after(std::chrono::nanoseconds waited, size_t node);

}  // namespace muster::htcondor
