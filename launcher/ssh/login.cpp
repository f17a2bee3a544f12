#include "launcher/ssh/login.hpp"

#include <algorithm>
#include <cstdlib>

#include "launcher/ssh/encoding.hpp"

namespace muster::ssh {
namespace {

std::string signature_type(const std::string& public_key) {
  const std::string type = key_type(public_key);
  return type == "ssh-rsa" ? "rsa-sha2-512" : type;
}

/// Before 1.11 it signs with SHA-1, which sshd refuses.
bool library_signs_with_rsa() { return libssh2_version(0x010b00) != nullptr; }

bool key_was_refused(int result) {
  return result == LIBSSH2_ERROR_AUTHENTICATION_FAILED || result == LIBSSH2_ERROR_PUBLICKEY_UNVERIFIED ||
         result == LIBSSH2_ERROR_FILE;
}

}  // namespace

Login::Login(os::EventLoop& loop, const Target& target, os::Callback resume)
    : loop_(loop), target_(target), resume_(std::move(resume)) {
  for (const std::string& path : target.identity_files) {
    const KeyFile& file = files_.emplace_back(inspect_key_file(path));
    const bool library_signs = key_type(file.public_key) != "ssh-rsa" || library_signs_with_rsa();
    if (file.can_sign && library_signs && allowed(file.public_key)) paths_to_offer_.push_back(path);
  }
}

bool Login::worth_trying() const {
  return (!paths_to_offer_.empty() || !target_.agent_socket.empty()) &&
         std::none_of(files_.begin(), files_.end(), [](const KeyFile& file) { return file.has_certificate; });
}

bool Login::allowed(const std::string& public_key) const {
  const auto is_named = [&](const KeyFile& file) { return file.public_key == public_key; };
  return std::count(target_.signature_types.begin(), target_.signature_types.end(), signature_type(public_key)) != 0 &&
         (!target_.identities_only || std::any_of(files_.begin(), files_.end(), is_named));
}

int Login::advance(LIBSSH2_SESSION* session) {
  for (; !paths_to_offer_.empty(); paths_to_offer_.pop_front()) {
    const int result = libssh2_userauth_publickey_fromfile_ex(session, target_.user.data(), target_.user.size(),
                                                              nullptr, paths_to_offer_.front().c_str(), "");
    if (!key_was_refused(result)) return result;
  }
  if (!agent_ && !target_.agent_socket.empty()) ask_agent_for_keys();
  if (waits_for_agent()) return LIBSSH2_ERROR_EAGAIN;
  for (; !agent_keys_to_offer_.empty(); agent_keys_to_offer_.pop_front()) {
    const int result = offer_agent_key(session);
    if (!key_was_refused(result)) return result;
  }
  return LIBSSH2_ERROR_AUTHENTICATION_FAILED;
}

void Login::ask_agent_for_keys() {
  agent_.emplace(loop_, target_.agent_socket).list_keys([this](const std::vector<std::string>& keys) {
    for (const std::string& key : keys) {
      if (allowed(key)) agent_keys_to_offer_.push_back(key);
    }
    resume_();
  });
}

int Login::offer_agent_key(LIBSSH2_SESSION* session) {
  // libssh2 names the signature after the key's type. sshd reads rsa-sha2-512 there as an RSA key.
  std::string_view numbers = agent_keys_to_offer_.front();
  take_string(numbers);
  const std::string key = wire_string(signature_type(agent_keys_to_offer_.front())).append(numbers);
  const auto sign_data = [](LIBSSH2_SESSION*, unsigned char** signature, size_t* size, const unsigned char* data,
                            size_t data_size, void** self) {
    return static_cast<Login*>(*self)->sign({reinterpret_cast<const char*>(data), data_size}, signature, size);
  };
  void* self = this;
  return libssh2_userauth_publickey(session, target_.user.c_str(), unsigned_bytes(key), key.size(), sign_data, &self);
}

int Login::sign(std::string_view data, unsigned char** signature, size_t* size) {
  if (!signature_) {
    agent_->sign(agent_keys_to_offer_.front(), data, [this](std::string answer) {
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
