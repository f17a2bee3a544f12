#include "launcher/pool/pool_folder.hpp"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <format>

#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"

namespace muster::pool {
namespace {

constexpr const char* kSiteFolder = "/var/lib/muster";

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

std::string state_home() {
  if (std::string folder = os::environment_value("XDG_STATE_HOME"); folder.starts_with('/')) return folder;
  if (const std::string home = os::environment_value("HOME"); home.starts_with('/')) return home + "/.local/state";
  const passwd* account = ::getpwuid(::geteuid());
  return std::string(account != nullptr ? account->pw_dir : "/nonexistent") + "/.local/state";
}

}  // namespace

std::string pool_folder() {
  if (const std::string named = os::environment_value("MUSTER_POOL"); !named.empty()) {
    return std::filesystem::absolute(named);
  }
  return is_set_up(kSiteFolder) ? kSiteFolder : own_pool_folder();
}

std::string own_pool_folder() { return ::geteuid() == 0 ? kSiteFolder : state_home() + "/muster/" + os::host_name(); }

std::string broker_socket(const std::string& folder) { return folder + "/broker.sock"; }
std::string control_socket(const std::string& folder) { return folder + "/control.sock"; }
std::string nodes_socket(const std::string& folder) { return folder + "/nodes.sock"; }
std::string scheduler_lock(const std::string& folder) { return folder + "/scheduler.lock"; }
std::string admin_lock(const std::string& folder) { return folder + "/admin.lock"; }
std::string queue_file(const std::string& folder) { return folder + "/queue.db"; }
std::string config_file(const std::string& folder) { return folder + "/pool.toml"; }
std::string plan_file(const std::string& folder) { return folder + "/plan"; }
std::string last_plan_file(const std::string& folder) { return folder + "/last-plan"; }
std::string parked_file(const std::string& folder) { return folder + "/parked"; }
std::string key_file(const std::string& folder) { return folder + "/key"; }

std::string leader_socket(const std::string& folder, const std::string& job) {
  struct stat status{};
  ::stat(folder.c_str(), &status);
  return std::format("muster/{}.{}/{}", status.st_dev, status.st_ino, job);
}

bool is_managed(const std::string& folder) {
  return exists(plan_file(folder)) || (exists(config_file(folder)) && !exists(last_plan_file(folder)));
}

bool is_set_up(const std::string& folder) {
  return exists(plan_file(folder)) || exists(config_file(folder)) || exists(parked_file(folder));
}

}  // namespace muster::pool
