#include "pmix_server/info_list.hpp"
#include "pmix_server/upcalls.hpp"

namespace muster::pmix_server {
namespace {

/// Open MPI 4 gives MPI's info keys for each program, and version 5 some of them for the job.
const char* text_setting(const pmix_app_t& app, std::span<const pmix_info_t> job, const char* key) {
  const pmix_value_t* value = find_value({app.info, app.ninfo}, key);
  if (value == nullptr) value = find_value(job, key);
  return value != nullptr && value->type == PMIX_STRING ? value->data.string : nullptr;
}

void describe(const pmix_app_t& app, std::span<const pmix_info_t> job, mpi::Spawn::Part& part) {
  part.set_ranks(app.maxprocs);
  mpi::Program& program = *part.mutable_program();
  program.add_arguments(app.cmd);
  for (size_t i = 1; app.argv != nullptr && app.argv[0] != nullptr && app.argv[i] != nullptr; ++i) {
    program.add_arguments(app.argv[i]);
  }
  for (char** variable = app.env; variable != nullptr && *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos) continue;
    mpi::Entry& entry = *program.add_environment();
    entry.set_name(std::string(text.substr(0, equals)));
    entry.set_value(std::string(text.substr(equals + 1)));
  }
  const char* folder = text_setting(app, job, PMIX_WDIR);
  if (folder != nullptr || app.cwd != nullptr) program.set_folder(folder != nullptr ? folder : app.cwd);
  if (const char* hosts = text_setting(app, job, PMIX_HOST)) part.set_hosts(hosts);
}

}  // namespace

void add_spawn_upcall(pmix_server_module_t& module) {
  module.spawn = [](const pmix_proc_t* caller, const pmix_info_t* infos, size_t info_count, const pmix_app_t* apps,
                    size_t app_count, pmix_spawn_cbfunc_t done, void* done_data) {
    std::optional<mpi::Process> parent = from_pmix(*caller);
    if (!parent) return PMIX_ERR_NOT_FOUND;
    mpi::Question question;
    mpi::Spawn& asked = *question.mutable_spawn();
    *asked.mutable_parent() = std::move(*parent);
    for (const pmix_app_t& app : std::span(apps, app_count)) describe(app, {infos, info_count}, *asked.add_parts());
    post_question(std::move(question), [=](const mpi::Answer& answer) {
      pmix_proc_t children = to_pmix(process_of(answer.number(), kAllRanks));
      done(answer.failed() ? PMIX_ERR_JOB_FAILED_TO_LAUNCH : PMIX_SUCCESS, children.nspace, done_data);
    });
    return PMIX_SUCCESS;
  };
}

}  // namespace muster::pmix_server
