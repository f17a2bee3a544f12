#pragma once

#include "launcher/wire/job.pb.h"

namespace muster::wire {

/// A caller's request, which is moved from; or with none, the news that the caller has gone.
inline CallMessage call_message(uint64_t caller, ToBroker* request) {
  CallMessage message;
  message.set_caller(caller);
  if (request != nullptr) *message.mutable_request() = std::move(*request);
  return message;
}

}  // namespace muster::wire
