#include "launcher/os/machine.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/os/fd.hpp"
#include "rank_mapper/text.hpp"

namespace muster::os {

std::string host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

std::string boot_id() {
  static const std::string id(trim(read_file_or_empty("/proc/sys/kernel/random/boot_id")));
  return id;
}

std::string host_identity() {
  struct stat network{};
  check(::stat("/proc/self/ns/net", &network), "read /proc/self/ns/net");
  return std::format("{}/{}/{}", boot_id(), network.st_ino, host_name());
}

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  check(::getentropy(bytes.data(), count), "get random bytes");
  return bytes;
}

std::string random_hex(size_t digits) {
  std::string text = random_bytes(digits);
  for (char& digit : text) digit = "0123456789abcdef"[digit & 15];
  return text;
}

}  // namespace muster::os
