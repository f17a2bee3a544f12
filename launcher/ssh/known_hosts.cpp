#include "launcher/ssh/known_hosts.hpp"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>

#include "launcher/os/fd.hpp"
#include "launcher/ssh/encoding.hpp"
#include "launcher/ssh/pattern.hpp"
#include "rank_mapper/text.hpp"

namespace muster::ssh {
namespace {

/// `hosts` is a list of patterns, or |1|SALT|HASH.
bool names(const std::string& hosts, const Target& target) {
  if (!hosts.starts_with('|')) return matches_patterns(target.known_as, words(lower_case(hosts), ","));
  const std::vector<std::string_view> parts = split(hosts, '|');
  if (parts.size() != 4 || parts[1] != "1") return false;
  const std::string salt = decode_base64(parts[2]);
  std::string hash(SHA_DIGEST_LENGTH, '\0');
  return salt.size() == hash.size() &&
         HMAC(EVP_sha1(), salt.data(), SHA_DIGEST_LENGTH, unsigned_bytes(target.known_as), target.known_as.size(),
              reinterpret_cast<unsigned char*>(hash.data()), nullptr) != nullptr &&
         hash == decode_base64(parts[3]);
}

}  // namespace

const std::vector<KnownHosts::Entry>& KnownHosts::entries_in(const std::string& path) {
  const auto [file, is_new] = files_.try_emplace(path);
  const std::string text = is_new ? os::read_file_or_empty(path) : "";
  for (const std::string_view line : words(text, "\n")) {
    const std::vector<std::string_view> fields = words(line, " \t\r");
    if (fields.empty() || fields[0].starts_with('#')) continue;
    const size_t first = fields[0].starts_with('@') ? 1 : 0;
    if (fields.size() < first + 3) continue;
    file->second.push_back(
        {first != 0, std::string(fields[first]), std::string(fields[first + 1]), decode_base64(fields[first + 2])});
  }
  return file->second;
}

template <typename Test>
bool KnownHosts::any_entry(const Target& target, Test test) {
  return std::any_of(target.known_hosts_files.begin(), target.known_hosts_files.end(), [&](const std::string& path) {
    const std::vector<Entry>& entries = entries_in(path);
    return std::any_of(entries.begin(), entries.end(), test);
  });
}

std::optional<std::string> KnownHosts::type_to_request(const Target& target) {
  if (any_entry(target, [&](const Entry& entry) { return entry.marked && names(entry.hosts, target); })) {
    return std::nullopt;
  }
  for (const std::string& type : target.host_key_types) {
    if (any_entry(target, [&](const Entry& entry) { return entry.type == type && names(entry.hosts, target); })) {
      return type;
    }
  }
  return target.trusts_unknown_host ? std::optional(join(target.host_key_types, ",")) : std::nullopt;
}

bool KnownHosts::accepts(const Target& target, std::string_view key) {
  const std::string type = key_type(key);
  const auto holds_key = [&](const Entry& entry) { return entry.key == key && entry.type == type; };
  if (any_entry(target, [&](const Entry& entry) { return entry.marked && entry.key == key; })) return false;
  if (any_entry(target, [&](const Entry& entry) { return holds_key(entry) && names(entry.hosts, target); }))
    return true;
  return target.trusts_unknown_host &&
         !any_entry(target, [&](const Entry& entry) { return names(entry.hosts, target); });
}

}  // namespace muster::ssh
