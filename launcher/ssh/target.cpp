#include "launcher/ssh/target.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "launcher/os/process.hpp"
#include "launcher/ssh/pattern.hpp"
#include "rank_mapper/text.hpp"

namespace muster::ssh {
namespace {

constexpr int64_t kDefaultConnectSeconds = 10;
constexpr int64_t kSecondsInADay = 86400;

constexpr std::string_view kHonoured =
    "ciphers globalknownhostsfile hostkeyalgorithms hostkeyalias hostname identityagent identityfile kexalgorithms "
    "macs port pubkeyacceptedalgorithms user userknownhostsfile";

// These concern terminals, forwarding, logging, or ways of logging in that the ssh program tries if keys fail.
constexpr std::string_view kImmaterial =
    "addkeystoagent batchmode canonical* casignaturealgorithms challengeresponseauthentication clearallforwardings "
    "compression control* dynamicforward enableescapecommandline enablesshkeysign escapechar exitonforwardfailure "
    "fingerprinthash forkafterauthentication forward* gatewayports gssapiauthentication gssapikexalgorithms "
    "gssapitrustdns hashknownhosts host hostbased* ignoreunknown ipqos kbdinteractive* localcommand localforward log* "
    "nohostauthenticationforlocalhost numberofpasswordprompts obscurekeystroketiming passwordauthentication "
    "permitremoteopen protocol proxyusefdpass rekeylimit remotecommand remoteforward requesttty securitykeyprovider "
    "sendenv serveralive* sessiontype stdinnull streamlocal* syslogfacility tag tcpkeepalive tunneldevice "
    "updatehostkeys usekeychain visualhostkey warnweakcrypto xauthlocation";

// Any other keyword is harmless only when it is switched off.
constexpr std::pair<std::string_view, std::string_view> kAcceptedValues[] = {
    {"addressfamily", "any inet inet6"},
    {"connectionattempts", "1"},
    {"connecttimeout", "*"},
    {"identitiesonly", "yes true no false"},
    {"preferredauthentications", "publickey publickey,* *,publickey *,publickey,*"},
    {"pubkeyauthentication", "yes true"},
    {"requiredrsasize", "1024"},
    {"stricthostkeychecking", "yes true ask accept-new no false off"},
};

bool understood(const std::string& keyword, const Settings& settings) {
  static const std::vector<std::string_view> honoured = words(kHonoured);
  static const std::vector<std::string_view> immaterial = words(kImmaterial);
  for (const auto& [name, accepted] : kAcceptedValues) {
    if (name == keyword) return matches_patterns(lower_case(settings.first(keyword)), words(accepted));
  }
  return matches_patterns(keyword, honoured) || matches_patterns(keyword, immaterial) || !settings.enabled(keyword);
}

/// All of `ours` are among ssh's defaults, so a setting that only adds to those allows them all.
std::vector<std::string> allowed(std::string_view ours, const std::string& setting) {
  const bool removes = setting.starts_with('-');
  const bool only_adds = setting.empty() || setting.starts_with('+') || setting.starts_with('^');
  const std::vector<std::string_view> patterns = words(std::string_view(setting).substr(removes ? 1 : 0), ",");
  std::vector<std::string> names;
  for (const std::string_view name : words(ours)) {
    if (only_adds || matches_patterns(name, patterns) != removes) names.emplace_back(name);
  }
  return names;
}

bool choose_algorithms(const Settings& settings, Target& target) {
  const std::string curves = "ssh-ed25519 ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521";
  target.key_exchanges =
      allowed("curve25519-sha256 curve25519-sha256@libssh.org ecdh-sha2-nistp256 ecdh-sha2-nistp384 ecdh-sha2-nistp521",
              settings.first("kexalgorithms"));
  target.host_key_types = allowed(curves, settings.first("hostkeyalgorithms"));
  target.ciphers = allowed("aes128-ctr aes256-ctr aes192-ctr", settings.first("ciphers"));
  target.macs = allowed("hmac-sha2-256 hmac-sha2-512", settings.first("macs"));
  target.signature_types = allowed(curves + " rsa-sha2-512", settings.first("pubkeyacceptedalgorithms"));
  return !target.key_exchanges.empty() && !target.host_key_types.empty() && !target.ciphers.empty() &&
         !target.macs.empty() && !target.signature_types.empty();
}

using Tokens = std::map<char, std::string>;

/// False if the text holds a token or a variable that only ssh can expand.
bool expand(std::string& text, const Tokens& tokens) {
  if (text.contains('$')) return false;
  for (size_t at = text.find('%'); at != std::string::npos; at = text.find('%', at)) {
    const auto token = tokens.find(text[at + 1]);
    if (token == tokens.end()) return false;
    text.replace(at, 2, token->second);
    at += token->second.size();
  }
  return true;
}

bool expand_paths(std::vector<std::string>& paths, const Tokens& tokens) {
  std::erase(paths, "none");
  return std::all_of(paths.begin(), paths.end(), [&](std::string& path) {
    if (path.starts_with("~/")) path.replace(0, 1, "%d");
    return expand(path, tokens) && path.starts_with('/');
  });
}

bool choose_files(const Settings& settings, const LocalUser& local, Target& target) {
  const Tokens tokens = {{'d', local.home}, {'h', target.host_name}, {'r', target.user}, {'u', local.name}};
  std::vector<std::string> own = settings.all("userknownhostsfile", {"~/.ssh/known_hosts", "~/.ssh/known_hosts2"});
  std::vector<std::string> global =
      settings.all("globalknownhostsfile", {"/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"});
  target.identity_files = settings.all("identityfile", {"~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"});
  std::vector<std::string> agent = {settings.first("identityagent", "SSH_AUTH_SOCK")};
  if (std::erase(agent, "SSH_AUTH_SOCK") != 0) target.agent_socket = os::environment_value("SSH_AUTH_SOCK");
  if (!expand_paths(own, tokens) || !expand_paths(global, {}) || !expand_paths(target.identity_files, tokens) ||
      !expand_paths(agent, tokens)) {
    return false;
  }
  if (!agent.empty()) target.agent_socket = agent[0];

  const std::string checking = lower_case(settings.first("stricthostkeychecking", "ask"));
  target.trusts_unknown_host =
      own.size() == 1 && own[0] == "/dev/null" && matches_patterns(checking, {"no", "false", "off", "accept-new"});
  target.known_hosts_files = std::move(own);
  target.known_hosts_files.insert(target.known_hosts_files.end(), global.begin(), global.end());
  return true;
}

}  // namespace

std::optional<Target> direct_target(const std::string& host, const Settings& settings, const LocalUser& local) {
  for (const auto& [keyword, arguments] : settings.values) {
    if (!understood(keyword, settings)) return std::nullopt;
  }
  // A connection that the user keeps open is quicker than any new one.
  if (settings.enabled("controlpath") && settings.enabled("controlpersist")) return std::nullopt;

  Target target;
  target.host_name = settings.first("hostname", "%h");
  target.user = settings.first("user", local.name);
  const int64_t port = parse_integer(settings.first("port", "22")).value_or(0);
  if (!expand(target.host_name, {{'h', host}}) || !expand(target.user, {}) || port < 1 || port > UINT16_MAX) {
    return std::nullopt;
  }
  target.host_name = lower_case(target.host_name);
  target.port = static_cast<int>(port);
  const std::string family = lower_case(settings.first("addressfamily", "any"));
  if (family != "any") target.address_family = family == "inet" ? AF_INET : AF_INET6;
  const std::string with_port = "[" + target.host_name + "]:" + std::to_string(port);
  target.known_as = lower_case(settings.first("hostkeyalias", port == 22 ? target.host_name : with_port));
  target.identities_only = settings.enabled("identitiesonly");
  if (!choose_algorithms(settings, target) || !choose_files(settings, local, target)) return std::nullopt;
  return target;
}

std::chrono::seconds connect_timeout(const Settings& settings) {
  const int64_t seconds = parse_integer(settings.first("connecttimeout")).value_or(0);
  return std::chrono::seconds(seconds > 0 ? std::min(seconds, kSecondsInADay) : kDefaultConnectSeconds);
}

}  // namespace muster::ssh
