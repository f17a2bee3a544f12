#include "launcher/agent/keeper.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "launcher/agent/process_tree.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"

namespace muster::agent {
namespace {

constexpr unsigned kSecondsToObey = 10;

int wait_for_agent(pid_t agent, const sigset_t& signals) {
  for (;;) {
    const int signal = ::sigwaitinfo(&signals, nullptr);
    if (signal == SIGALRM) {
      ::kill(agent, SIGKILL);
    } else if (signal > 0 && signal != SIGCHLD) {
      ::kill(agent, SIGTERM);
      ::alarm(kSecondsToObey);
    }
    int status = 0;
    if (::waitpid(agent, &status, WNOHANG) == agent) return os::exit_code_from_status(status);
  }
}

}  // namespace

int run_with_keeper(const Session& session, const std::function<int()>& agent) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGALRM}) sigaddset(&signals, signal);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  // Slurm sends a job's warning signal to every process of a step. It is meant for the ranks.
  for (const int signal : {SIGPIPE, SIGUSR1, SIGUSR2}) std::signal(signal, SIG_IGN);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_NAME, "muster-keeper");

  const pid_t keeper = ::getpid();
  const pid_t child = ::fork();
  if (child == 0) {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    ::prctl(PR_SET_NAME, "muster-agent");
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (::getppid() != keeper) ::raise(SIGTERM);
    ::_exit(run_main(agent));
  }
  if (child < 0) tell_user("cannot start an agent: " + error_text(errno));
  const int code = child < 0 ? exit_code::kCouldNotRun : wait_for_agent(child, signals);
  kill_descendants();
  session.latest().remove();
  if (code != 0) remove_abandoned_segments();
  return code;
}

}  // namespace muster::agent
