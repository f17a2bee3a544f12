// Any host file, host list or rank file is read or refused, and no host's name could be taken for an option of ssh.
#include <cstdint>
#include <cstdlib>

#include "rank_mapper/host_file.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/rank_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  using namespace muster::rank_mapper;
  if (size == 0) return 0;
  const std::string text(data + 1, data + size);
  try {
    if (data[0] % 3 == 0) {
      parse_rank_file(text, "fuzz");
      return 0;
    }
    for (const HostEntry& host : data[0] % 3 == 1 ? parse_host_file(text, "fuzz") : parse_host_list(text)) {
      if (host.name.empty() || host.name.starts_with('-') || host.user.starts_with('-')) std::abort();
    }
  } catch (const muster::InputError&) {
    return 0;
  }
  return 0;
}
