// HTCondor's Chirp, by which a job reads and writes files on its submit host.
//
// A request is a line of words, and its reply a line with a number, negative for an error. File contents follow
// whichever of the two gave their length.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "launcher/os/failure.hpp"
#include "launcher/os/fd.hpp"

namespace muster::htcondor {

/// As it is from the moment when node 0 has ended the job.
struct SubmitHostGone : Failure {
  SubmitHostGone() : Failure("HTCondor has lost its link to the job's submit host; see the job's log") {}
};

/// Each call blocks, and throws a Failure if Chirp is off or does not answer.
class Chirp {
 public:
  Chirp();

  /// Only its owner can read the file, and no one sees a part of it.
  void put(const std::string& path, std::string_view content);
  /// Nothing if there is no such file.
  std::optional<std::string> get(const std::string& path);

  struct Part {
    std::string bytes;
    int64_t file_size = 0;
  };
  /// Nothing if the file cannot be read. It is opened anew each time, as the submit host may have been restarted.
  std::optional<Part> read_part(const std::string& path, int64_t offset, int64_t most);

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

/// Lets signals end this process again, so that condor_rm need not wait for such polling.
void obey_signals();

}  // namespace muster::htcondor
