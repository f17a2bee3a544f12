#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <format>
#include <print>
#include <set>

#include "launcher/classad/job_codes.hpp"
#include "launcher/cli/client.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/shared_outputs.hpp"
#include "launcher/cli/table.hpp"
#include "launcher/command_line/launch_request.hpp"
#include "launcher/handoff/handoff.hpp"
#include "launcher/os/account.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"
#include "launcher/submit/job_command.hpp"
#include "launcher/submit/submit_file.hpp"
#include "launcher/submit/user_log.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {
namespace {

using classad::Ad;
using submit::Submission;

bool is_gang(const Submission& submission) { return is_parallel(submission.procs[0]); }

/// A gang is one job, which goes by its first proc.
std::span<const Ad> jobs_of(const Submission& submission) {
  return std::span(submission.procs).first(is_gang(submission) ? 1 : submission.procs.size());
}

std::span<const Ad> first_job_of(const Submission& submission) {
  return std::span(submission.procs).first(is_gang(submission) ? submission.procs.size() : 1);
}

void check_program(const command_line::Program& program, const std::string& path) {
  const std::string& name = program.arguments[0];
  const bool has_folder = name.contains('/');
  if (os::find_program(name, has_folder ? "." : ".:" + path, program.folder)) return;
  const std::string file = std::filesystem::path(program.folder) / name;
  if (std::filesystem::is_regular_file(file)) {
    throw Failure(std::format("{} is not executable; run chmod +x on it", file), exit_code::kNotExecutable);
  }
  throw Failure(has_folder ? std::format("cannot find the program {}; build it, or correct `arguments`", file)
                           : std::format("cannot find the program {} in {} or on the job's PATH; build it, or correct "
                                         "`arguments`",
                                         name, program.folder),
                exit_code::kNotFound);
}

/// A starter's line is launched once over the whole gang, so no proc can have another.
void require_one_command(std::span<const Ad> gang) {
  const auto command_of = [](const Ad& proc) {
    return std::tuple(proc.string("Cmd"), proc.string("Args"), proc.string("Arguments"));
  };
  const auto is_starter = [](const Ad& proc) { return proc.string("MusterStarter").has_value(); };
  if (std::ranges::none_of(gang, is_starter)) return;
  for (const Ad& proc : gang) {
    if (command_of(proc) == command_of(gang[0])) continue;
    throw InputError(
        std::format("proc {} has another executable or other arguments than proc 0, but a parallel file is one job, "
                    "and its MPI starter "
                    "runs once; join the programs in one line (arguments = -n 2 a : -n 2 b), or submit a file for each",
                    &proc - gang.data()));
  }
}

void require_enough_cpus(std::span<const Ad> gang, const rank_mapper::MapRequest& mapping) {
  int64_t cpus = 0;
  for (const Ad& proc : gang) {
    const std::optional<int64_t> each = proc.integer("RequestCpus");
    if (!each) return;  // It depends on the host.
    cpus += *each * proc.integer("MinHosts").value_or(1);
  }
  int64_t ranks = 0;
  for (const rank_mapper::ProgramShape& program : mapping.programs) ranks += program.ranks.value_or(0);
  if (ranks <= cpus || mapping.oversubscribe) return;
  throw InputError(
      std::format("`arguments` asks for {}, and the job reserves {} (machine_count x request_cpus); raise one "
                  "of those, or add --oversubscribe",
                  count_of(ranks, "rank"), count_of(cpus, "CPU")));
}

/// What would be wrong with an MPI starter's command line is better said now than from the queue.
void check_starter(std::span<const Ad> gang, std::vector<std::string>& notes) {
  require_one_command(gang);
  const Ad& job = gang[0];
  // $$() stands for something of a host that is not chosen yet.
  if (!job.string("MusterStarter") || job.long_text().contains("$$(")) return;
  const submit::StarterCall call = *submit::starter_call(job);
  const submit::NodeCommand node = submit::node_command(job, 0);
  const command_line::LaunchRequest request =
      command_line::parse_mpirun(call.arguments, {node.folder, node.environment, node.arguments[0], true});
  require_enough_cpus(gang, request.mapping);
  const auto path = request.environment.find("PATH");
  const std::string folders =
      (call.prefix.empty() ? "" : call.prefix + "/bin:") + (path != request.environment.end() ? path->second : "");
  // A file that is sent along may come from any folder, or be in an archive.
  const std::string sent = job.string("TransferInput").value_or("");
  for (const command_line::Program& program : request.programs) {
    const std::string name = std::filesystem::path(program.arguments[0]).filename();
    const bool gets_x_bit =
        job.string("ShouldTransferFiles") == "YES" &&
        std::filesystem::is_regular_file(std::filesystem::path(program.folder) / program.arguments[0]);
    if (!sent.contains(name) && !gets_x_bit) check_program(program, folders);
  }
  notes.insert(notes.end(), request.notes.begin(), request.notes.end());
}

/// The user logs of a submission, which are opened before anything is queued.
class Logs {
 public:
  explicit Logs(const Submission& submission) {
    for (const Ad& job : jobs_of(submission)) {
      if (const std::optional<std::string> path = job.string("UserLog")) procs_[*path].push_back(&job);
    }
    for (const auto& [path, procs] : procs_) {
      const bool exists = ::access(path.c_str(), F_OK) == 0;
      if (::access((exists ? path : std::filesystem::path(path).parent_path().string()).c_str(), W_OK) != 0) {
        throw InputError(std::format("cannot write the log {}: {}; correct `log`", path, error_text(errno)));
      }
    }
  }

  void write_submit_events(int64_t cluster, const std::vector<std::string>& notes) const {
    const std::string host = os::host_name();
    for (const auto& [path, procs] : procs_) {
      std::string text;
      for (const Ad* job : procs) {
        const submit::user_log::Stamp stamp{cluster, static_cast<int>(job->integer("ProcId").value_or(0)),
                                            std::time(nullptr)};
        text += submit::user_log::submitted(stamp, host);
        for (const std::string& note : notes) text += submit::user_log::note(stamp, note);
      }
      const os::Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666));
      if (const int error = file ? os::write_all(file.get(), text) : errno) {
        tell_user(std::format("the job is queued, but its log {} cannot be written: {}", path, error_text(error)));
      }
    }
  }

 private:
  std::map<std::string, std::vector<const Ad*>> procs_;
};

void print_ads(const Submission& submission, bool json) {
  AdPrinter printer(json);
  for (const Ad& proc : submission.procs) printer.print(json ? proc.json() : proc.long_text());
  printer.finish();
}

void enqueue(Client& client, int64_t cluster, Submission& submission) {
  const Logs logs(submission);
  wire::Request request;
  wire::Submit& message = *request.mutable_submit();
  message.set_cluster(cluster);
  message.set_token(os::random_bytes(16));
  Ad common = *submission.cluster;
  common.set_integer("MusterUmask", os::current_umask());
  std::vector<std::string> to_empty;
  if (!is_gang(submission)) to_empty = mark_shared_outputs(submission.procs);
  message.set_cluster_ad(common.own_text());
  for (const Ad& proc : submission.procs) message.add_proc_ads(proc.own_text());
  const wire::Reply reply = client.ask(request);
  const std::vector<std::string> notes(reply.notes().begin(), reply.notes().end());
  logs.write_submit_events(cluster, notes);
  for (const std::string& path : to_empty) {
    // One that is missing is made by its first job, which also says what else is wrong with it.
    std::error_code ignored;
    std::filesystem::resize_file(path, 0, ignored);
  }
  request.set_begin(true);
  client.tell(request);
  for (const std::string& note : submission.notes) tell_user(note);
  for (const std::string& note : notes) tell_user(note);
}

}  // namespace

int submit_command(const Options& options) {
  const bool dry_run = options.has("dry-run");
  if (options.has("json") && !dry_run)
    options.refuse("--json goes with --dry-run; --terse prints just the cluster number");
  if (options.has("wait") && dry_run) options.refuse("--dry-run queues nothing to --wait for");
  std::vector<std::string> operands = options.operands(1);
  // As with condor_submit, assignments may come first.
  auto file = std::ranges::find_if(operands, [](const std::string& word) { return !word.contains('='); });
  if (file == operands.end()) file = operands.begin();
  const std::string path = *file;
  operands.erase(file);

  if (const std::optional<std::string> system = options.value("to")) {
    if (options.has("json"))
      options.refuse("--json does not go with --to, whose --dry-run prints the file that would be submitted");
    return handoff::submit_to(
        *system, {path,
                  {std::filesystem::current_path(), os::current_environment(), os::user_name(::geteuid()), operands},
                  dry_run,
                  options.has("wait"),
                  options.has("terse")});
  }

  Client client;
  int64_t cluster = 1;
  const auto new_cluster = [&] {
    wire::Request request;
    request.set_new_cluster(true);
    return dry_run ? cluster : cluster = client.ask(request).cluster();
  };
  Submission submission = submit::read_submit_file(path, {std::filesystem::current_path(), os::current_environment(),
                                                          os::user_name(::geteuid()), operands, new_cluster});
  if (submission.procs.empty()) throw InputError(path + " queues no job; check its `queue` line");
  check_starter(first_job_of(submission), submission.notes);
  if (dry_run) {
    for (const std::string& note : submission.notes) tell_user(note);
    print_ads(submission, options.has("json"));
    return 0;
  }
  enqueue(client, cluster, submission);
  if (options.has("terse")) {
    std::println("{}", cluster);
  } else {
    std::println("{} submitted to cluster {}.", count_of(std::ssize(jobs_of(submission)), "job"), cluster);
  }
  std::fflush(stdout);
  if (!options.has("wait")) return 0;
  static const std::string parting = std::format("muster: the job goes on; `muster rm {}` ends it\n", cluster);
  os::before_dying([] { os::write_all(STDERR_FILENO, parting); });
  return client.wait(parse_job(std::to_string(cluster)));
}

}  // namespace muster::cli
