#include "launcher/ssh/key_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "launcher/os/fd.hpp"
#include "launcher/ssh/encoding.hpp"
#include "rank_mapper/text.hpp"

namespace muster::ssh {
namespace {

using namespace std::string_view_literals;

std::string unwrap_private_key(const std::string& text) {
  std::string base64;
  for (const std::string_view line : words(text, "\r\n")) {
    if (!line.starts_with("-----")) base64 += line;
  }
  return decode_base64(base64);
}

std::string public_key_in(const std::string& text) {
  const std::vector<std::string_view> fields = words(text);
  return fields.size() >= 2 ? decode_base64(fields[1]) : "";
}

}  // namespace

KeyFile inspect_key_file(const std::string& path) {
  KeyFile key{.path = path, .has_certificate = ::access((path + "-cert.pub").c_str(), F_OK) == 0};
  const std::string text = os::read_file_or_empty(path);
  const std::string content = unwrap_private_key(text);
  constexpr std::string_view kMagic = "openssh-key-v1\0"sv;
  if (!content.starts_with(kMagic)) {
    key.public_key = public_key_in(path.ends_with(".pub") ? text : os::read_file_or_empty(path + ".pub"));
    return key;
  }
  std::string_view rest = std::string_view(content).substr(kMagic.size());
  const std::string_view cipher = take_string(rest);
  take_string(rest);  // How the passphrase is hashed,
  take_string(rest);  // with what options,
  take_number(rest);  // and the number of keys.
  key.public_key = take_string(rest);
  struct stat status{};
  if (cipher != "none" || ::stat(path.c_str(), &status) != 0 || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) return key;
  rest = take_string(rest);
  take_number(rest);  // Two copies of a check number,
  take_number(rest);
  take_string(rest);  // and the key's type.
  key.private_key = rest;
  return key;
}

}  // namespace muster::ssh
