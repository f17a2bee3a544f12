// From an HTCondor submit file to job ads.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launcher/classad/ad.hpp"

namespace muster::submit {

struct Submitter {
  std::string folder;
  std::map<std::string, std::string> environment;
  std::string user;
  /// NAME=VALUE from the command line.
  std::vector<std::string> assignments;
  /// Gives the cluster number. It is called once, and only when the file has been read without error.
  std::function<int64_t()> new_cluster;
  /// If set, `include` and `queue` may not read other files, list folders or run commands.
  bool self_contained = false;
  int64_t max_jobs = 200'000;
};

struct Submission {
  /// What the jobs have in common, ClusterId among it.
  std::shared_ptr<const classad::Ad> cluster;
  /// Each over `cluster`. In the vanilla universe each is a job. In the parallel universe all are one gang, to which
  /// each brings its MinHosts nodes.
  std::vector<classad::Ad> procs;
  /// For the user: commands that have no effect, and what Muster does in place of an MPI starter.
  std::vector<std::string> notes;
};

/// `path` may be "-". Throws an InputError with the file, the line and a caret, or a Failure of code 126 or 127 for
/// an executable that cannot be run or found.
Submission read_submit_file(const std::string& path, const Submitter& submitter);

/// The same, for text that messages call `name`.
Submission read_submit_text(std::string text, const std::string& name, const Submitter& submitter);

/// What is wrong, if the job's Requirements cannot be true because they need an attribute that no host has.
std::optional<std::string> find_unknown_host_attribute(const classad::Ad& job,
                                                       std::span<const std::string> host_attributes);

}  // namespace muster::submit
