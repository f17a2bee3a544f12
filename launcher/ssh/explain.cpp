#include "launcher/ssh/explain.hpp"

#include <algorithm>
#include <cctype>
#include <format>

#include "rank_mapper/text.hpp"

namespace muster::ssh {
namespace {

struct KnownCause {
  std::string_view sign;
  /// Replaces ssh's words, if not empty.
  std::string_view wording;
  std::string_view next_step;
};

constexpr std::string_view kCheckSshd = "check that the host is up and runs sshd";
constexpr size_t kMaxCauseLength = 300;

// The first that appears wins: a changed key, for one, also ends in "verification failed".
constexpr KnownCause kKnownCauses[] = {
    {"REVOKED HOST KEY", "its host key is revoked", "ask its administrator for the new key"},
    {"revoked by file", "its host key is revoked", "ask its administrator for the new key"},
    {"HOST IDENTIFICATION HAS CHANGED", "its host key has changed", "run `ssh {}` for the details"},
    {"Host key verification failed", "its host key is not known", "run `ssh {}` once to check and accept it"},
    {"Permission denied (", "",
     "make `ssh {}` work without a prompt: ssh-copy-id installs a key, and ssh-add unlocks one"},
    {"Could not resolve hostname", "", "check the name, or give it a HostName in ~/.ssh/config"},
    {"Bad configuration option", "", "correct that line"},
    {"Connection refused", "", kCheckSshd},
    {"No route to host", "", kCheckSshd},
    {"Network is unreachable", "", kCheckSshd},
    {"UNKNOWN port 65535 timed out", "no answer through its jump host or proxy", "check that both hosts are up"},
    {"timed out", "", kCheckSshd},
    {"no answer from", "", kCheckSshd},
    {"cannot run ssh", "", "install the OpenSSH client, which this host's key or settings need"},
};

const KnownCause* find_known_cause(std::string_view text) {
  for (const KnownCause& known : kKnownCauses) {
    if (text.contains(known.sign)) return &known;
  }
  return nullptr;
}

}  // namespace

std::string cause_in(std::string_view errors) {
  const KnownCause* known = find_known_cause(errors);
  std::string_view cause;
  for (const std::string_view line : words(errors, "\r\n")) {
    if (known == nullptr || line.contains(known->sign)) cause = line;
  }
  return std::string(cause.starts_with("ssh: ") ? cause.substr(5) : cause);
}

std::string explain_failure(const std::string& destination, std::string_view cause, bool command_started) {
  const KnownCause* known = command_started ? nullptr : find_known_cause(cause);
  std::string text(known != nullptr && !known->wording.empty() ? known->wording : trim(cause));
  text.resize(std::min(text.size(), kMaxCauseLength));
  std::replace_if(text.begin(), text.end(), [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  if (text.ends_with('.')) text.pop_back();
  if (text.size() > 1 && std::islower(static_cast<unsigned char>(text[1])) != 0) text[0] = lower_case(text)[0];
  if (command_started) {
    return std::format("lost the ssh connection to {}: {}; check that the host is still up", destination, text);
  }
  const std::string_view next_step = known != nullptr ? known->next_step : "try `ssh {} true`";
  return std::format("cannot reach {} over ssh: {}; {}", destination, text,
                     std::vformat(next_step, std::make_format_args(destination)));
}

}  // namespace muster::ssh
