#include <string>
#include <vector>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "rank_mapper/input_error.hpp"

int main(int argc, char** argv) {
  using namespace muster;
  return run_main([&]() -> int {
    std::vector<std::string> arguments(argv, argv + argc);
    const std::string verb = argc > 1 ? arguments[1] : "";
    if (verb != "run" && verb != "mpirun" && verb != "exec") throw InputError("usage: muster run|mpirun|exec ARG...");
    arguments[0] = os::installed_path("libexec/muster/muster-run");
    os::exec(arguments[0], arguments);
  });
}
