#include "pmix_server/info_list.hpp"

#include <cstring>
#include <format>
#include <stdexcept>

namespace muster::pmix_server {

void require(pmix_status_t status, const char* action) {
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return;
  throw std::runtime_error(std::format("PMIx cannot {}: {}", action, PMIx_Error_string(status)));
}

InfoList::~InfoList() {
  PMIx_Info_list_release(list_);
  PMIX_DATA_ARRAY_DESTRUCT(&array_);
}

void InfoList::add(const char* key, const void* value, pmix_data_type_t type) {
  require(PMIx_Info_list_add(list_, key, value, type), key);
}

void InfoList::add_flag(const char* key) {
  const bool yes = true;
  add(key, &yes, PMIX_BOOL);
}

void InfoList::add_count(const char* key, size_t count) {
  const auto value = static_cast<uint32_t>(count);
  add(key, &value, PMIX_UINT32);
}

void InfoList::add_list(const char* key, InfoList& list) {
  list.array();
  add(key, &list.array_, PMIX_DATA_ARRAY);
}

std::span<pmix_info_t> InfoList::array() {
  if (array_.array == nullptr) require(PMIx_Info_list_convert(list_, &array_), "build a list");
  return {static_cast<pmix_info_t*>(array_.array), array_.size};
}

const pmix_value_t* find_value(std::span<const pmix_info_t> infos, const char* key) {
  for (const pmix_info_t& info : infos) {
    if (std::strcmp(info.key, key) == 0) return &info.value;
  }
  return nullptr;
}

}  // namespace muster::pmix_server
