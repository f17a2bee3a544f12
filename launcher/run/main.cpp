// The program that leads jobs. `muster` hands it `run`, `mpirun` and `exec`; `rsh` is the stand-in for ssh inside a
// job, and `leaders` is a scheduler's fork server.
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "launcher/htcondor/slot.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/fork_server.hpp"
#include "launcher/os/process.hpp"
#include "launcher/run/attached.hpp"
#include "launcher/run/cleared_environment.hpp"
#include "launcher/run/exec.hpp"
#include "launcher/run/in_allocation.hpp"
#include "launcher/run/in_htcondor.hpp"
#include "launcher/run/in_job.hpp"
#include "launcher/run/on_pool.hpp"
#include "launcher/run/slurm_batch.hpp"
#include "launcher/run/submitted.hpp"
#include "launcher/variables/defaults.hpp"
#include "launcher/variables/outer_job.hpp"
#include "launcher/wire/tls.hpp"
#include "rank_mapper/input_error.hpp"

namespace muster::run {
namespace {

command_line::Caller this_caller() {
  std::error_code error;
  command_line::Caller caller{std::filesystem::current_path(error), os::current_environment()};
  if (error) throw InputError("the current folder no longer exists; change to one that does");
  variables::remove_defaults(caller.environment);
  variables::remove_slot_wide_thread_variables(caller.environment);
  return caller;
}

int launch(std::span<const std::string> arguments, bool as_mpirun) {
  os::EventLoop loop;
  const auto parse_words = [&](std::span<const std::string> line) {
    return (as_mpirun ? command_line::parse_mpirun : command_line::parse_run)(line, this_caller());
  };
  const auto parse = [&] { return parse_words(arguments); };
  if (is_inside_job()) return run_inside_job(loop, arguments, parse);
  refuse_if_environment_was_cleared();
  if (htcondor::is_inside_slot()) return run_in_htcondor(loop, arguments, parse_words);
  const command_line::LaunchRequest request = parse();
  if (!request.reply.empty()) {
    std::fputs(request.reply.c_str(), stdout);
    return 0;
  }
  for (const std::string& note : request.notes) tell_user(note);
  if (const std::optional<int> code = run_in_allocation(loop, request)) return *code;
  if (const std::optional<int> code = run_on_pool(loop, request)) return *code;
  return run_unreserved(loop, request);
}

int dispatch(const std::string& verb, std::span<const std::string> arguments) {
  os::fill_standard_descriptors();
  if (verb == "run" || verb == "mpirun") return launch(arguments, verb == "mpirun");
  if (verb == "exec" || verb == "rsh") {
    os::EventLoop loop;
    return verb == "exec" ? exec_command(loop, arguments) : stand_in_for_ssh(loop, arguments, this_caller());
  }
  if (verb == "batch" && arguments.size() == 1) return lead_slurm_batch(arguments[0]);
  if (verb != "leaders") throw InputError("muster-run is started by Muster itself; see muster --help");
  wire::rehearse_tls();
  os::serve_forks(serve_scheduler);
  return 0;
}

}  // namespace
}  // namespace muster::run

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + std::min(argc, 2), argv + argc);
  // Without exit handlers: a thread may still be stuck on a reader that has stopped.
  ::_exit(muster::run_main([&] { return muster::run::dispatch(argc > 1 ? argv[1] : "", arguments); }));
}
