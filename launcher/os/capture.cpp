#include "launcher/os/capture.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "rank_mapper/text.hpp"

namespace muster::os {

Fd memory_file(std::string_view content) {
  Fd file(check(::memfd_create("muster", MFD_CLOEXEC), "make a file in memory"));
  if (const int error = write_all(file.get(), content))
    throw Failure("cannot fill a file in memory: " + error_text(error));
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string read_memory_file(const Fd& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), "a command's output", size_t{1} << 30);
}

std::string output_of(const std::vector<std::string>& arguments, std::string_view input) {
  const Fd given = memory_file(input);
  const Fd output = memory_file();
  const Fd errors = memory_file();
  // A program may also write to it as /dev/stdout, with an offset of its own.
  ::fcntl(output.get(), F_SETFL, O_APPEND);
  const int code = exit_code_from_status(wait_for(spawn({.arguments = arguments,
                                                         .descriptors = {given.get(), output.get(), errors.get()},
                                                         .leads = os::Command::kNothing})));
  const std::string said = read_memory_file(errors);
  if (code != 0) throw Failure(std::format("{} failed with exit code {}: {}", arguments[0], code, trim(said)));
  write_all(STDERR_FILENO, said);
  return read_memory_file(output);
}

}  // namespace muster::os
