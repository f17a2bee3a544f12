#include "launcher/hardware/kernel_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "launcher/os/fd.hpp"

namespace muster::hardware {

std::string read_kernel_file(const std::string& path) {
  const os::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> buffer;
  for (ssize_t count = 0; file && (count = ::read(file.get(), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), count);
  return text;
}

bool write_kernel_file(const std::string& path, std::string_view text) {
  const os::Fd file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file && os::write_all(file.get(), text) == 0;
}

uint64_t number_after(const std::string& text, std::string_view label) {
  const size_t place = text.find(label);
  return place == std::string::npos ? 0 : std::strtoull(text.c_str() + place + label.size(), nullptr, 10);
}

}  // namespace muster::hardware
