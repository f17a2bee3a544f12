// Fences, connections and groups, which are all gathers, and the on-demand modex.
#include <format>
#include <memory>

#include "pmix_server/info_list.hpp"
#include "pmix_server/upcalls.hpp"

namespace muster::pmix_server {
namespace {

using Members = std::span<const pmix_proc_t>;

std::optional<mpi::Question> gather(std::string tag, Members members, std::string_view data) {
  mpi::Question question;
  mpi::Gather& asked = *question.mutable_gather();
  asked.set_tag(std::move(tag));
  asked.set_data(std::string(data));
  for (const pmix_proc_t& member : members) {
    std::optional<mpi::Process> process = from_pmix(member);
    if (!process) {
      Host* host = upcall_context().host;
      host->post(
          [host] { host->hint("a rank tried to connect to another job; start both programs in one, as a : b"); });
      return std::nullopt;
    }
    *asked.add_members() = std::move(*process);
  }
  return question;
}

template <typename Held>
void release(void* held) {
  delete static_cast<Held*>(held);
}

OnAnswer give_data(pmix_modex_cbfunc_t done, void* done_data) {
  return [=](const mpi::Answer& answer) {
    auto* data = new std::string(answer.data());
    done(answer.failed() ? PMIX_ERR_NOT_FOUND : PMIX_SUCCESS, data->empty() ? nullptr : data->data(), data->size(),
         done_data, release<std::string>, data);
  };
}

pmix_status_t fence(const pmix_proc_t* members, size_t count, const pmix_info_t* /*infos*/, size_t /*info_count*/,
                    char* data, size_t size, pmix_modex_cbfunc_t done, void* done_data) {
  const std::unique_ptr<char, decltype(&std::free)> owned(data, std::free);
  std::optional<mpi::Question> question = gather("fence", {members, count}, {data, size});
  if (!question) return PMIX_ERR_UNREACH;
  post_question(std::move(*question), give_data(done, done_data));
  return PMIX_SUCCESS;
}

pmix_status_t meet(const char* tag, Members members, pmix_op_cbfunc_t done, void* done_data) {
  std::optional<mpi::Question> question = gather(tag, members, {});
  if (!question) return PMIX_ERR_UNREACH;
  post_question(std::move(*question), done, done_data, PMIX_ERR_UNREACH);
  return PMIX_SUCCESS;
}

pmix_status_t fetch(const pmix_proc_t* owner, const pmix_info_t* /*infos*/, size_t /*info_count*/,
                    pmix_modex_cbfunc_t done, void* done_data) {
  std::optional<mpi::Process> process = from_pmix(*owner);
  if (!process) return PMIX_ERR_NOT_FOUND;
  mpi::Question question;
  *question.mutable_fetch() = std::move(*process);
  post_question(std::move(question), give_data(done, done_data));
  return PMIX_SUCCESS;
}

void give_group(std::vector<pmix_proc_t> members, const mpi::Answer& answer, pmix_info_cbfunc_t done, void* done_data) {
  auto results = std::make_unique<InfoList>();
  const size_t context = answer.number();
  results->add(PMIX_GROUP_CONTEXT_ID, &context, PMIX_SIZE);
  const pmix_data_array_t membership{PMIX_PROC, members.size(), members.data()};
  results->add(PMIX_GROUP_MEMBERSHIP, &membership, PMIX_DATA_ARRAY);
  const pmix_byte_object_t endpoints{const_cast<char*>(answer.data().data()), answer.data().size()};
  if (endpoints.size > 0) results->add(PMIX_GROUP_ENDPT_DATA, &endpoints, PMIX_BYTE_OBJECT);
  const std::span<pmix_info_t> array = results->array();
  done(answer.failed() ? PMIX_ERR_UNREACH : PMIX_SUCCESS, array.data(), array.size(), done_data, release<InfoList>,
       results.release());
  if (PMIX_VERSION_MAJOR < 5) {
    upcall_context().host->hint(
        "the program made a communicator from a group; with Open MPI 5 that needs a Muster built against PMIx 5");
  }
}

// NOLINTNEXTLINE(readability-non-const-parameter): libpmix fixes the signature.
pmix_status_t group(pmix_group_operation_t operation, char* name, const pmix_proc_t* members, size_t count,
                    const pmix_info_t* infos, size_t info_count, pmix_info_cbfunc_t done, void* done_data) {
  const pmix_value_t* endpoints = find_value({infos, info_count}, PMIX_GROUP_ENDPT_DATA);
  std::optional<mpi::Question> question =
      gather(std::format("group {} {}", static_cast<int>(operation), name), {members, count},
             endpoints != nullptr ? std::string_view(endpoints->data.bo.bytes, endpoints->data.bo.size) : "");
  if (!question) return PMIX_ERR_UNREACH;
  post_question(std::move(*question), [=, kept = std::vector(members, members + count)](const mpi::Answer& answer) {
    give_group(kept, answer, done, done_data);
  });
  return PMIX_SUCCESS;
}

}  // namespace

void add_exchange_upcalls(pmix_server_module_t& module) {
  module.fence_nb = fence;
  module.direct_modex = fetch;
  module.group = group;
  module.connect = [](const pmix_proc_t* members, size_t count, const pmix_info_t*, size_t, pmix_op_cbfunc_t done,
                      void* done_data) { return meet("connect", {members, count}, done, done_data); };
  module.disconnect = [](const pmix_proc_t* members, size_t count, const pmix_info_t*, size_t, pmix_op_cbfunc_t done,
                         void* done_data) { return meet("disconnect", {members, count}, done, done_data); };
}

}  // namespace muster::pmix_server
