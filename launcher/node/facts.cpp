#include "launcher/node/facts.hpp"

#include <sched.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <format>
#include <map>

#include "launcher/hardware/gpus.hpp"
#include "launcher/hardware/kernel_files.hpp"
#include "launcher/hardware/limits.hpp"
#include "launcher/node/nvidia.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"
#include "launcher/os/socket.hpp"
#include "launcher/variables/gpus.hpp"
#include "rank_mapper/text.hpp"

namespace muster::node {
namespace {

void add_gpus(wire::HostFacts& facts) {
  const std::optional<std::vector<std::string>> visible = variables::visible_gpus(os::current_environment());
  for (const std::string& id : visible ? *visible : hardware::detect_gpus()) facts.add_gpus(id);
  if (!facts.gpus().empty()) facts.set_gpu_attributes(nvidia_attributes());
}

void add_distribution(wire::HostFacts& facts) {
  const std::map<std::string_view, const char*> names = {
      {"almalinux", "AlmaLinux"}, {"amzn", "AmazonLinux"},  {"centos", "CentOS"}, {"debian", "Debian"},
      {"fedora", "Fedora"},       {"opensuse", "openSUSE"}, {"rhel", "RedHat"},   {"rocky", "Rocky"},
      {"scientific", "SL"},       {"sles", "SUSE"},         {"ubuntu", "Ubuntu"}};
  facts.set_os_name("LINUX");
  const std::string release = os::read_file_or_empty("/etc/os-release");
  for (const std::string_view line : split(release, '\n')) {
    // Of ID="opensuse-leap" and VERSION_ID="15.6", only the first part counts.
    const std::vector<std::string_view> parts = words(line, "=\"'.-");
    if (parts.size() < 2) continue;
    if (parts[0] == "ID" && names.contains(parts[1])) facts.set_os_name(names.at(parts[1]));
    if (parts[0] == "VERSION_ID") facts.set_os_major_version(static_cast<int>(parse_integer(parts[1]).value_or(0)));
  }
}

bool enter_namespace(const std::string& name) {
  using hardware::write_kernel_file;
  const uid_t uid = ::geteuid();
  const gid_t gid = ::getegid();
  // Root serves other accounts, which a user namespace would hide.
  const bool entered = uid == 0 ? ::unshare(CLONE_NEWUTS) == 0
                                : ::unshare(CLONE_NEWUSER | CLONE_NEWUTS) == 0 &&
                                      write_kernel_file("/proc/self/setgroups", "deny") &&
                                      write_kernel_file("/proc/self/uid_map", std::format("{0} {0} 1", uid)) &&
                                      write_kernel_file("/proc/self/gid_map", std::format("{0} {0} 1", gid));
  return entered && ::sethostname(name.data(), name.size()) == 0;
}

}  // namespace

wire::HostFacts detect_facts(const wire::NodeSetup& setup, const rank_mapper::Topology& topology) {
  wire::HostFacts facts;
  facts.set_cpus(hardware::cpus_within_quota(static_cast<int>(topology.size())));
  facts.set_memory_mb(hardware::read_memory().total_mb);
  add_gpus(facts);
  add_distribution(facts);
  struct statvfs disk{};
  const std::string scratch = os::environment_value("TMPDIR");
  ::statvfs(scratch.empty() ? "/tmp" : scratch.c_str(), &disk);
  facts.set_disk_kb(static_cast<int64_t>(disk.f_blocks * disk.f_frsize / 1024));
  utsname system{};
  ::uname(&system);
  facts.set_arch(std::string_view(system.machine) == "x86_64" ? "X86_64" : system.machine);
  facts.set_boot_id(os::boot_id());
  facts.set_identity(setup.simulated() ? "simulated/" + setup.name() : os::host_identity());
  if (setup.simulated()) return facts;

  const std::string name = os::host_name();
  facts.add_aliases(name);
  facts.add_aliases(name.substr(0, name.find('.')));
  if (!setup.has_scheduler()) facts.add_aliases("localhost");
  for (const os::Interface& interface : os::network_interfaces()) facts.add_aliases(interface.address);
  return facts;
}

bool take_host_name(const std::string& name) {
  // Some systems let the first step through and refuse the rest, and there is no way back, so a child tries first.
  const pid_t child = check(::fork(), "try a namespace");
  if (child == 0) ::_exit(enter_namespace(name) ? 0 : 1);
  return os::wait_for(child) == 0 && enter_namespace(name);
}

}  // namespace muster::node
