// muster-node start|foreground|stop, with a NodeSetup on standard input. Each first replaces any daemon of that host.
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <format>

#include "launcher/hardware/hardware.hpp"
#include "launcher/node/facts.hpp"
#include "launcher/node/node.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/pool/daemon/daemon.hpp"
#include "launcher/pool/daemon/log.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "rank_mapper/input_error.hpp"

namespace muster::node {
namespace {

wire::NodeSetup read_setup() {
  wire::NodeSetup setup;
  if (!setup.ParseFromString(os::read_all(STDIN_FILENO, "the node daemon's setup", size_t{1} << 20)) ||
      setup.name().empty()) {
    throw Failure("the node daemon got no setup; a login script there may be reading standard input");
  }
  if (setup.protocol_version() != wire::kProtocolVersion)
    throw Failure(wire::version_mismatch(setup.protocol_version()));
  return setup;
}

std::string folder_for(const wire::NodeSetup& setup) {
  if (!setup.has_scheduler()) return std::format("{}/host-{}", setup.folder(), setup.name());
  return std::format("{}/host-{}-{}", pool::own_pool_folder(), setup.name(), setup.pool_id());
}

os::Fd take_over(const std::string& folder) {
  const std::string path = folder + "/lock";
  for (const int signal : {SIGTERM, SIGKILL}) {
    const std::optional<pid_t> holder = pool::lock_holder(path);
    if (holder && ::kill(*holder, signal) == 0) pool::wait_for_exit(*holder, std::chrono::seconds(5));
  }
  if (os::Fd lock = pool::try_lock(path)) return lock;
  throw Failure(std::format("another node daemon holds {}; stop it first", path));
}

int run(const std::string& mode) {
  if (mode != "start" && mode != "foreground" && mode != "stop")
    throw InputError("muster-node is started by `muster pool up`");
  std::signal(SIGPIPE, SIG_IGN);
  const wire::NodeSetup setup = read_setup();
  const std::string folder = folder_for(setup);
  if (mode == "stop" && !std::filesystem::exists(folder)) return 0;
  pool::make_pool_folder(folder);

  const auto serve = [&](const os::Callback& ready) {
    const os::Fd lock = take_over(folder);
    if (setup.simulated() && mode != "stop" && !take_host_name(setup.name())) {
      pool::log_warning("the kernel allows no namespace, so jobs here see the machine's own host name");
    }
    Node node(setup, hardware::Hardware().cpus(), folder);
    if (mode == "stop") node.clear();
    if (mode != "stop" && !node.serve(ready)) return;
    std::error_code ignored;
    // A folder that was deleted may have been made again, for another daemon.
    if (pool::lock_holder(folder + "/lock") == ::getpid()) std::filesystem::remove_all(folder, ignored);
  };
  if (mode == "start") return pool::run_detached(folder + "/log", serve);
  serve({});
  return 0;
}

}  // namespace
}  // namespace muster::node

int main(int argc, char** argv) {
  return muster::run_main([&] { return muster::node::run(argc == 2 ? argv[1] : ""); });
}
