#pragma once

namespace muster::run {

/// A launch from inside a job that has lost the job's variables would start a world of its own on every node.
void refuse_if_environment_was_cleared();

}  // namespace muster::run
