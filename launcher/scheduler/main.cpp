// muster-scheduler start|foreground|close FOLDER   with the pool's settings on standard input
// muster-scheduler inspect FOLDER                  with one client on standard input
#include <csignal>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/pool/daemon/daemon.hpp"
#include "launcher/pool/daemon/log.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "launcher/scheduler/scheduler.hpp"

namespace muster::scheduler {
namespace {

os::Fd lock_folder(const std::string& folder) {
  const std::string path = pool::scheduler_lock(folder);
  if (os::Fd lock = pool::try_lock(path)) return lock;
  // The last one may be on its way out.
  if (const std::optional<pid_t> holder = pool::lock_holder(path))
    pool::wait_for_exit(*holder, std::chrono::seconds(5));
  if (os::Fd lock = pool::try_lock(path)) return lock;
  throw Failure(
      std::format("the pool at {} has a scheduler already, perhaps on another host that shares the folder; "
                  "use it there, or set MUSTER_POOL to another folder",
                  folder));
}

int inspect(const std::string& folder) {
  const os::Fd admin = pool::wait_for_lock(pool::admin_lock(folder));
  // A pool that has come up meanwhile will serve the client's next try.
  if (os::connect_unix(pool::control_socket(folder))) return 0;
  try {
    const os::Fd lock = lock_folder(folder);
    Scheduler scheduler(folder, Mode::kInspecting, {});
    scheduler.serve_one(os::duplicate(STDIN_FILENO));
    scheduler.run();
  } catch (const std::exception& error) {
    os::EventLoop loop;
    wire::Link(loop, os::duplicate(STDIN_FILENO)).send(refusal(error.what(), exit_code_of(error)));
  }
  return 0;
}

int run(const std::vector<std::string>& arguments) {
  const std::map<std::string, Mode> modes = {{"start", Mode::kStarting},
                                             {"foreground", Mode::kForeground},
                                             {"close", Mode::kClosing},
                                             {"inspect", Mode::kInspecting}};
  if (arguments.size() != 2 || !modes.contains(arguments[0])) {
    throw InputError("muster-scheduler is started by `muster pool up`");
  }
  const Mode mode = modes.at(arguments[0]);
  const std::string& folder = arguments[1];
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  if (mode == Mode::kInspecting) return inspect(folder);

  wire::PoolSettings settings;
  if (!settings.ParseFromString(os::read_all(STDIN_FILENO, "the pool's settings", size_t{1} << 30))) {
    throw Failure("the scheduler was given garbled settings");
  }
  const auto serve = [&](const os::Callback& ready) {
    const os::Fd lock = lock_folder(folder);
    Scheduler scheduler(folder, mode, settings);
    pool::log_info("the scheduler is running");
    ready();
    scheduler.run();
    pool::log_info("the scheduler has stopped");
  };
  if (mode != Mode::kForeground) return pool::run_detached(folder + "/scheduler.log", serve);
  serve([] {});
  return 0;
}

}  // namespace
}  // namespace muster::scheduler

int main(int argc, char** argv) {
  return muster::run_main([&] { return muster::scheduler::run({argv + 1, argv + argc}); });
}
