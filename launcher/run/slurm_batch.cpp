#include "launcher/run/slurm_batch.hpp"

#include <unistd.h>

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

}  // namespace

int lead_slurm_batch(const std::string& cluster_mark) {
  if (!starters::is_inside_slurm()) throw InputError("this script runs only inside Slurm; give it to sbatch");
  const std::string number = os::environment_value("SLURM_JOB_ID");
  const std::string text = os::read_all(STDIN_FILENO, "the job's ad", submit::kMaxFileBytes);
  const std::vector<classad::Ad> procs = {classad::Ad::parse(replace_all(text, cluster_mark, number))};
  const wire::Grant grant = grant_of_tasks(procs[0], number);
  SubmittedJob job(procs, grant);
  JobLog log(procs[0], grant);
  leader::Settings settings = job.settings();
  settings.on_note = [&log](const std::string& note) { log.note(note); };
  if (!settings.messages) settings.messages = {.descriptor = STDERR_FILENO};
  log.started();
  os::EventLoop loop;
  wire::Result result = starters::run_with_srun(loop, starters::reserved_hosts(grant), std::move(settings));
  result.set_outcome(wire::Result::ENDED);  // Slurm will neither hold it nor try again.
  log.ended(result);
  return result.exit_code();
}

}  // namespace muster::run
