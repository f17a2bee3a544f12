// Slurm reserves the slots, and a batch script gives the job's ad to a leader, which runs it as in a pool of Muster's.
#include <algorithm>
#include <array>
#include <format>
#include <print>
#include <set>

#include "launcher/accounting/attributes.hpp"
#include "launcher/classad/job_codes.hpp"
#include "launcher/handoff/handoff.hpp"
#include "launcher/handoff/waiting.hpp"
#include "launcher/os/capture.hpp"
#include "launcher/os/process.hpp"
#include "launcher/submit/job_command.hpp"
#include "launcher/submit/source.hpp"
#include "rank_mapper/text.hpp"

namespace muster::handoff {
namespace {

using classad::Ad;

struct Unmatched {
  const char* command;
  const char* attribute;
  /// Its value when the file says nothing.
  const char* neutral = "undefined";
};

constexpr auto kUnmatched = std::to_array<Unmatched>({
    {"requirements", "Requirements", "true"},
    {"rank", "Rank", "0.0"},
    {"priority", "JobPrio", "0"},
    {"require_gpus", "RequireGPUs"},
    {"max_retries", "JobMaxRetries"},
    {"on_exit_remove", "OnExitRemove"},
    {"on_exit_hold", "OnExitHold"},
    {"periodic_hold", "PeriodicHold"},
    {"periodic_release", "PeriodicRelease"},
    {"periodic_remove", "PeriodicRemove"},
});

[[noreturn]] void refuse(const std::string& path, std::string_view what) {
  throw InputError(
      std::format("{}: {} cannot be carried over to Slurm; remove it, or write a batch script that calls "
                  "muster run",
                  path, what));
}

void refuse_unmatched(const submit::Submission& submission, const std::string& path) {
  if (submission.procs.size() != 1) refuse(path, std::format("a `queue` of {} procs", submission.procs.size()));
  const Ad& job = submission.procs[0];
  for (const Unmatched& each : kUnmatched) {
    const classad::Expression* given = job.find(each.attribute);
    if (given != nullptr && given->text() != each.neutral) refuse(path, each.command);
  }
  for (const char* amount : {"RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs", "AllowedJobDuration",
                             "AllowedExecuteDuration", "MaxRuntime"}) {
    if (job.find(amount) != nullptr && !job.integer(amount)) refuse(path, std::format("the formula for {}", amount));
  }
  if (job.long_text().contains("$$(")) refuse(path, "a $$() macro");
}

/// "gpu:a100:2(S:0),gpu:t4:1,mps:100" is 3.
int64_t gpus_in(std::string_view resources) {
  int64_t count = 0;
  for (const std::string_view resource : words(resources, ",")) {
    if (resource.starts_with("gpu:"))
      count += parse_integer(words(resource.substr(0, resource.find('(')), ":").back()).value_or(0);
  }
  return count;
}

/// The one that sbatch will use.
struct Partition {
  /// Those that are up, and large enough for one slot.
  std::set<std::string> usable_nodes;
  bool states_disks = false;
};

Partition survey_partition(const Ad& job) {
  const std::string chosen = os::environment_value("SBATCH_PARTITION");
  const std::vector<std::string_view> partitions = words(chosen, ",");
  const std::string listing = os::output_of({"sinfo", "--noheader", "--Node", "--format=%N %c %P %R %m %T %d %G"});
  Partition partition;
  for (const std::string_view line : words(listing, "\n")) {
    const std::vector<std::string_view> fields = words(line);
    if (chosen.empty() ? !fields.at(2).ends_with('*') : !std::ranges::contains(partitions, fields.at(3))) continue;
    partition.states_disks |= parse_integer(fields.at(6)) > 0;
    const bool is_out = std::ranges::any_of(std::array{"down", "drain", "fail", "inval"},
                                            [&](const char* state) { return fields[5].starts_with(state); });
    if (!is_out && parse_integer(fields[1]) >= job.integer("RequestCpus") &&
        parse_integer(fields[4]) >= job.integer("RequestMemory") && gpus_in(fields.at(7)) >= job.integer("RequestGPUs"))
      partition.usable_nodes.emplace(fields[0]);
  }
  return partition;
}

int64_t divide_up(int64_t total, int64_t parts) { return (total + parts - 1) / parts; }

std::vector<std::string> sbatch_options(const Ad& job, std::vector<std::string>& notes) {
  const int64_t slots = job.integer("MinHosts").value_or(1);
  const int64_t cpus = job.integer("RequestCpus").value_or(1);
  std::vector<std::string> options = {std::format("--ntasks={}", slots), std::format("--cpus-per-task={}", cpus)};
  const std::string placement = lower_case(job.string("MusterPlacement").value_or(""));
  int64_t hosts = placement == "pack" ? 0 : slots;
  const Partition partition = survey_partition(job);
  if (hosts > 1 && placement != "distinct") hosts = std::min(std::ssize(partition.usable_nodes), slots);
  if (hosts > 0) options.push_back(std::format("--nodes={}", hosts));
  if (hosts > 0 && hosts < slots) {
    notes.push_back(std::format("the job has {} and the partition {}, so nodes will share hosts",
                                count_of(slots, "node"), count_of(hosts, "host")));
  }
  const auto add = [&](const char* attribute, std::string_view option, int64_t unit) {
    const int64_t amount = job.integer(attribute).value_or(0);
    if (amount > 0) options.push_back(std::format("--{}={}", option, divide_up(amount, unit)));
  };
  add("RequestMemory", "mem-per-cpu", cpus);
  // Unless the site sets TmpDisk, Slurm takes every node's disk for empty and refuses the job.
  if (partition.states_disks) {
    add("RequestDisk", "tmp", 1024);
  } else if (job.integer("RequestDisk") > 0) {
    notes.emplace_back("request_disk is not passed on, since Slurm does not know the size of these hosts' disks");
  }
  add("RequestGPUs", "gpus-per-task", 1);
  if (const int64_t seconds = accounting::least_time_limit(job))
    options.push_back(std::format("--time={}", divide_up(seconds, 60)));
  if (job.integer("JobStatus") == std::to_underlying(JobStatus::kHeld)) options.emplace_back("--hold");
  std::string name(job.string("JobBatchName").value_or(std::string(submit::file_name_of(*job.string("Cmd")))));
  std::ranges::replace_if(
      name,
      [](unsigned char letter) {
        return letter <= ' ' || std::string_view("\"'\\#").contains(static_cast<char>(letter));
      },
      '_');
  options.push_back("--job-name=" + name);
  return options;
}

std::string batch_script(const Ad& job, std::vector<std::string>& notes) {
  std::string script = "#!/bin/sh\n";
  for (const std::string& option : sbatch_options(job, notes)) script += "#SBATCH " + option + "\n";
  return script + std::format("exec {} batch {} <<'END OF JOB'\n{}END OF JOB\n",
                              shell_quote(os::installed_path("libexec/muster/muster-run")), *job.integer("ClusterId"),
                              job.long_text());
}

}  // namespace

int submit_to_slurm(const Request& request) {
  submit::Submission submission = submit::read_submit_text(request.text, request.path, request.submitter);
  refuse_unmatched(submission, request.path);
  const std::string script = batch_script(submission.procs[0], submission.notes);
  for (const std::string& note : submission.notes) tell_user(note);
  if (request.dry_run) {
    std::print("{}", script);
    return 0;
  }
  const std::string number(words(os::output_of({"sbatch", "--parsable"}, script), ";\n").at(0));
  announce(request, "Slurm", number);
  return request.wait ? wait_for_slurm(number) : 0;
}

}  // namespace muster::handoff
