// A parallel job's executable becomes muster-mpirun, and its nodes get hosts of their own. Any other job goes to
// condor_submit as it is.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include <fmt/core.h>

#include "launcher/command_line/launch_request.hpp"
#include "launcher/handoff/handoff.hpp"
#include "launcher/handoff/host_sets.hpp"
#include "launcher/os/bundle.hpp"
#include "launcher/os/capture.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/submit/job_command.hpp"
#include "launcher/submit/macros.hpp"
#include "rank_mapper/text.hpp"

namespace muster::handoff {
namespace {

namespace fs = std::filesystem;
using classad::Ad;
using namespace std::chrono_literals;

constexpr std::string_view kStatusRemoved = "3";
constexpr std::string_view kStatusHeld = "5";

std::string in_double_quotes(const std::string& words) { return '"' + replace_all(words, "\"", "\"\"") + '"'; }

void send_along(Gang& gang, const std::string& file) {
  const std::string listed = replace_all(gang.get("transfer_input_files"), "\"", "");
  for (const std::string_view name : words(listed, ",")) {
    if (submit::file_name_of(trim(name)) == submit::file_name_of(file)) return;
  }
  gang.set("transfer_input_files", listed.empty() ? file : listed + ", " + file);
}

/// Returns muster-mpirun's arguments. `programs` gets the files that they start.
std::vector<std::string> for_starter(Gang& gang, const Ad& job, std::vector<std::string>& programs) {
  submit::StarterCall call = *submit::starter_call(job);
  if (call.ranks_per_slot) gang.set("MY.MusterRanksPerSlot", std::to_string(*call.ranks_per_slot));
  if (!call.prefix.empty()) call.arguments.insert(call.arguments.begin(), {"--prefix", call.prefix});
  if (join(call.arguments, " ").find("$$(") != std::string::npos) return call.arguments;  // Not known until it runs.
  const submit::NodeCommand node = submit::node_command(job, 0);
  for (const command_line::Program& program :
       command_line::parse_mpirun(call.arguments, {node.folder, node.environment}).programs) {
    // HTCondor puts what it sends at the top of the scratch folder.
    const fs::path name = fs::path(program.arguments[0]).lexically_normal();
    if (!name.has_parent_path() && fs::is_regular_file(node.folder / name)) programs.push_back(name);
  }
  return call.arguments;
}

std::vector<std::string> for_each_node(Gang& gang, const Ad& job, std::vector<std::string>& programs) {
  const std::string given = gang.get("arguments");
  std::vector<std::string> arguments =
      given.starts_with('"') ? submit::split_quoted_words(given) : submit::split_plain_words(given);
  arguments.insert(arguments.begin(), {"--each-node", *job.string("Cmd")});
  if (job.boolean("TransferExecutable").value_or(true)) programs.push_back(arguments[1]);
  if (gang.get("output").find(submit::kNodeMark) != std::string::npos) gang.set("MY.MusterOwnOutput", "true");
  if (gang.get("error").find(submit::kNodeMark) != std::string::npos) gang.set("MY.MusterOwnError", "true");
  if (const std::string own = gang.get("MY.ParallelShutdownPolicy"); !own.empty())
    gang.set("MY.MusterShutdownPolicy", own);
  return arguments;
}

void add_basic_variables(Gang& gang, const Ad& job) {
  submit::Variables variables = submit::parse_environment(gang.get("environment"));
  for (const auto& variable : submit::split_variables(job.string("MusterBaseEnvironment").value_or(""))) {
    if (variable.first == "PATH" || variable.first == "HOME" || variable.first == "USER") variables.insert(variable);
  }
  gang.set("environment", in_double_quotes(submit::join_variables(variables)));
}

std::string rewrite(Gang gang, const Request& request) {
  submit::Submission checked = check_gang(gang, request.path, request.submitter);
  const Ad& job = checked.procs.at(0);
  std::vector<std::string> programs;
  const auto arguments = (job.string("MusterStarter") ? for_starter : for_each_node)(gang, job, programs);
  gang.set("executable", os::installed_path("bin/muster-mpirun"));
  gang.commands.erase("transfer_executable");
  gang.set("arguments", in_double_quotes(submit::join_words(arguments)));
  gang.set("MY.ParallelShutdownPolicy", R"("WAIT_FOR_ALL")");
  add_basic_variables(gang, job);
  if (job.string("ShouldTransferFiles") != "NO") {
    for (const std::string& program : programs) send_along(gang, program);
    send_along(gang, os::make_bundle().path);
    if (gang.get("log").empty()) {
      gang.set("log", "muster.log");
      checked.notes.emplace_back("the job gets the log muster.log, which tells Muster when each node's files are back");
    }
  }
  // Procs with requirements of their own have been placed by the user.
  const Proc& first = gang.procs[0];
  Proc whole{0, first.requirements};
  for (const Proc& proc : gang.procs) whole.nodes += proc.nodes;
  if (whole.nodes > 1 && !equal_ignoring_case(job.string("MusterPlacement").value_or(""), "pack") &&
      std::ranges::all_of(gang.procs, [&](const Proc& proc) { return proc.requirements == first.requirements; })) {
    gang.procs = spread_over_pool(whole, job, checked.notes);
  }
  for (const std::string& note : checked.notes) tell_user(note);
  return write_gang(gang);
}

/// HTCondor's own condor_wait needs a log, and never returns for a job that is held.
int wait_for_cluster(const std::string& cluster, bool is_gang, int64_t procs) {
  for (std::chrono::milliseconds pause = 200ms;; pause = std::min<std::chrono::milliseconds>(pause * 5 / 4, 10s)) {
    std::this_thread::sleep_for(pause);
    const std::string queued = os::output_of({"condor_q", cluster, "-af", "JobStatus", "HoldReason"});
    if (trim(queued).empty()) break;
    for (const std::string_view line : words(queued, "\n")) {
      if (line.starts_with(kStatusHeld)) throw Failure(fmt::format("job {} is held:{}", cluster, line.substr(1)));
    }
  }
  const std::string history =
      os::output_of({"condor_history", cluster, "-limit", std::to_string(procs), "-af", "ProcId", "JobStatus",
                     "ExitBySignal =?= true ? 128 + ExitSignal : ExitCode"});
  std::map<int64_t, std::vector<std::string_view>> by_proc;
  for (const std::string_view line : words(history, "\n"))
    by_proc[parse_integer(words(line)[0]).value_or(0)] = words(line);
  if (by_proc.empty())
    throw Failure(fmt::format("job {} has ended, but condor_history does not say how; see its log", cluster));
  for (const auto& [proc, fields] : by_proc) {
    if (fields.at(1) == kStatusRemoved) throw Failure(fmt::format("job {}.{} was removed", cluster, proc));
    const int code = static_cast<int>(parse_integer(fields.at(2)).value_or(exit_code::kCouldNotRun));
    if (code != 0 || is_gang) return code;
  }
  return 0;
}

}  // namespace

int submit_to_htcondor(const Request& request) {
  std::string text = request.path == "-" ? os::read_all(STDIN_FILENO, "standard input", submit::kMaxFileBytes)
                                         : os::read_file(request.path, submit::kMaxFileBytes);
  const std::optional<Gang> gang = read_gang(text, request.path, request.submitter);
  std::vector<std::string> command = {"condor_submit", "-terse", gang ? "-" : request.path};
  if (gang) {
    text = rewrite(*gang, request);
  } else {
    command.insert(command.end(), request.submitter.assignments.begin(), request.submitter.assignments.end());
  }
  if (request.dry_run) {
    fmt::print("{}", text);
    return 0;
  }
  const std::string range = os::output_of(command, text);  // "7.0 - 7.3"
  const std::vector<std::string_view> numbers = words(range, ".- \n");
  if (numbers.empty()) throw InputError(request.path + " queues no job; check its `queue` line");
  const std::string cluster(numbers[0]);
  announce(request, "HTCondor", cluster);
  return request.wait ? wait_for_cluster(cluster, gang.has_value(), parse_integer(numbers.back()).value_or(0) + 1) : 0;
}

}  // namespace muster::handoff
