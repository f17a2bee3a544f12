#include "launcher/run/job_usage.hpp"

#include <format>

#include "launcher/accounting/advice.hpp"
#include "launcher/accounting/attributes.hpp"
#include "launcher/accounting/report.hpp"
#include "launcher/variables/threads.hpp"
#include "rank_mapper/text.hpp"

namespace muster::run {

void apply_grant(const wire::Grant& grant, std::span<const classad::Ad> procs, leader::Plan& plan) {
  for (int host = 0; host < grant.hosts_size(); ++host) plan.job.add_memory()->set_requested(!procs.empty());
  for (const wire::Slot& slot : grant.slots()) {
    wire::MemoryShare& share = *plan.job.mutable_memory(static_cast<int>(slot.host()));
    share.set_megabytes(share.megabytes() + slot.memory_mb());
    share.set_slots(share.slots() + 1);
    // An expression that needs the host to be worked out is a request too.
    const bool named = !procs.empty() && procs[slot.proc()].find("RequestMemory") != nullptr &&
                       procs[slot.proc()].real("RequestMemory").value_or(1) > 0;
    share.set_requested(share.requested() && named);
  }
  if (!procs.empty() && procs[0].boolean("MusterVisibleCpus").value_or(false)) plan.job.set_visible_cpus(true);
  if (grant.thread_variables().empty()) return;
  mpi::Entry& entry = *plan.job.add_environment();
  entry.set_name(variables::kMoreThreadVariables);
  entry.set_value(grant.thread_variables());
}

void add_memory_remedy(const wire::Grant& grant, wire::Result& result) {
  if (result.hold_code() != accounting::kOverMemoryHoldCode) return;
  result.set_reason(std::format("{0}; raise it with `muster edit {1} request_memory={2}M`, then `muster release {1}`",
                                result.reason(), grant.job(), accounting::suggested_memory_mb(result.usage())));
}

std::function<std::string(const wire::Usage&)> usage_describer(const command_line::LaunchRequest& request,
                                                               std::shared_ptr<const bool> reserved) {
  if (!request.report_usage) return nullptr;
  return [&request, reserved = std::move(reserved)](const wire::Usage& usage) {
    using Form = accounting::Request::Form;
    const accounting::Request size{
        .form = *reserved || request.mapping.cpus_per_rank ? Form::kRun : Form::kRunWithoutSize,
        .cpus = static_cast<int64_t>(usage.cpus())};
    return "the job used\n  " + join(accounting::draw_report(usage, size), "\n  ");
  };
}

submit::user_log::Resources logged_resources(const classad::Ad& job, const wire::Grant& grant,
                                             const wire::Usage& usage) {
  const accounting::Request request = accounting::request_of(job);
  return {.cpus_used = accounting::cpus_used(usage),
          .cpus = request.cpus,
          .memory_used_mb = accounting::megabytes(usage.slot_memory_kb()),
          .memory_requested = usage.slot_limit_mb() > 0,
          .memory_mb = grant.slots(0).memory_mb(),
          .report = accounting::draw_report(usage, request)};
}

}  // namespace muster::run
