// A parallel job's executable becomes muster-mpirun, and its nodes get hosts of their own. Any other job goes to
// condor_submit as it is.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <print>

#include "launcher/command_line/launch_request.hpp"
#include "launcher/handoff/handoff.hpp"
#include "launcher/handoff/host_sets.hpp"
#include "launcher/handoff/waiting.hpp"
#include "launcher/htcondor/slot.hpp"
#include "launcher/os/bundle.hpp"
#include "launcher/os/capture.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/submit/job_command.hpp"
#include "launcher/submit/job_draft.hpp"
#include "launcher/variables/threads.hpp"
#include "rank_mapper/text.hpp"

namespace muster::handoff {
namespace {

namespace fs = std::filesystem;
using classad::Ad;

void set_attribute(Gang& gang, std::string_view name, std::string value) {
  gang.set(std::format("{}{}", submit::kAttributePrefix, name), std::move(value));
}

/// For `arguments` and `environment`.
void set_words(Gang& gang, const std::string& command, const std::string& joined) {
  const std::string marked = htcondor::with_line_marks(joined);
  if (marked != joined) set_attribute(gang, htcondor::kHasLineMarks, "true");
  gang.set(command, '"' + replace_all(marked, "\"", "\"\"") + '"');
}

/// A list of files may have several lines. No other name of a file may.
void put_names_on_one_line(Gang& gang, const std::string& path) {
  for (const char* list : {"transfer_input_files", "transfer_output_files"}) {
    if (gang.commands.contains(list)) gang.set(list, replace_all(gang.get(list), "\n", ","));
  }
  for (const char* command : {"initialdir", "input", "output", "error", "log"}) {
    if (gang.get(command).find_first_of("\r\n") != std::string::npos)
      throw InputError(
          std::format("{}: `{}` has a line end in it, which HTCondor cannot take; rename it", path, command));
  }
}

void send_along(Gang& gang, const std::string& file) {
  if (file.find_first_of(",\r\n") != std::string::npos) {
    throw InputError(
        std::format("HTCondor cannot transfer {}, since it has a comma or a line end in it; rename it, or set "
                    "should_transfer_files = NO",
                    file));
  }
  const std::string listed = submit::Setting{gang.get("transfer_input_files")}.unquoted();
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
  if (join(call.arguments, " ").contains("$$(")) return call.arguments;  // Not known until it runs.
  const submit::NodeCommand node = submit::node_command(job, 0);
  for (const command_line::Program& program :
       command_line::parse_mpirun(call.arguments,
                                  {.folder = node.folder, .environment = node.environment, .is_submitted = true})
           .programs) {
    // HTCondor puts what it sends at the top of the scratch folder.
    const fs::path name = fs::path(program.arguments[0]).lexically_normal();
    const fs::path file = node.folder / name;
    if (name.has_parent_path() || !fs::is_regular_file(file)) continue;
    if (::access(file.c_str(), X_OK) != 0)
      throw Failure(std::format("{} is not executable; run chmod +x on it", file.string()), exit_code::kNotExecutable);
    programs.push_back(name);
  }
  return call.arguments;
}

std::vector<std::string> for_each_node(Gang& gang, const Ad& job, std::vector<std::string>& programs) {
  const std::string given = gang.get("arguments");
  std::vector<std::string> arguments =
      given.starts_with('"') ? submit::split_quoted_words(given) : submit::split_plain_words(given);
  arguments.insert(arguments.begin(), {"--each-node", *job.string("Cmd")});
  if (job.boolean("TransferExecutable").value_or(true)) programs.push_back(arguments[1]);
  if (gang.get("output").contains(submit::kNodeMark)) set_attribute(gang, htcondor::kOwnOutput, "true");
  if (gang.get("error").contains(submit::kNodeMark)) set_attribute(gang, htcondor::kOwnError, "true");
  if (const std::string own = gang.get("MY.ParallelShutdownPolicy"); !own.empty())
    gang.set("MY.MusterShutdownPolicy", own);
  return arguments;
}

void add_basic_variables(Gang& gang, const Ad& job) {
  submit::Variables variables = submit::parse_environment(gang.get("environment"));
  for (const auto& variable : submit::split_variables(job.string("MusterBaseEnvironment").value_or(""))) {
    if (variable.first == "PATH" || variable.first == "HOME" || variable.first == "USER") variables.insert(variable);
  }
  set_words(gang, "environment", submit::join_variables(variables));
}

/// With the requirements that condor_submit adds, such as the architecture and the file system.
Ad as_htcondor_sees(Gang gang, const Proc& whole, const std::string& user) {
  gang.procs = {whole};
  Ad job = htcondor::parse_ad(
      os::output_of({"condor_submit", "-disable", "-dry-run", "/dev/stdout", "-"}, write_gang(gang)));
  job.set_string("Owner", user);
  return job;
}

std::string rewrite(Gang& gang, const Request& request) {
  put_names_on_one_line(gang, request.path);
  // A gang has one log, which each node must find under the same name.
  if (gang.commands.contains("log")) gang.set("log", submit::with_node(gang.get("log"), 0));
  submit::Submission checked = check_gang(gang, request.path, request.submitter);
  const Ad& job = checked.procs.at(0);
  std::vector<std::string> programs;
  const auto arguments = (job.string("MusterStarter") ? for_starter : for_each_node)(gang, job, programs);
  gang.set("executable", os::installed_path("bin/muster-mpirun"));
  gang.commands.erase("transfer_executable");
  set_words(gang, "arguments", submit::join_words(arguments));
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
    gang.procs = spread_over_pool(whole, as_htcondor_sees(gang, whole, request.submitter.user), checked.notes);
  }
  for (const std::string& note : checked.notes) tell_user(note);
  return write_gang(gang);
}

}  // namespace

int submit_to_htcondor(const Request& request) {
  std::string text = request.text;
  std::optional<Gang> gang = read_gang(text, request.path, request.submitter);
  std::vector<std::string> command = {"condor_submit", "-terse", gang ? "-" : request.path};
  if (gang) {
    text = rewrite(*gang, request);
    // What `getenv` would merely inherit yields to each rank's share.
    for (const std::string& name : variables::thread_variable_names(request.submitter.environment))
      ::unsetenv(name.c_str());
  } else {
    command.insert(command.end(), request.submitter.assignments.begin(), request.submitter.assignments.end());
  }
  if (request.dry_run) {
    std::print("{}", text);
    return 0;
  }
  // A line such as "7.0 - 7.3" for each cluster. A file makes several if its executable changes.
  const std::string ranges = os::output_of(command, text);
  std::vector<std::pair<std::string, int64_t>> clusters;
  for (const std::string_view range : words(ranges, "\n")) {
    const std::vector<std::string_view> numbers = words(range, ".- ");
    clusters.emplace_back(numbers.at(0), parse_integer(numbers.back()).value_or(0) + 1);
    announce(request, "HTCondor", numbers[0]);
  }
  if (clusters.empty()) throw InputError(request.path + " queues no job; check its `queue` line");
  int first_failure = 0;
  for (const auto& [cluster, procs] : clusters) {
    const int code = request.wait ? wait_for_htcondor(cluster, gang ? 1 : procs, procs) : 0;
    if (first_failure == 0) first_failure = code;
  }
  return first_failure;
}

}  // namespace muster::handoff
