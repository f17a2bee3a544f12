// The verbs that talk to a scheduler. Each returns the program's exit code.
#pragma once

#include "launcher/usage/options.hpp"

namespace muster::cli {

using usage::Options;

int submit_command(const Options& options);
int wait_command(const Options& options);
int queue_command(const Options& options);
int history_command(const Options& options);
int status_command(const Options& options);
int top_command(const Options& options);
int why_command(const Options& options);
int logs_command(const Options& options);
int rm_command(const Options& options);
int hold_command(const Options& options);
int release_command(const Options& options);
int edit_command(const Options& options);
int drain_command(const Options& options);
int resume_command(const Options& options);
int forget_command(const Options& options);

}  // namespace muster::cli
