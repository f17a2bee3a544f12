// Any pool.toml is read or refused.
#include "launcher/pool/admin/settings.hpp"
#include "rank_mapper/input_error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  try {
    muster::pool::parse_settings(std::string(data, data + size), "fuzz");
  } catch (const muster::InputError&) {
    return 0;
  }
  return 0;
}
