// For tests/system/test_ssh.py: `ssh-driver [USER@]HOST,... COMMAND...` gives each host this program's standard input,
// and prints "HOST<tab>EXIT CODE<tab>FAILURE<tab>ERRORS" and a NUL as each command ends.
#include <unistd.h>

#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/ssh/remote_commands.hpp"
#include "rank_mapper/text.hpp"

int main(int argc, char** argv) {
  using namespace muster;
  return run_main([&] {
    if (argc < 3) throw Failure("usage: ssh-driver HOSTS COMMAND...", exit_code::kBadInput);
    const std::string input = os::read_all(STDIN_FILENO, "standard input", size_t{64} << 20);
    const std::vector<std::string_view> destinations = split(argv[1], ',');
    std::vector<ssh::RemoteCommand> commands;
    for (const std::string_view destination : destinations) {
      const std::vector<std::string_view> parts = split(destination, '@');
      commands.push_back(
          {std::string(parts.back()), std::string(parts.size() > 1 ? parts[0] : ""), {argv + 2, argv + argc}, input});
    }
    os::EventLoop loop;
    size_t running = commands.size();
    const ssh::RemoteCommands remote(loop, commands, [&](size_t index, const ssh::RemoteResult& result) {
      os::write_all(STDOUT_FILENO, std::format("{}\t{}\t{}\t{}{}", destinations[index], result.exit_code,
                                               result.failure, result.errors, '\0'));
      if (--running == 0) loop.stop();
    });
    loop.run();
    return 0;
  });
}
