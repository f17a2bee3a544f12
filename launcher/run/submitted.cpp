#include "launcher/run/submitted.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <format>

#include "launcher/classad/value.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/fork_server.hpp"
#include "launcher/run/job_log.hpp"
#include "launcher/run/job_usage.hpp"
#include "launcher/run/submitted_plan.hpp"
#include "launcher/starters/broker.hpp"

namespace muster::run {
namespace {

constexpr mode_t kPrivateUmask = 077;

/// on_exit_hold and on_exit_remove, which max_retries is written in terms of.
void apply_exit_policy(classad::Ad job, wire::Result& result) {
  if (result.outcome() != wire::Result::ENDED) return;
  job.set_boolean("ExitBySignal", result.signal() != 0);
  job.set_integer(result.signal() != 0 ? "ExitSignal" : "ExitCode",
                  result.signal() != 0 ? result.signal() : result.exit_code());
  job.erase(result.signal() != 0 ? "ExitCode" : "ExitSignal");
  job.set_integer("NumJobCompletions", job.integer("NumJobCompletions").value_or(0) + 1);
  if (job.boolean("OnExitHold").value_or(false)) {
    result.set_outcome(wire::Result::HOLD);
    result.set_hold_code(wire::Result::JOB_POLICY);
    result.set_hold_subcode(static_cast<int>(job.integer("OnExitHoldSubCode").value_or(0)));
    result.set_reason(job.string("OnExitHoldReason")
                          .value_or(std::format("on_exit_hold, {}, is true after exit code {}",
                                                job.find("OnExitHold")->text(), result.exit_code())));
  } else if (!job.boolean("OnExitRemove").value_or(true)) {
    result.set_outcome(wire::Result::RETRY);
  }
}

/// Returns whether the job ran to its end.
bool lead(starters::Broker& scheduler, const wire::LeaderOrder& order) {
  starters::Lease lease{order.grant(), scheduler.take_descriptor(), order.key(), scheduler.take_descriptor()};
  const auto cluster = std::make_shared<const classad::Ad>(classad::Ad::parse(order.cluster_ad()));
  std::vector<classad::Ad> procs;
  for (const std::string& text : order.proc_ads()) procs.push_back(classad::Ad::parse(text, cluster));
  ::umask(cluster->integer("MusterUmask").value_or(kPrivateUmask));
  JobLog log(procs.at(0), lease.grant);
  log.started();
  wire::Result result;
  try {
    SubmittedJob job(procs, lease.grant);
    leader::Settings settings = job.settings();
    settings.on_note = [&log](const std::string& text) { log.note(text); };
    settings.on_progress = [&scheduler](const std::string& line) {
      wire::ToBroker message;
      message.set_progress(line);
      scheduler.send(message);
    };
    result = scheduler.run(lease, starters::reserved_hosts(lease.grant), std::move(settings));
  } catch (const std::exception& error) {
    result.set_outcome(wire::Result::HOLD);
    result.set_exit_code(exit_code_of(error));
    result.set_reason(error.what());
  }
  // A command line that cannot fit its own reservation would fail again if it were released.
  if (result.outcome() == wire::Result::HOLD && result.exit_code() == exit_code::kBadInput)
    result.set_outcome(wire::Result::ENDED);
  add_memory_remedy(lease.grant, result);
  apply_exit_policy(procs[0], result);
  log.ended(result);
  scheduler.report(lease, result);
  return result.outcome() == wire::Result::ENDED;
}

/// Empty if the scheduler has no more to do.
wire::FromBroker next_order(starters::Broker& scheduler) {
  wire::ToBroker greeting;
  greeting.set_leader_pid(::getpid());
  scheduler.send(greeting);
  try {
    for (;;) {
      // News of the last job's agents may still be on its way.
      if (wire::FromBroker message = scheduler.receive(); !message.has_agent_failure()) return message;
    }
  } catch (const Failure&) {
    return {};
  }
}

int write_logs(const wire::LogOrder& order) {
  int code = 0;
  for (const wire::LogOrder::Entry& entry : order.entries()) {
    code |= run_main([&] {
      os::append_to_file(entry.path(), entry.text());
      return 0;
    });
  }
  return code;
}

}  // namespace

int serve_scheduler(os::Fd socket) {
  ::prctl(PR_SET_NAME, "muster-leader");
  sigset_t blocked_at_first;
  ::sigprocmask(SIG_BLOCK, nullptr, &blocked_at_first);
  os::EventLoop loop;
  starters::Broker scheduler(loop, std::move(socket), "the scheduler");
  for (;;) {
    ::umask(kPrivateUmask);
    const wire::FromBroker order = next_order(scheduler);
    if (!order.has_lead()) return write_logs(order.log());
    if (!lead(scheduler, order.lead()) || !os::may_serve_again()) return 0;
    // A signal that was meant for the last job must not wait for the next.
    ::sigprocmask(SIG_SETMASK, &blocked_at_first, nullptr);
  }
}

}  // namespace muster::run
