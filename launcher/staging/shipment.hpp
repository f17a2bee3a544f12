// Which files a job needs on its hosts, and which it wants back.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace muster::staging {

struct Input {
  enum class When {
    kInScratch,  ///< If the node works in scratch.
    kInScratchOrMissing,
    kMissing,    ///< If the host has nothing at `source`.
    kDifferent,  ///< If what the host has at `source` differs in size or time.
  };

  /// Absolute.
  std::string source;
  /// In the node's folder. Empty: the source is a folder, and its contents go there.
  std::string name;
  /// The word of the command line that stands for it, and is to stand for the copy.
  std::string spelling;
  When when = When::kInScratch;
  bool executable = false;
  bool restored = false;
};

struct NamedOutput {
  std::string path;
  /// As for an Input.
  std::string name;
};

struct NodeFiles {
  size_t host = 0;
  /// The job's folder, where outputs are delivered.
  std::string folder;
  /// Otherwise only if the host does not see `folder`.
  bool always_in_scratch = false;
  std::vector<Input> inputs;
  /// Unset: the files that are new or changed.
  std::optional<std::vector<NamedOutput>> outputs;
  /// From a returned name to an absolute path.
  std::map<std::string, std::string> remaps;
};

struct Shipment {
  std::vector<NodeFiles> nodes;
  std::vector<uint32_t> node_of_rank;
  /// Files that the leader itself writes, which no output may replace.
  std::vector<std::string> protected_paths;
  /// Another variable that is to name each node's working folder.
  std::optional<std::string> folder_variable;
  /// New and changed files come back from subfolders too.
  bool deep = false;
  /// If set, outputs come back only after this exit code.
  std::optional<int> only_after_code;
  /// They come back also from a job that is stopped, or that loses a host...
  bool after_eviction = false;
  /// ...and are then also kept in this folder, for the next attempt.
  std::string checkpoint;
};

}  // namespace muster::staging
