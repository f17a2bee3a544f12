#include "pmix_server/greeting.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace muster::pmix_server {
namespace {

/// Once a field is missing, it and all later ones are empty.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(size_t count) {
    if (count > rest_.size()) return rest_ = {};
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::string_view text() {
    const size_t end = rest_.find('\0');
    return end == std::string_view::npos ? rest_ = {} : bytes(end + 1).substr(0, end);
  }

  uint32_t number() {
    uint32_t value = 0;
    std::ranges::copy(bytes(sizeof value), reinterpret_cast<char*>(&value));
    return value;
  }

 private:
  std::string_view rest_;
};

}  // namespace

bool is_client_greeting(std::string_view bytes, uid_t uid, gid_t gid) {
  constexpr std::string_view kPlainClient("\0", 1);
  Fields header(bytes);
  if (header.number() != UINT32_MAX || header.number() != UINT32_MAX) return false;
  const uint32_t size = header.number();
  header.number();  // Padding.
  Fields body(header.bytes(size));
  if (body.text() != "native" || ntohl(body.number()) != sizeof uid + sizeof gid) return false;
  if (body.number() != uid || body.number() != gid || body.bytes(1) != kPlainClient) return false;
  if (!body.text().starts_with("muster-")) return false;
  body.number();  // The rank.
  if (std::ranges::count(body.text(), '.') < 2 || !body.text().starts_with('v')) return false;
  body.bytes(1);  // The kind of buffer.
  const std::string_view store = body.text();
  return store.contains("hash") || store == "ds21" || store.starts_with("shmem");
}

}  // namespace muster::pmix_server
