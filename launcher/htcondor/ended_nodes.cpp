#include "launcher/htcondor/ended_nodes.hpp"

#include <algorithm>
#include <format>

#include "rank_mapper/text.hpp"

namespace muster::htcondor {
namespace {

/// Many jobs may share the log, so only this much of its past is read.
constexpr int64_t kLogChunk = 1 << 20;
constexpr std::string_view kSubmitted = "000";
constexpr std::string_view kNodeTerminated = "015";

}  // namespace

EndedNodes::EndedNodes(const Slot& slot, Chirp& chirp)
    : chirp_(chirp), job_(std::format(" ({:03}.", slot.job.integer("ClusterId").value_or(0))) {
  const std::optional<std::string> path = slot.job.string("UserLog");
  const std::optional<Chirp::Part> start = path ? chirp.read_part(*path, 0, 1) : std::nullopt;
  if (!start || start->bytes != "0") return;  // A log in XML or JSON does not start with an event's number.
  path_ = *path;
  const bool is_first_attempt = slot.job.integer("NumShadowStarts") == 1;
  offset_ = is_first_attempt ? std::max<int64_t>(start->file_size - kLogChunk, 0) : start->file_size;
}

std::optional<bool> EndedNodes::has(size_t node) {
  if (!ended_.contains(node)) read_more();
  if (path_.empty()) return std::nullopt;
  return ended_.contains(node);
}

/// To the end, since an earlier job of the same number is known only by this one's submit event.
void EndedNodes::read_more() {
  while (!path_.empty()) {
    const std::optional<Chirp::Part> part = chirp_.read_part(path_, offset_, kLogChunk);
    if (!part || part->file_size < offset_) return path_.clear();
    const std::string_view lines = std::string_view(part->bytes).substr(0, part->bytes.rfind('\n') + 1);
    for (const std::string_view line : words(lines, "\n")) take(line);
    offset_ += std::ssize(lines);
    if (lines.empty() || offset_ >= part->file_size) return;
  }
}

/// "015 (007.000.001) DATE TIME Node 1 terminated."
void EndedNodes::take(std::string_view line) {
  if (line.find(job_) != kSubmitted.size()) return;
  if (line.starts_with(kSubmitted)) ended_.clear();
  if (!line.starts_with(kNodeTerminated)) return;
  const std::vector<std::string_view> parts = words(line);
  if (const std::optional<int64_t> node = parse_integer(parts[parts.size() - 2])) ended_.insert(*node);
}

}  // namespace muster::htcondor
