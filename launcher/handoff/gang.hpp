// A parallel job's submit commands, with their macros expanded, so that they can be changed and written out again.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launcher/submit/source.hpp"
#include "launcher/submit/submit_file.hpp"

namespace muster::handoff {

/// Some of a gang's nodes. HTCondor can start a gang only if its procs differ in nothing more.
struct Proc {
  int64_t nodes = 1;
  std::string requirements;
};

struct Gang {
  struct Command {
    std::string value;
    int line = 0;
  };

  /// By each command's usual spelling, or "MY.Name". Values hold kNodeMark and `cluster_mark`.
  std::map<std::string, Command, submit::IgnoringCase> commands;
  std::vector<Proc> procs;
  std::string cluster_mark;

  /// Empty if it is absent.
  std::string get(std::string_view name) const;
  void set(const std::string& name, std::string value) { commands[name].value = std::move(value); }
};

/// Nothing if the file is not in the parallel universe.
std::optional<Gang> read_gang(const std::string& text, const std::string& name, const submit::Submitter& submitter);

/// The first proc as Muster would queue it, without the commands that only HTCondor acts on.
submit::Submission check_gang(const Gang& gang, const std::string& name, submit::Submitter submitter);

std::string write_gang(const Gang& gang);

}  // namespace muster::handoff
