#include "launcher/run/slurm_batch.hpp"

#include <unistd.h>

#include "launcher/accounting/attributes.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/run/job_log.hpp"
#include "launcher/run/submitted_plan.hpp"
#include "launcher/starters/broker.hpp"
#include "launcher/starters/slurm.hpp"
#include "launcher/submit/source.hpp"
#include "rank_mapper/text.hpp"

namespace muster::run {
namespace {

/// Each of Slurm's tasks is a slot.
wire::Grant grant_of_tasks(const classad::Ad& job, const std::string& number) {
  wire::Grant grant;
  grant.set_job(number + ".0");
  for (const rank_mapper::MapHost& node : starters::slurm_allocation()) {
    for (int task = 0; task < node.rank_limit.value_or(1); ++task) {
      wire::Slot& slot = *grant.add_slots();
      slot.set_host(grant.hosts_size());
      slot.set_cpus(static_cast<int>(job.integer("RequestCpus").value_or(1)));
      slot.set_gpus(static_cast<int>(job.integer("RequestGPUs").value_or(0)));
    }
    classad::Ad ad;
    ad.set_string("Machine", node.name);
    wire::GrantedHost& host = *grant.add_hosts();
    host.set_name(node.name);
    host.set_ad(ad.own_text());
  }
  return grant;
}

wire::Result lead_tasks(const std::vector<classad::Ad>& procs, const wire::Grant& grant, JobLog& log) {
  SubmittedJob job(procs, grant);
  leader::Settings settings = job.settings();
  settings.on_note = [&log](const std::string& note) { log.note(note); };
  if (!settings.messages) settings.messages = {.descriptor = STDERR_FILENO};
  // Slurm's own limit counts whole minutes.
  if (const std::chrono::milliseconds limit = std::chrono::seconds(accounting::least_time_limit(procs[0]));
      limit.count() > 0) {
    settings.time_limit = std::min(settings.time_limit.value_or(limit), limit);
  }
  os::EventLoop loop;
  return starters::run_with_srun(loop, starters::reserved_hosts(grant), std::move(settings));
}

}  // namespace

int lead_slurm_batch(const std::string& cluster_mark) {
  if (!starters::is_inside_slurm()) throw InputError("this script runs only inside Slurm; give it to sbatch");
  const std::string number = os::environment_value("SLURM_JOB_ID");
  const std::string text = os::read_all(STDIN_FILENO, "the job's ad", submit::kMaxFileBytes);
  std::vector<classad::Ad> procs = {classad::Ad::parse(replace_all(text, cluster_mark, number))};
  // A job that Slurm has requeued adds to its earlier output.
  procs[0].set_integer("NumJobStarts", parse_integer(os::environment_value("SLURM_RESTART_COUNT")).value_or(0) + 1);
  const wire::Grant grant = grant_of_tasks(procs[0], number);
  JobLog log(procs[0], grant);
  log.started();
  wire::Result result;
  try {
    result = lead_tasks(procs, grant, log);
  } catch (const std::exception& error) {
    tell_user(error.what());
    result.set_exit_code(exit_code_of(error));
    result.set_reason(error.what());
  }
  result.set_outcome(wire::Result::ENDED);  // Slurm will neither hold it nor try again.
  log.ended(result);
  return result.exit_code();
}

}  // namespace muster::run
