#include "launcher/doctor/facts.hpp"

#include <netdb.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <format>

#include "launcher/hardware/cgroups.hpp"
#include "launcher/hardware/hardware.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"
#include "pmix_server/linked_library.hpp"
#include "rank_mapper/text.hpp"

namespace muster::doctor {
namespace {

namespace fs = std::filesystem;

std::string flag(bool value) { return value ? "yes" : ""; }

std::string soft_limit(int resource) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? "" : std::to_string(limit.rlim_cur);
}

std::string free_mb(const char* folder) {
  std::error_code error;
  const fs::space_info space = fs::space(folder, error);
  return std::to_string(error || ::access(folder, W_OK) != 0 ? 0 : space.available >> 20);
}

bool resolves(const std::string& name) {
  addrinfo* found = nullptr;
  if (::getaddrinfo(name.c_str(), nullptr, nullptr, &found) != 0) return false;
  ::freeaddrinfo(found);
  return true;
}

/// A library's file and size tell its release and its build.
std::string describe_library(const std::string& program) {
  const auto linked = pmix_server::linked_mpi_library(program, os::environment_value("LD_LIBRARY_PATH"));
  if (!linked) return "";
  std::error_code missing;
  const fs::path file = fs::canonical(linked->path, missing);
  if (missing) return linked->name.empty() ? "" : "missing " + linked->name;
  return std::format("{} ({} bytes)", file.string(), fs::file_size(file));
}

std::string own_confinement() {
  const fs::path cgroup = hardware::own_cgroup();
  const bool is_jobs = cgroup.filename().string().starts_with(hardware::kJobCgroupPrefix);
  return hardware::describe_confinement(is_jobs ? os::read_file_or_empty(cgroup / "cgroup.controllers") : "");
}

}  // namespace

Facts gather_facts(const std::string& marker, const std::string& program) {
  const hardware::Hardware hardware;
  // With no program, the library is the Open MPI that any program would find.
  const std::string located = program.empty() ? "/proc/self/exe"
                              : program.contains('/')
                                  ? program
                                  : os::find_program(program, os::environment_value("PATH") + ":.", ".").value_or("");
  return {{"name_resolves", flag(resolves(os::host_name()))},
          {"identity", os::host_identity()},
          {"version", MUSTER_VERSION},
          {"has_fabric", flag(hardware.has_fabric())},
          {"sees_marker", flag(::access(marker.c_str(), F_OK) == 0)},
          {"has_program", flag(::access(located.c_str(), X_OK) == 0)},
          {"library", describe_library(located)},
          {"confinement", own_confinement()},
          {"open_files", soft_limit(RLIMIT_NOFILE)},
          {"locked_bytes", soft_limit(RLIMIT_MEMLOCK)},
          {"shared_memory_mb", free_mb("/dev/shm")},
          {"temporary_mb", free_mb("/tmp")}};
}

std::string format_facts(const Facts& facts) {
  std::string text;
  for (const auto& [name, value] : facts) text += std::format("{}={}\n", name, value);
  return text;
}

Facts parse_facts(std::string_view text) {
  Facts facts;
  for (const std::string_view line : words(text, "\n")) {
    const size_t equals = line.find('=');
    if (equals != std::string_view::npos) facts.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  return facts;
}

}  // namespace muster::doctor
