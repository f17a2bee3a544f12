// libpmix's calls to its host. They come on its own thread with no context, so each copies its arguments and posts
// them.
#pragma once

#include <pmix_server.h>

#include <optional>
#include <string>

#include "pmix_server/host.hpp"

namespace muster::pmix_server {

/// A process has one PMIx server, and so one of these.
struct UpcallContext {
  Host* host = nullptr;
  /// A world's namespace is this and its id plus one.
  std::string namespace_prefix;
};
UpcallContext& upcall_context();

pmix_proc_t to_pmix(const mpi::Process& process);

/// Nothing for a process of another job.
std::optional<mpi::Process> from_pmix(const pmix_proc_t& process);

/// From libpmix's thread.
void post_question(mpi::Question question, OnAnswer on_answer);

/// For the questions whose answer is just success or failure.
void post_question(mpi::Question question, pmix_op_cbfunc_t done, void* done_data, pmix_status_t on_failure);

void add_life_cycle_upcalls(pmix_server_module_t& module);
void add_exchange_upcalls(pmix_server_module_t& module);
void add_name_service_upcalls(pmix_server_module_t& module);
void add_spawn_upcall(pmix_server_module_t& module);

}  // namespace muster::pmix_server
