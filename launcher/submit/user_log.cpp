#include "launcher/submit/user_log.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <format>

#include "launcher/classad/node.hpp"

namespace muster::submit::user_log {
namespace {

enum class Event {
  kSubmit = 0,
  kExecute = 1,
  kEvicted = 4,
  kTerminated = 5,
  kGeneric = 8,
  kAborted = 9,
  kHeld = 12,
  kReleased = 13,
  kNodeExecute = 14,
  kNodeTerminated = 15,
};

/// A line break in a reason would let it pass for another event.
std::string one_line(std::string_view text) {
  std::string line(text);
  std::replace_if(line.begin(), line.end(), classad::is_control, ' ');
  return line;
}

std::string date(const Stamp& stamp, decltype(&localtime_r) convert, const char* format) {
  const time_t moment = stamp.time;
  tm parts{};
  convert(&moment, &parts);
  std::array<char, 32> text{};
  return {text.data(), strftime(text.data(), text.size(), format, &parts)};
}

std::string event(Event kind, const Stamp& stamp, std::string_view body, int node = 0) {
  return std::format("{:03} ({:03}.{:03}.{:03}) {} {}\n...\n", static_cast<int>(kind), stamp.cluster, stamp.proc, node,
                     date(stamp, localtime_r, "%F %T"), body);
}

std::string duration(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  return std::format("{} {:02}:{:02}:{:02}", whole / 86400, whole / 3600 % 24, whole / 60 % 60, whole % 60);
}

std::string cpu_lines(const Usage& usage, std::string_view span) {
  return std::format("\n\t\tUsr {0}, Sys {1}  -  {3} Remote Usage\n\t\tUsr {2}, Sys {2}  -  {3} Local Usage",
                     duration(usage.user_seconds), duration(usage.system_seconds), duration(0), span);
}

std::string byte_lines(const Usage& usage, std::string_view span, std::string_view subject) {
  return std::format("\n\t{0}  -  {2} Bytes Sent By {3}\n\t{1}  -  {2} Bytes Received By {3}", usage.bytes_sent,
                     usage.bytes_received, span, subject);
}

std::string ending_lines(const Ending& ending, std::string_view subject) {
  const Usage total = ending.total.value_or(ending.run);
  const std::string how =
      ending.signal ? std::format("\n\t(0) Abnormal termination (signal {})\n\t(0) No core file", *ending.signal)
                    : std::format("\n\t(1) Normal termination (return value {})", ending.exit_code);
  return how + cpu_lines(ending.run, "Run") + cpu_lines(total, "Total") + byte_lines(ending.run, "Run", subject) +
         byte_lines(total, "Total", subject);
}

std::string resource_lines(const Stamp& stamp, const Ending& ending) {
  if (!ending.resources) return "";
  const Resources& used = *ending.resources;
  std::string lines = std::format(
      "\n\tPartitionable Resources :    Usage  Request Allocated\n\t   Cpus                 : {0:8.2f} {1:8} {1:9}"
      "\n\t   Memory (MB)          : {2:8} {3:>8} {4:9}",
      used.cpus_used, used.cpus, used.memory_used_mb, used.memory_requested ? std::to_string(used.memory_mb) : "0",
      used.memory_mb);
  // This is the last line that HTCondor reads of the event.
  lines += std::format("\n\n\tJob terminated of its own accord at {} with {} {}.\n", date(stamp, gmtime_r, "%FT%TZ"),
                       ending.signal ? "signal" : "exit-code", ending.signal.value_or(ending.exit_code));
  for (const std::string& line : used.report) lines += "\n\t" + one_line(line);
  return lines;
}

}  // namespace

std::string submitted(const Stamp& stamp, std::string_view host) {
  return event(Event::kSubmit, stamp, "Job submitted from host: " + one_line(host));
}

std::string executing(const Stamp& stamp, std::string_view host) {
  return event(Event::kExecute, stamp, "Job executing on host: " + one_line(host));
}

std::string node_executing(const Stamp& stamp, int node, std::string_view host) {
  return event(Event::kNodeExecute, stamp, std::format("Node {} executing on host: {}", node, one_line(host)), node);
}

std::string node_terminated(const Stamp& stamp, int node, const Ending& ending) {
  return event(Event::kNodeTerminated, stamp, std::format("Node {} terminated.{}", node, ending_lines(ending, "Node")),
               node);
}

std::string terminated(const Stamp& stamp, const Ending& ending) {
  return event(Event::kTerminated, stamp,
               "Job terminated." + ending_lines(ending, "Job") + resource_lines(stamp, ending));
}

std::string evicted(const Stamp& stamp, const Usage& usage) {
  return event(Event::kEvicted, stamp,
               "Job was evicted.\n\t(0) CPU times" + cpu_lines(usage, "Run") + byte_lines(usage, "Run", "Job"));
}

std::string aborted(const Stamp& stamp, std::string_view reason) {
  return event(Event::kAborted, stamp, "Job was aborted.\n\t" + one_line(reason));
}

std::string held(const Stamp& stamp, std::string_view reason, int code, int subcode) {
  return event(Event::kHeld, stamp,
               std::format("Job was held.\n\t{}\n\tCode {} Subcode {}", one_line(reason), code, subcode));
}

std::string released(const Stamp& stamp, std::string_view reason) {
  return event(Event::kReleased, stamp, "Job was released.\n\t" + one_line(reason));
}

std::string note(const Stamp& stamp, std::string_view text) {
  constexpr size_t kMaxBytes = 127;
  std::string events;
  while (!text.empty()) {
    const size_t space = text.size() > kMaxBytes ? text.rfind(' ', kMaxBytes) : text.size();
    const size_t length = space == std::string_view::npos || space == 0 ? kMaxBytes : space;
    events += event(Event::kGeneric, stamp, one_line(text.substr(0, length)));
    text.remove_prefix(length);
    if (text.starts_with(' ')) text.remove_prefix(1);
  }
  return events;
}

}  // namespace muster::submit::user_log
