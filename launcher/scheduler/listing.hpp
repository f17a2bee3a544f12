// Answers a query a page at a time, so that neither a long one nor a slow reader holds the scheduler up.
#pragma once

#include "launcher/scheduler/callers.hpp"
#include "launcher/scheduler/service.hpp"

namespace muster::scheduler {

/// Hides what only a job's owner and the pool's may read.
void censor(classad::Ad& job, uid_t owner, const Caller& reader);

/// "7" or "7.0".
std::string selection_text(const wire::Selection& selection);

/// The queued jobs that a selection's numbers cover, from `from` on, until `visit` returns false.
void for_each_selected(const Core& core, const wire::Selection& selection, JobId from,
                       const std::function<bool(const Job&)>& visit);

/// True if there is none.
classad::Expression constraint_of(const wire::Selection& selection);

class Listing {
 public:
  /// Throws an InputError for a malformed expression.
  Listing(Service& service, wire::Query query);

  /// Its `more` says whether there is another.
  wire::Reply next_page(const Caller& reader);

 private:
  /// Each returns whether there is more.
  bool add_queue(const Caller& reader);
  bool add_history(const Caller& reader);
  bool add_hosts();
  /// From just the attributes that the constraint names.
  bool may_match(PastJob& glimpse, const Caller& reader) const;
  /// Returns whether the page takes more.
  bool add(const classad::Ad& ad);

  Service& service_;
  wire::Query query_;
  classad::Expression constraint_;
  Reading constraint_reads_;
  std::vector<classad::Expression> columns_;
  int64_t rows_left_;
  JobId next_job_;
  int64_t history_cursor_ = INT64_MAX;
  size_t next_host_ = 0;
  std::map<std::shared_ptr<Shape>, std::string> reasons_;
  wire::Reply page_;
  os::Clock::time_point page_ends_;
  size_t page_bytes_ = 0;
};

}  // namespace muster::scheduler
