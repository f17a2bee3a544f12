#include "launcher/run/job_log.hpp"

#include <ctime>

#include "launcher/classad/job_codes.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/fd.hpp"
#include "launcher/run/job_usage.hpp"

namespace muster::run {

namespace user_log = submit::user_log;

JobLog::JobLog(const classad::Ad& job, const wire::Grant& grant)
    : job_(job), grant_(grant), is_parallel_(is_parallel(job)) {}

user_log::Stamp JobLog::stamp() const {
  return {job_.integer("ClusterId").value_or(0), static_cast<int>(job_.integer("ProcId").value_or(0)),
          std::time(nullptr)};
}

void JobLog::started() {
  const auto host_of = [this](int node) { return grant_.hosts(static_cast<int>(grant_.slots(node).host())).name(); };
  std::string events;
  for (int node = 0; is_parallel_ && node < grant_.slots_size(); ++node) {
    events += user_log::node_executing(stamp(), node, host_of(node));
  }
  append(events + user_log::executing(stamp(), host_of(0)));
}

void JobLog::note(const std::string& text) {
  ++notes_written_;
  append(user_log::note(stamp(), text));
}

void JobLog::ended(wire::Result& result) {
  if (job_.find("UserLog") == nullptr) return;
  std::string events;
  for (int next = notes_written_; next < result.notes_size(); ++next)
    events += user_log::note(stamp(), result.notes(next));
  const user_log::Usage usage{static_cast<double>(result.usage().user_cpu_us()) / 1e6,
                              static_cast<double>(result.usage().system_cpu_us()) / 1e6,
                              static_cast<int64_t>(result.usage().output_bytes()),
                              static_cast<int64_t>(result.usage().input_bytes())};
  const bool is_over = result.outcome() == wire::Result::ENDED;
  if ((is_over || result.outcome() == wire::Result::RETRY) && !result.reason().empty()) {
    events += user_log::note(stamp(), result.reason());
  }
  if (result.outcome() == wire::Result::RETRY) events += user_log::evicted(stamp(), usage);
  if (is_over) {
    // The nodes are one world and share its fate. Only the job as a whole has figures.
    user_log::Ending ending{result.exit_code(), result.signal() != 0 ? std::optional(result.signal()) : std::nullopt};
    for (int node = 0; is_parallel_ && node < grant_.slots_size(); ++node)
      events += user_log::node_terminated(stamp(), node, ending);
    ending.run = usage;
    if (result.usage().rank_count() > 0) ending.resources = logged_resources(job_, grant_, result.usage());
    events += user_log::terminated(stamp(), ending);
  }
  append(events);
  if (!failure_.empty()) result.add_notes("the job's log is incomplete: " + failure_);
}

void JobLog::append(const std::string& events) {
  const std::string path = job_.string("UserLog").value_or("");
  if (path.empty() || events.empty()) return;
  try {
    os::append_to_file(path, events);
  } catch (const Failure& failure) {
    failure_ = failure.what();
  }
}

}  // namespace muster::run
