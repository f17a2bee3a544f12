#pragma once

#include <string>

#include "launcher/classad/ad.hpp"
#include "launcher/submit/user_log.hpp"
#include "launcher/wire/broker.pb.h"

namespace muster::run {

/// The user log's events from "execute" to "terminated", for one attempt of a job. A log that cannot be written does
/// not stop the job; the result says so instead.
class JobLog {
 public:
  JobLog(const classad::Ad& job, const wire::Grant& grant);

  void started();
  /// For the first of the result's notes, in order.
  void note(const std::string& text);
  void ended(wire::Result& result);

 private:
  submit::user_log::Stamp stamp() const;
  void append(const std::string& events);

  const classad::Ad& job_;
  const wire::Grant& grant_;
  bool is_parallel_;
  int notes_written_ = 0;
  std::string failure_;
};

}  // namespace muster::run
