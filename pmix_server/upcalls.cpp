#include "pmix_server/upcalls.hpp"

#include <format>

#include "rank_mapper/text.hpp"

namespace muster::pmix_server {
namespace {

template <typename Report>
pmix_status_t post_report(const pmix_proc_t* caller, pmix_status_t status, Report report) {
  const std::optional<mpi::Process> process = from_pmix(*caller);
  if (!process) return PMIX_ERR_NOT_FOUND;
  Host* host = upcall_context().host;
  host->post([host, report, process = *process] { report(*host, process); });
  return status;
}

}  // namespace

UpcallContext& upcall_context() {
  static UpcallContext context;
  return context;
}

pmix_proc_t to_pmix(const mpi::Process& process) {
  pmix_proc_t converted{};
  std::format("{}{}", upcall_context().namespace_prefix, process.world() + 1).copy(converted.nspace, PMIX_MAX_NSLEN);
  converted.rank = process.rank() == kAllRanks ? PMIX_RANK_WILDCARD : process.rank();
  return converted;
}

std::optional<mpi::Process> from_pmix(const pmix_proc_t& process) {
  const std::string_view name = process.nspace;
  const std::string& prefix = upcall_context().namespace_prefix;
  const std::optional<int64_t> number = name.starts_with(prefix) ? parse_integer(name.substr(prefix.size())) : 0;
  if (number.value_or(0) < 1) return std::nullopt;
  return process_of(*number - 1, process.rank >= PMIX_RANK_VALID ? kAllRanks : static_cast<int>(process.rank));
}

void post_question(mpi::Question question, OnAnswer on_answer) {
  Host* host = upcall_context().host;
  host->post([host, question = std::move(question), on_answer = std::move(on_answer)]() mutable {
    host->ask(std::move(question), std::move(on_answer));
  });
}

void post_question(mpi::Question question, pmix_op_cbfunc_t done, void* done_data, pmix_status_t on_failure) {
  post_question(std::move(question),
                [=](const mpi::Answer& answer) { done(answer.failed() ? on_failure : PMIX_SUCCESS, done_data); });
}

void add_life_cycle_upcalls(pmix_server_module_t& module) {
  module.client_connected = [](const pmix_proc_t* caller, void*, pmix_op_cbfunc_t, void*) {
    return post_report(caller, PMIX_OPERATION_SUCCEEDED,
                       [](Host& host, const mpi::Process& process) { host.joined(process, mpi::BY_PMIX); });
  };
  module.client_finalized = [](const pmix_proc_t* caller, void*, pmix_op_cbfunc_t, void*) {
    return post_report(caller, PMIX_OPERATION_SUCCEEDED, std::mem_fn(&Host::finalized));
  };
  module.abort = [](const pmix_proc_t* caller, void*, int code, const char*, pmix_proc_t*, size_t, pmix_op_cbfunc_t,
                    void*) {
    return post_report(caller, PMIX_SUCCESS,
                       [code](Host& host, const mpi::Process& process) { host.aborted(process, code); });
  };
  // libpmix handles requests to remove files itself, but refuses them unless the host has this upcall.
  module.job_control = [](const pmix_proc_t*, const pmix_proc_t*, size_t, const pmix_info_t*, size_t,
                          pmix_info_cbfunc_t, void*) { return PMIX_ERR_NOT_SUPPORTED; };
}

}  // namespace muster::pmix_server
