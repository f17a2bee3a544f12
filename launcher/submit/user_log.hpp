// The events of HTCondor's user log, as text to append to it. Each is whole, with its closing line.
//
// A vanilla job logs submit, execute, terminated. A parallel job logs under its first proc alone: submit, a node
// execute for each node, execute, a node terminated for each node, terminated.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace muster::submit::user_log {

/// Whose event it is, and when, in seconds since 1970. The log shows local time.
struct Stamp {
  int64_t cluster = 0;
  int proc = 0;
  int64_t time = 0;
};

struct Usage {
  double user_seconds = 0;
  double system_seconds = 0;
  int64_t bytes_sent = 0;
  int64_t bytes_received = 0;
};

/// HTCondor's table of use against request, and then lines for people, which its readers pass over.
struct Resources {
  double cpus_used = 0;
  int64_t cpus = 0;
  int64_t memory_used_mb = 0;
  bool memory_requested = false;
  int64_t memory_mb = 0;
  std::vector<std::string> report;
};

struct Ending {
  int exit_code = 0;
  /// The signal that killed it, in place of an exit code.
  std::optional<int> signal;
  Usage run;
  /// Over all attempts. Unset: the same as `run`.
  std::optional<Usage> total;
  std::optional<Resources> resources;
};

std::string submitted(const Stamp& stamp, std::string_view host);
std::string executing(const Stamp& stamp, std::string_view host);
std::string node_executing(const Stamp& stamp, int node, std::string_view host);
std::string node_terminated(const Stamp& stamp, int node, const Ending& ending);
std::string terminated(const Stamp& stamp, const Ending& ending);
/// The attempt ended and the job waits again. Say why in a note.
std::string evicted(const Stamp& stamp, const Usage& usage);
std::string aborted(const Stamp& stamp, std::string_view reason);
std::string held(const Stamp& stamp, std::string_view reason, int code, int subcode = 0);
std::string released(const Stamp& stamp, std::string_view reason);
/// Long text becomes several events, since HTCondor's readers take only so much of one.
std::string note(const Stamp& stamp, std::string_view text);

}  // namespace muster::submit::user_log
