#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace muster::os {

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void reset(int number = -1);

 private:
  int number_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;
};

// Every descriptor made here is closed on exec.
Pipe make_pipe();
std::pair<Fd, Fd> make_socket_pair();
Fd duplicate(int fd);
Fd open_file(const std::string& path, int flags, int mode = 0666);

void set_nonblocking(int fd);

/// Blocks until all is written, even if `fd` is non-blocking. Returns 0 or an errno.
int write_all(int fd, std::string_view bytes);

/// Reads to the end. More than `limit` bytes is an InputError that calls the source `name`.
std::string read_all(int fd, const std::string& name, size_t limit);

/// A file that cannot be read is an InputError too.
std::string read_file(const std::string& path, size_t limit = size_t{64} << 20);

/// For files that may well be missing, such as those in /proc: empty if it cannot be read.
std::string read_file_or_empty(const std::string& path);

void write_file(const std::string& path, std::string_view bytes, int mode = 0600);

/// With one write, so that several processes can share the file.
void append_to_file(const std::string& path, std::string_view bytes);

/// Opens /dev/null on whichever of descriptors 0 to 2 is closed, so that no socket is ever taken for one.
void fill_standard_descriptors();

}  // namespace muster::os
