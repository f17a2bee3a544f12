#include "launcher/run/exec.hpp"

#include <unistd.h>

#include <format>

#include "launcher/os/account.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/os/socket.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "launcher/run/in_job.hpp"
#include "launcher/usage/command.hpp"
#include "rank_mapper/input_error.hpp"

namespace muster::run {
namespace {

os::Fd connect_to_leader(const std::string& named) {
  const std::string job = !named.contains('.') ? named + ".0" : named;
  const std::string own_job = os::environment_value("MUSTER_JOB");
  if (is_inside_job() && (own_job == named || own_job == job)) return connect_to_job();
  os::Fd socket = os::connect_abstract(pool::leader_socket(pool::pool_folder(), job));
  if (!socket) throw InputError(std::format("job {} is not running; see `muster queue`", job));
  const uid_t owner = os::peer_of(socket.get()).account.uid;
  if (::geteuid() != 0 && owner != ::geteuid()) {
    throw Failure(std::format("job {} belongs to {}", job, os::user_name(owner)), exit_code::kFailed);
  }
  return socket;
}

}  // namespace

int exec_command(os::EventLoop& loop, std::span<const std::string> arguments) {
  const size_t command = arguments.size() > 2 && arguments[2] == "--" ? 3 : 2;
  if (arguments.size() <= command) usage::refuse_usage(usage::pool_command("exec"), "give a job, a node and a program");
  starters::Broker job(loop, connect_to_leader(arguments[0]), "job " + arguments[0]);
  command_line::Caller caller;
  if (const std::string terminal = os::environment_value("TERM"); !terminal.empty())
    caller.environment["TERM"] = terminal;
  return exec_in_job(job, arguments[1], wire::Call::IN_SLOT, caller, {arguments.begin() + command, arguments.end()});
}

}  // namespace muster::run
