// The verbs that talk to a scheduler. Each returns the program's exit code.
#pragma once

#include "launcher/pool/client/options.hpp"

namespace muster::cli {

struct Invocation {
  std::span<const std::string> arguments;
  std::string usage;

  pool::Options parse(std::vector<pool::Option> known = {}) const { return {arguments, std::move(known), usage}; }
};

constexpr auto kValue = pool::Option::Takes::kValue;
constexpr auto kWords = pool::Option::Takes::kWords;

int submit_command(const Invocation& call);
int wait_command(const Invocation& call);
int queue_command(const Invocation& call);
int history_command(const Invocation& call);
int status_command(const Invocation& call);
int top_command(const Invocation& call);
int why_command(const Invocation& call);
int logs_command(const Invocation& call);
int rm_command(const Invocation& call);
int hold_command(const Invocation& call);
int release_command(const Invocation& call);
int edit_command(const Invocation& call);
int host_command(const Invocation& call);

}  // namespace muster::cli
