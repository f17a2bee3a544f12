#include "launcher/node/job_cgroups.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <format>

#include "launcher/hardware/cgroups.hpp"
#include "launcher/hardware/kernel_files.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/pool/daemon/log.hpp"
#include "rank_mapper/text.hpp"

namespace muster::node {
namespace {

namespace fs = std::filesystem;

/// A cgroup that gives controllers to its children may hold no process itself.
constexpr const char* kDaemonsCgroup = "muster-daemons";

std::vector<std::string> words_in(const fs::path& file) {
  const std::string text = os::read_file_or_empty(file);
  const std::vector<std::string_view> found = words(text, " \n");
  return {found.begin(), found.end()};
}

/// Where other programs share a delegated cgroup, it was delegated to them.
fs::path delegated_cgroup() {
  fs::path own = hardware::own_cgroup();
  if (own.filename() == kDaemonsCgroup) return own.parent_path();
  const auto is_marked = [&](const char* mark) { return ::getxattr(own.c_str(), mark, nullptr, 0) > 0; };
  if (!is_marked("user.delegate") && !is_marked("trusted.delegate")) return {};
  const bool is_ours = std::ranges::all_of(words_in(own / "cgroup.procs"), [](const std::string& pid) {
    const std::string name = os::read_file_or_empty("/proc/" + pid + "/comm");
    return name.starts_with("muster") || (::kill(std::stoi(pid), 0) != 0 && errno == ESRCH);
  });
  return is_ours ? own : fs::path();
}

void take_charge(const fs::path& root) {
  const std::vector<std::string> offered = words_in(root / "cgroup.controllers");
  if (!std::ranges::contains(offered, "memory")) throw Failure("it is no version 2 cgroup with a memory controller");
  fs::create_directory(root / kDaemonsCgroup);
  // `pool up` may fork another daemon between the listing and its own move, and a cgroup with a process is busy.
  constexpr int kMostRounds = 10;
  for (int round = 1;; ++round) {
    for (const std::string& pid : words_in(root / "cgroup.procs"))
      hardware::write_kernel_file(root / kDaemonsCgroup / "cgroup.procs", pid);
    if (hardware::write_kernel_file(root / "cgroup.subtree_control", "+memory")) break;
    if (errno != EBUSY || round == kMostRounds) throw Failure(error_text(errno));
  }
  // systemd gives this one to a user's own services only where the admin says so.
  hardware::write_kernel_file(root / "cgroup.subtree_control", "+cpuset");
}

}  // namespace

JobCgroups::JobCgroups() : root_(os::environment_value("MUSTER_CGROUP")) {
  if (root_.empty()) root_ = delegated_cgroup();
  if (root_.empty()) return;
  try {
    take_charge(root_);
    for (const fs::directory_entry& child : fs::directory_iterator(root_)) {
      const std::string name = child.path().filename();
      if (!name.starts_with(hardware::kJobCgroupPrefix)) continue;
      const auto keeper = static_cast<pid_t>(parse_integer(name.substr(hardware::kJobCgroupPrefix.size())).value_or(0));
      if (::kill(keeper, 0) != 0) remove(keeper);
    }
  } catch (const std::exception& error) {
    pool::log_warning(std::format("jobs get no cgroups in {}: {}", std::exchange(root_, {}).string(), error.what()));
  }
}

std::string JobCgroups::confinement() const {
  return hardware::describe_confinement(root_.empty() ? "" : os::read_file_or_empty(root_ / "cgroup.subtree_control"));
}

void JobCgroups::enter(pid_t keeper, const os::Account& account) {
  if (root_.empty()) return;
  const fs::path cgroup = root_ / hardware::job_cgroup_name(keeper);
  const std::string agent = os::read_file_or_empty(std::format("/proc/{0}/task/{0}/children", keeper));
  // The agent sets the limit, since only it knows how much of the memory is the job's input files.
  const bool entered = ::mkdir(cgroup.c_str(), 0755) == 0 &&
                       ::chown((cgroup / "memory.max").c_str(), account.uid, account.gid) == 0 &&
                       hardware::write_kernel_file(cgroup / "cgroup.procs", agent);
  if (!entered) pool::log_warning(std::format("cannot put an agent in {}: {}", cgroup.string(), error_text(errno)));
}

void JobCgroups::confine(pid_t keeper, const rank_mapper::CpuList& cpus) const {
  if (root_.empty()) return;
  hardware::write_kernel_file(root_ / hardware::job_cgroup_name(keeper) / "cpuset.cpus",
                              rank_mapper::format_cpu_list(cpus));
}

void JobCgroups::remove(pid_t keeper) {
  if (root_.empty()) return;
  dying_.push_back(root_ / hardware::job_cgroup_name(keeper));
  hardware::write_kernel_file(dying_.back() / "cgroup.kill", "1");
  std::erase_if(dying_, [](const fs::path& cgroup) { return ::rmdir(cgroup.c_str()) == 0 || errno != EBUSY; });
}

}  // namespace muster::node
