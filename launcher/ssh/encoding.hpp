// How SSH writes keys: base64 outside, and inside, strings that follow their 32-bit length.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace muster::ssh {

/// Empty if the text is not base64.
std::string decode_base64(std::string_view text);

std::string wire_number(uint32_t number);
std::string wire_string(std::string_view bytes);

// These consume the front of `bytes`. If that is cut short, they give 0 or nothing, and consume everything.
uint32_t take_number(std::string_view& bytes);
std::string_view take_string(std::string_view& bytes);

/// "ssh-ed25519", from a public key's bytes.
std::string key_type(std::string_view key);

inline const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace muster::ssh
