#include "launcher/meter/kernel_limit.hpp"

#include <unistd.h>

#include "launcher/hardware/cgroups.hpp"
#include "launcher/hardware/kernel_files.hpp"

namespace muster::meter {
namespace {

/// The kernel also counts page tables, socket buffers and the agent. A job that samples would pass must pass here too.
constexpr uint64_t kHeadroomKb = 64 << 10;
constexpr uint64_t kHeadroomDivisor = 10;

/// Kills alone may be for the whole host's lack of memory.
uint64_t kills_at_limit(const std::filesystem::path& cgroup) {
  const std::string events = hardware::read_kernel_file(cgroup / "memory.events");
  return std::min(hardware::number_after(events, "\noom "), hardware::number_after(events, "oom_kill "));
}

}  // namespace

KernelLimit::KernelLimit(const std::optional<wire::MemoryShare>& share) {
  if (!share || !share->requested()) return;
  std::filesystem::path cgroup = hardware::own_cgroup();
  if (cgroup.filename() != hardware::job_cgroup_name(::getppid())) return;
  const std::string counters = "\n" + hardware::read_kernel_file(cgroup / "memory.stat");
  const uint64_t held = hardware::number_after(counters, "\nanon ") + hardware::number_after(counters, "\nshmem ");
  earlier_kills_ = kills_at_limit(cgroup);
  const uint64_t requested_kb = share->megabytes() << 10;
  allowed_kb_ = requested_kb + requested_kb / kHeadroomDivisor + kHeadroomKb;
  if (hardware::write_kernel_file(cgroup / "memory.max", std::to_string(held + (allowed_kb_ << 10))))
    cgroup_ = std::move(cgroup);
}

KernelLimit::~KernelLimit() {
  if (!cgroup_.empty()) hardware::write_kernel_file(cgroup_ / "memory.max", "max");
}

std::optional<uint64_t> KernelLimit::reached_kb() const {
  return !cgroup_.empty() && kills_at_limit(cgroup_) > earlier_kills_ ? std::optional(allowed_kb_) : std::nullopt;
}

}  // namespace muster::meter
