#include "launcher/ssh/login.hpp"

#include <algorithm>
#include <cstdlib>

#include "launcher/ssh/encoding.hpp"
#include "launcher/ssh/rsa.hpp"

namespace muster::ssh {
namespace {

std::string signature_type(const std::string& public_key) {
  const std::string type = key_type(public_key);
  return type == "ssh-rsa" ? "rsa-sha2-512" : type;
}

bool key_was_refused(int result) {
  return result == LIBSSH2_ERROR_AUTHENTICATION_FAILED || result == LIBSSH2_ERROR_PUBLICKEY_UNVERIFIED ||
         result == LIBSSH2_ERROR_FILE;
}

}  // namespace

Login::Login(os::EventLoop& loop, const Target& target, os::Callback resume)
    : loop_(loop), target_(target), resume_(std::move(resume)) {
  for (const std::string& path : target.identity_files) {
    const KeyFile& file = files_.emplace_back(inspect_key_file(path));
    if (!file.private_key.empty() && allowed(file.public_key)) keys_to_offer_.push_back(file);
  }
}

bool Login::worth_trying() const {
  return (!keys_to_offer_.empty() || !target_.agent_socket.empty()) &&
         std::none_of(files_.begin(), files_.end(), [](const KeyFile& file) { return file.has_certificate; });
}

bool Login::allowed(const std::string& public_key) const {
  const auto is_named = [&](const KeyFile& file) { return file.public_key == public_key; };
  return std::count(target_.signature_types.begin(), target_.signature_types.end(), signature_type(public_key)) != 0 &&
         (!target_.identities_only || std::any_of(files_.begin(), files_.end(), is_named));
}

int Login::advance(LIBSSH2_SESSION* session) {
  if (waits_for_agent()) return LIBSSH2_ERROR_EAGAIN;
  for (; !keys_to_offer_.empty(); keys_to_offer_.pop_front()) {
    if (const int result = offer_next_key(session); !key_was_refused(result)) return result;
  }
  if (agent_ || target_.agent_socket.empty()) return LIBSSH2_ERROR_AUTHENTICATION_FAILED;
  ask_agent_for_keys();
  return LIBSSH2_ERROR_EAGAIN;
}

void Login::ask_agent_for_keys() {
  agent_.emplace(loop_, target_.agent_socket).list_keys([this](const std::vector<std::string>& keys) {
    for (const std::string& key : keys) {
      if (allowed(key)) keys_to_offer_.push_back({.public_key = key});
    }
    resume_();
  });
}

int Login::offer_next_key(LIBSSH2_SESSION* session) {
  const KeyFile& next = keys_to_offer_.front();
  if (!next.path.empty() && key_type(next.public_key) != "ssh-rsa") {
    return libssh2_userauth_publickey_fromfile_ex(session, target_.user.data(), target_.user.size(), nullptr,
                                                  next.path.c_str(), "");
  }
  // libssh2 names the signature after the key's type. sshd reads rsa-sha2-512 there as an RSA key.
  std::string_view numbers = next.public_key;
  take_string(numbers);
  const std::string key = wire_string(signature_type(next.public_key)).append(numbers);
  const auto sign_data = [](LIBSSH2_SESSION*, unsigned char** signature, size_t* size, const unsigned char* data,
                            size_t data_size, void** self) {
    return static_cast<Login*>(*self)->sign({reinterpret_cast<const char*>(data), data_size}, signature, size);
  };
  void* self = this;
  return libssh2_userauth_publickey(session, target_.user.c_str(), unsigned_bytes(key), key.size(), sign_data, &self);
}

int Login::sign(std::string_view data, unsigned char** signature, size_t* size) {
  const KeyFile& key = keys_to_offer_.front();
  if (!key.path.empty()) signature_ = sign_with_rsa(key.private_key, data);
  if (!signature_) {
    agent_->sign(key.public_key, data, [this](std::string answer) {
      signature_ = std::move(answer);
      resume_();
    });
    return LIBSSH2_ERROR_EAGAIN;
  }
  const std::string answer = *std::exchange(signature_, std::nullopt);
  *signature = answer.empty() ? nullptr : static_cast<unsigned char*>(std::malloc(answer.size()));  // libssh2 frees it.
  if (*signature == nullptr) return LIBSSH2_ERROR_AGENT_PROTOCOL;
  std::copy(answer.begin(), answer.end(), *signature);
  *size = answer.size();
  return 0;
}

}  // namespace muster::ssh
