// Publish and lookup, which MPI_Publish_name, MPI_Comm_accept and MPI_Comm_spawn all rest on.
#include <cstring>

#include "pmix_server/info_list.hpp"
#include "pmix_server/upcalls.hpp"

namespace muster::pmix_server {
namespace {

pmix_status_t publish(const pmix_proc_t* /*caller*/, const pmix_info_t* infos, size_t count, pmix_op_cbfunc_t done,
                      void* done_data) {
  mpi::Question question;
  mpi::Publish& asked = *question.mutable_publish();
  const pmix_value_t* persistence = find_value({infos, count}, PMIX_PERSISTENCE);
  asked.set_once(persistence != nullptr &&
                 (persistence->type == PMIX_PERSIST ? persistence->data.persist : persistence->data.integer) ==
                     PMIX_PERSIST_FIRST_READ);
  for (const pmix_info_t& info : std::span(infos, count)) {
    if (std::string_view(info.key).starts_with("pmix.")) continue;
    const pmix_value_t& value = info.value;
    if (value.type != PMIX_STRING && value.type != PMIX_BYTE_OBJECT) return PMIX_ERR_NOT_SUPPORTED;
    mpi::Entry& entry = *asked.add_entries();
    entry.set_name(info.key);
    entry.set_is_text(value.type == PMIX_STRING);
    entry.set_value(entry.is_text() ? std::string(value.data.string)
                                    : std::string(value.data.bo.bytes, value.data.bo.size));
  }
  post_question(std::move(question), done, done_data, PMIX_ERR_DUPLICATE_KEY);
  return PMIX_SUCCESS;
}

void add_names(char** names, mpi::Lookup& lookup) {
  for (; names != nullptr && *names != nullptr; ++names) lookup.add_names(*names);
}

void give_entries(const pmix_proc_t& caller, const mpi::Answer& answer, pmix_lookup_cbfunc_t done, void* done_data) {
  if (answer.failed()) return done(PMIX_ERR_NOT_FOUND, nullptr, 0, done_data);
  // libpmix packs these before it returns, so they may point into the answer.
  std::vector<pmix_pdata_t> found;
  for (const mpi::Entry& entry : answer.entries()) {
    pmix_pdata_t& item = found.emplace_back(pmix_pdata_t{.proc = caller});
    entry.name().copy(item.key, PMIX_MAX_KEYLEN);
    char* bytes = const_cast<char*>(entry.value().c_str());
    item.value = entry.is_text() ? pmix_value_t{PMIX_STRING, {.string = bytes}}
                                 : pmix_value_t{PMIX_BYTE_OBJECT, {.bo = {bytes, entry.value().size()}}};
  }
  done(PMIX_SUCCESS, found.data(), found.size(), done_data);
}

pmix_status_t lookup(const pmix_proc_t* caller, char** names, const pmix_info_t* infos, size_t count,
                     pmix_lookup_cbfunc_t done, void* done_data) {
  mpi::Question question;
  mpi::Lookup& asked = *question.mutable_lookup();
  add_names(names, asked);
  asked.set_wait(find_value({infos, count}, PMIX_WAIT) != nullptr);
  if (const pmix_value_t* limit = find_value({infos, count}, PMIX_TIMEOUT)) asked.set_timeout_s(limit->data.uint32);
  post_question(std::move(question),
                [=, asker = *caller](const mpi::Answer& answer) { give_entries(asker, answer, done, done_data); });
  return PMIX_SUCCESS;
}

}  // namespace

void add_name_service_upcalls(pmix_server_module_t& module) {
  module.publish = publish;
  module.lookup = lookup;
  module.unpublish = [](const pmix_proc_t*, char** names, const pmix_info_t*, size_t, pmix_op_cbfunc_t done,
                        void* done_data) {
    mpi::Question question;
    add_names(names, *question.mutable_unpublish());
    post_question(std::move(question), done, done_data, PMIX_ERR_NOT_FOUND);
    return PMIX_SUCCESS;
  };
}

}  // namespace muster::pmix_server
