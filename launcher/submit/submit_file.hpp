// From an HTCondor submit file to job ads.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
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

/// `path` may be "-". Throws an InputError with the file, the line and a caret.
Submission read_submit_file(const std::string& path, const Submitter& submitter);

}  // namespace muster::submit
