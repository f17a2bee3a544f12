#pragma once

#include <libssh2.h>

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "launcher/ssh/key_agent.hpp"
#include "launcher/ssh/key_file.hpp"
#include "launcher/ssh/target.hpp"

namespace muster::ssh {

/// Offers a host the user's key files and then the agent's keys, until it takes one.
class Login {
 public:
  /// `resume` is called when the agent has answered. `target` must outlive this.
  Login(os::EventLoop& loop, const Target& target, os::Callback resume);

  /// False if there is no key that libssh2 could use, or if ssh would offer a certificate.
  bool worth_trying() const;

  /// 0 once logged in, LIBSSH2_ERROR_EAGAIN to be called again, or another error.
  int advance(LIBSSH2_SESSION* session);

  bool waits_for_agent() const { return agent_ && agent_->busy(); }

 private:
  bool allowed(const std::string& public_key) const;
  void ask_agent_for_keys();
  int offer_next_key(LIBSSH2_SESSION* session);
  int sign(std::string_view data, unsigned char** signature, size_t* size);

  os::EventLoop& loop_;
  const Target& target_;
  os::Callback resume_;
  std::vector<KeyFile> files_;
  /// Those with no path are the agent's.
  std::deque<KeyFile> keys_to_offer_;
  std::optional<KeyAgent> agent_;
  std::optional<std::string> signature_;
};

}  // namespace muster::ssh
