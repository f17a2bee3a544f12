#include "launcher/scheduler/listing.hpp"

#include <algorithm>
#include <format>

#include "launcher/classad/node.hpp"
#include "launcher/scheduler/core/explain.hpp"

namespace muster::scheduler {
namespace {

using classad::Ad;
using classad::Expression;

constexpr std::chrono::milliseconds kPageTime{4};
constexpr size_t kPageBytes = size_t{256} << 10;
constexpr int64_t kHistoryRows = 200;

std::string state_of(const Host& host) {
  if (!host.up) return "Down";
  if (host.record.drained() || host.retired) return host.leases.empty() ? "Drained" : "Draining";
  return host.leases.empty() ? "Unclaimed" : "Claimed";
}

Ad host_ad(const Core& core, const Host& host) {
  Ad ad = host.idle_ad();
  ad.set_integer("TotalCpus", host.size.cpus);
  ad.set_integer("TotalMemory", host.size.memory_mb);
  ad.set_integer("TotalGPUs", host.size.gpus);
  ad.set_integer("Cpus", std::max<int64_t>(host.free.cpus, 0));
  ad.set_integer("Memory", std::max<int64_t>(host.free.memory_mb, 0));
  ad.set_integer("GPUs", std::max<int64_t>(host.free.gpus, 0));
  ad.set_string("State", state_of(host));
  ad.set_string("Activity", host.leases.empty() ? "Idle" : "Busy");
  if (host.record.drained()) ad.set_string("DrainReason", host.record.drain_reason());
  std::string jobs;
  for (const Lease& lease : host.leases) {
    jobs += std::format("{}{}:{}", jobs.empty() ? "" : ",", core.runs().at(lease.run).job.text(), lease.resources.cpus);
  }
  ad.set_string("MusterJobs", jobs);
  return ad;
}

std::string cell_text(const Ad& ad, const Expression& column, wire::Query::Form form) {
  if (form == wire::Query::QUOTED) return ad.evaluate(column).text();
  if (form != wire::Query::RAW) return ad.evaluate(column).plain_text();
  if (column.node().kind != classad::Node::Kind::kAttribute) return column.text();
  const Expression* written = ad.find(column.node().name());
  return written != nullptr ? written->text() : "undefined";
}

}  // namespace

void censor(Ad& job, uid_t owner, const Caller& reader) {
  if (reader.is_admin() || reader.peer.account.uid == owner) return;
  // A report of how a job ended may quote its output.
  for (const char* name : {"Environment", "Env", "MusterBaseEnvironment", "MusterChosenVariables",
                           "MusterStarterOptions", "MusterEndReason", "MusterNotes"}) {
    if (job.find(name) != nullptr) job.set(name, {});
  }
}

std::string selection_text(const wire::Selection& selection) {
  return selection.has_proc() ? JobId{selection.cluster(), selection.proc()}.text()
                              : std::to_string(selection.cluster());
}

void for_each_selected(const Core& core, const wire::Selection& selection, JobId from,
                       const std::function<bool(const Job&)>& visit) {
  const JobId last{selection.cluster() != 0 ? selection.cluster() : INT64_MAX,
                   selection.has_proc() ? selection.proc() : INT64_MAX};
  auto next = core.jobs().lower_bound(std::max(from, {selection.cluster(), selection.proc()}));
  while (next != core.jobs().end() && next->first <= last && visit(next++->second)) {
  }
}

Expression constraint_of(const wire::Selection& selection) {
  return Expression::parse(selection.constraint().empty() ? "true" : selection.constraint());
}

Listing::Listing(Service& service, wire::Query query)
    : service_(service),
      query_(std::move(query)),
      constraint_(constraint_of(query_.selection())),
      rows_left_(query_.limit() > 0 ? query_.limit() : INT64_MAX) {
  constraint_reads_.add(constraint_);
  for (const std::string& text : query_.expressions()) columns_.push_back(Expression::parse(text));
}

wire::Reply Listing::next_page(const Caller& reader) {
  page_ends_ = os::Clock::now() + kPageTime;
  page_bytes_ = 0;
  const bool more = query_.table() == wire::Query::HOSTS     ? add_hosts()
                    : query_.table() == wire::Query::HISTORY ? add_history(reader)
                                                             : add_queue(reader);
  page_.set_more(more && rows_left_ > 0);
  return std::exchange(page_, {});
}

bool Listing::add(const Ad& ad) {
  const auto add_cell = [&](std::string text) {
    page_bytes_ += text.size();
    page_.add_cells(std::move(text));
  };
  if (ad.evaluate(constraint_).is_true()) {
    --rows_left_;
    if (query_.form() == wire::Query::LONG) add_cell(ad.long_text());
    if (query_.form() == wire::Query::JSON) add_cell(ad.json());
    for (const Expression& column : columns_) add_cell(cell_text(ad, column, query_.form()));
  }
  return rows_left_ > 0 && page_bytes_ < kPageBytes && os::Clock::now() < page_ends_;
}

bool Listing::add_queue(const Caller& reader) {
  const Time now = current_time();
  bool room = true;
  for_each_selected(service_.core, query_.selection(), next_job_, [&](const Job& job) {
    next_job_ = {job.id.cluster, job.id.proc + 1};
    Ad ad = job.ad();
    censor(ad, job.cluster->account.uid, reader);
    if (job.status == Status::kIdle) {
      std::string& reason = reasons_[job.shape];
      if (reason.empty() || !job.shape) {
        reason = service_.mode == Mode::kInspecting ? "the pool is down" : short_reason(service_.core, job, now);
      }
      ad.set_string("MusterWaitReason", reason);
    }
    if (job.shape) ad.set_integer("MusterTotalCpus", job.shape->least_cpus);
    return room = add(ad);
  });
  return !room;
}

bool Listing::may_match(PastJob& glimpse, const Caller& reader) const {
  censor(glimpse.ad, glimpse.uid, reader);
  const auto may_read_others = [&](const std::string& name) {
    const Expression* found = glimpse.ad.find(name);
    return found != nullptr && found->literal() == nullptr;
  };
  return glimpse.ad.evaluate(constraint_).is_true() || std::ranges::any_of(constraint_reads_.names, may_read_others);
}

bool Listing::add_history(const Caller& reader) {
  const std::set<std::string>& names = constraint_reads_.names;
  const Only only = names.empty() || names.contains("eval()") ? nullptr : &names;
  do {
    std::vector<PastJob> jobs = service_.store.history(query_.selection(), history_cursor_, kHistoryRows, only);
    if (jobs.empty()) return false;
    for (PastJob& job : jobs) {
      history_cursor_ = job.cursor;
      if (only != nullptr) {
        if (!may_match(job, reader)) continue;
        job = std::move(service_.store.history(query_.selection(), job.cursor + 1, 1).at(0));
      }
      censor(job.ad, job.uid, reader);
      add(job.ad);
      if (rows_left_ == 0 || page_bytes_ >= kPageBytes) return true;
    }
  } while (os::Clock::now() < page_ends_);
  return true;
}

bool Listing::add_hosts() {
  const HostTable& hosts = service_.core.hosts();
  while (next_host_ < hosts.size()) {
    const Host& host = hosts[hosts.by_name()[next_host_++]];
    if ((!host.retired || !host.leases.empty()) && !add(host_ad(service_.core, host))) return true;
  }
  return false;
}

}  // namespace muster::scheduler
