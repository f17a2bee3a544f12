#pragma once

#include <sys/types.h>

#include <string_view>

namespace muster::pmix_server {

/// Whether `bytes` begin with the whole greeting of a PMIx client that libpmix can serve, with these ids. It crashes or
/// hangs on some others. Tools, which it would admit under any name, are not clients.
bool is_client_greeting(std::string_view bytes, uid_t uid, gid_t gid);

}  // namespace muster::pmix_server
