#include "launcher/os/failure.hpp"

#include <cerrno>
#include <cstdio>
#include <format>
#include <system_error>

#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster {

int exit_code_of(const std::exception& error) {
  if (const auto* failure = dynamic_cast<const Failure*>(&error)) return failure->code();
  return dynamic_cast<const InputError*>(&error) != nullptr ? exit_code::kBadInput : exit_code::kCouldNotRun;
}

std::string error_text(int error_number) { return std::generic_category().message(error_number); }

void throw_errno(std::string_view action) { throw Failure(std::format("cannot {}: {}", action, error_text(errno))); }

void tell_user(std::string_view text) {
  const std::string line = std::format("muster: {}\n", text);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

std::string told_by_child(std::string_view errors) { return replace_all(trim(errors), "muster: ", ""); }

int run_main(const std::function<int()>& body) {
  try {
    const int code = body();
    if (std::fflush(stdout) != 0) throw_errno("write to standard output");
    return code;
  } catch (const std::exception& error) {
    tell_user(error.what());
    return exit_code_of(error);
  }
}

}  // namespace muster
