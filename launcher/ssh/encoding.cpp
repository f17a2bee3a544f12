#include "launcher/ssh/encoding.hpp"

#include <arpa/inet.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cstring>

namespace muster::ssh {

std::string decode_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), unsigned_bytes(text),
                                   static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : static_cast<int>(text.ends_with('='));
  bytes.resize(std::max(size - padding, 0));
  return bytes;
}

std::string wire_number(uint32_t number) {
  const uint32_t ordered = htonl(number);
  return {reinterpret_cast<const char*>(&ordered), sizeof ordered};
}

std::string wire_string(std::string_view bytes) { return wire_number(bytes.size()).append(bytes); }

uint32_t take_number(std::string_view& bytes) {
  uint32_t ordered = 0;
  if (bytes.size() >= sizeof ordered) std::memcpy(&ordered, bytes.data(), sizeof ordered);
  bytes.remove_prefix(std::min(bytes.size(), sizeof ordered));
  return ntohl(ordered);
}

std::string_view take_string(std::string_view& bytes) {
  const size_t size = take_number(bytes);
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(taken.size());
  return taken.size() == size ? taken : std::string_view();
}

std::string key_type(std::string_view key) { return std::string(take_string(key)); }

}  // namespace muster::ssh
