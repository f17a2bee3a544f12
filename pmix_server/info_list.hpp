#pragma once

#include <pmix.h>

#include <span>
#include <string>

namespace muster::pmix_server {

/// Throws unless `status` is a success.
void require(pmix_status_t status, const char* action);

/// Builds an array of pmix_info_t. Values are copied in.
class InfoList {
 public:
  InfoList() = default;
  InfoList(const InfoList&) = delete;
  InfoList& operator=(const InfoList&) = delete;
  ~InfoList();

  void add(const char* key, const void* value, pmix_data_type_t type);
  void add(const char* key, const std::string& text) { add(key, text.c_str(), PMIX_STRING); }
  void add_flag(const char* key);
  void add_count(const char* key, size_t count);
  void add_list(const char* key, InfoList& list);

  /// Valid while the list lives. Nothing can be added afterwards.
  std::span<pmix_info_t> array();

 private:
  void* list_ = PMIx_Info_list_start();
  pmix_data_array_t array_{};
};

/// Null if no entry has that key.
const pmix_value_t* find_value(std::span<const pmix_info_t> infos, const char* key);

}  // namespace muster::pmix_server
