// libssh2 1.10 signs with RSA only over SHA-1, which sshd refuses, and RSA is the key that most people have.
#pragma once

#include <string>
#include <string_view>

namespace muster::ssh {

/// An rsa-sha2-512 signature, or nothing. `numbers` is n, e, d, 1/q mod p, p and q, as in a private key file.
std::string sign_with_rsa(std::string_view numbers, std::string_view data);

}  // namespace muster::ssh
