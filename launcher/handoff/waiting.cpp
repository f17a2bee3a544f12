#include "launcher/handoff/waiting.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <map>
#include <thread>

#include "launcher/classad/job_codes.hpp"
#include "launcher/os/capture.hpp"
#include "launcher/os/failure.hpp"
#include "rank_mapper/text.hpp"

namespace muster::handoff {
namespace {

using namespace std::chrono_literals;

JobStatus status_in(std::string_view field) { return static_cast<JobStatus>(parse_integer(field).value_or(0)); }

/// Runs `command` until `is_over` says so of its output, and returns that. The scheduler may be busy or restarting.
std::string ask_until(const std::vector<std::string>& command, bool (*is_over)(const std::string&)) {
  constexpr std::chrono::minutes kLongestSilence{10};
  const auto started = std::chrono::steady_clock::now();
  for (auto answered = started;;) {
    const auto now = std::chrono::steady_clock::now();
    std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>((now - started) / 8, 200ms, 10s));
    try {
      std::string answer = os::output_of(command);
      if (is_over(answer)) return answer;
      answered = now;
    } catch (const Failure&) {
      if (now - answered > kLongestSilence) throw;
    }
  }
}

/// Each line is a proc's number, status, exit code and reason for being held.
bool has_left_htcondor(const std::string& listing) {
  bool all_ended = true;
  for (const std::string_view line : words(listing, "\n")) {
    const JobStatus status = status_in(words(line).at(1));
    if (status == JobStatus::kHeld) return true;
    all_ended = all_ended && (status == JobStatus::kRemoved || status == JobStatus::kCompleted);
  }
  return all_ended;
}

/// From `scontrol show job`.
std::string_view slurm_field(std::string_view listing, std::string_view name) {
  for (const std::string_view word : words(listing)) {
    if (word.starts_with(name)) return word.substr(name.size());
  }
  return "";
}

/// By its user, an admin, or Slurm itself after a launch that failed. A hold does not stop a job that runs.
bool is_held_by_slurm(std::string_view listing) {
  const std::string_view state = slurm_field(listing, "JobState=");
  const std::string reason = lower_case(slurm_field(listing, "Reason="));
  return state == "REQUEUE_HOLD" || (state == "PENDING" && reason.contains("held"));
}

bool has_left_slurm(const std::string& listing) {
  constexpr std::array kEnds = {"COMPLETED", "FAILED",    "TIMEOUT",  "CANCELLED",     "NODE_FAIL",
                                "PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY", "SPECIAL_EXIT"};
  return is_held_by_slurm(listing) || std::ranges::contains(kEnds, slurm_field(listing, "JobState="));
}

}  // namespace

int wait_for_htcondor(const std::string& cluster, int64_t jobs, int64_t procs) {
  const auto with_fields = [](std::vector<std::string> command) {
    command.insert(command.end(),
                   {"-af", "ProcId", "JobStatus", "ExitBySignal =?= true ? 128 + ExitSignal : ExitCode", "HoldReason"});
    return command;
  };
  // A job that has ended may be told to stay in the queue.
  std::string listing = ask_until(with_fields({"condor_q", cluster}), has_left_htcondor);
  const int64_t gone = procs - std::ssize(words(listing, "\n"));
  if (gone > 0) listing += os::output_of(with_fields({"condor_history", cluster, "-limit", std::to_string(gone)}));
  std::map<int64_t, std::vector<std::string_view>> by_proc;
  for (const std::string_view line : words(listing, "\n")) {
    const std::vector<std::string_view> fields = words(line);
    if (status_in(fields.at(1)) == JobStatus::kHeld)
      throw Failure(std::format("job {} is held: {}", cluster, line.substr(fields.at(3).data() - line.data())));
    by_proc.emplace(parse_integer(fields[0]).value_or(0), fields);
  }
  for (int64_t proc = 0; proc < jobs; ++proc) {
    const auto found = by_proc.find(proc);
    if (found == by_proc.end())
      throw Failure(
          std::format("job {}.{} has ended, but condor_history does not say how; see its log", cluster, proc));
    if (status_in(found->second[1]) == JobStatus::kRemoved)
      throw Failure(std::format("job {}.{} was removed", cluster, proc));
    if (const int64_t code = parse_integer(found->second.at(2)).value_or(exit_code::kCouldNotRun))
      return static_cast<int>(code);
  }
  return 0;
}

int wait_for_slurm(const std::string& job) {
  const std::string listing = ask_until({"scontrol", "show", "job", job}, has_left_slurm);
  const std::string_view state = slurm_field(listing, "JobState=");
  if (state == "COMPLETED") return 0;
  if (is_held_by_slurm(listing))
    throw Failure(
        std::format("job {0} is held ({1}); `scontrol release {0}` lets it run", job, slurm_field(listing, "Reason=")));
  // "7:0" is a code, and "0:9" a signal.
  const std::vector<std::string_view> parts = words(slurm_field(listing, "ExitCode="), ":");
  const int64_t code = parse_integer(parts.at(0)).value_or(0);
  if (state == "FAILED" && code != 0) return static_cast<int>(code);
  throw Failure(std::format("Slurm ended job {} as {}", job, state),
                state == "TIMEOUT" ? exit_code::kTimeLimit : exit_code::kCouldNotRun);
}

}  // namespace muster::handoff
