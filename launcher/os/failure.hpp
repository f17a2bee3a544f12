#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace muster {

namespace exit_code {
constexpr int kFailed = 1;
constexpr int kBadInput = 2;
constexpr int kTimeLimit = 124;
constexpr int kCouldNotRun = 125;
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;
constexpr int kSignalBase = 128;
}  // namespace exit_code

/// An error that ends a command with a particular exit code.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& message, int code = exit_code::kCouldNotRun)
      : std::runtime_error(message), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

/// InputError is kBadInput, a Failure has its own code, and anything else is kCouldNotRun.
int exit_code_of(const std::exception& error);

std::string error_text(int error_number);

/// Throws a Failure that reads "cannot ACTION: errno's text".
[[noreturn]] void throw_errno(std::string_view action);

/// Passes a system call's result through, unless it is negative.
template <typename Result>
Result check(Result result, std::string_view action) {
  if (result < 0) throw_errno(action);
  return result;
}

/// Writes "muster: TEXT" as one line of standard error.
void tell_user(std::string_view text);

/// What another of Muster's programs wrote to standard error, without the "muster: " of `tell_user`.
std::string told_by_child(std::string_view errors);

/// Runs a program's body, turning what it throws into a message and an exit code.
int run_main(const std::function<int()>& body);

}  // namespace muster
