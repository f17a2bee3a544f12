#include "launcher/accounting/usage.hpp"

#include <algorithm>
#include <format>

namespace muster::accounting {

double cpus_used(const wire::Usage& usage) {
  return usage.wall_us() == 0 ? 0 : cpu_seconds(usage) / seconds(usage.wall_us());
}

std::string rank_name(const wire::Usage& rank) {
  return std::format("{}rank {}", rank.world() > 0 ? "spawned " : "", rank.rank());
}

void add_host(wire::Usage host, const std::string& name, wire::Usage& job) {
  job.set_user_cpu_us(job.user_cpu_us() + host.user_cpu_us());
  job.set_system_cpu_us(job.system_cpu_us() + host.system_cpu_us());
  job.set_wait_us(job.wait_us() + host.wait_us());
  job.set_busy_us(job.busy_us() + host.busy_us());
  job.set_wall_us(std::max(job.wall_us(), host.wall_us()));
  job.set_peak_memory_kb(job.peak_memory_kb() + host.peak_memory_kb());
  if (host.slot_memory_kb() >= job.slot_memory_kb()) {
    job.set_slot_memory_kb(host.slot_memory_kb());
    job.set_slot_limit_mb(host.slot_limit_mb());
  }
  job.set_peak_threads(job.peak_threads() + host.peak_threads());
  job.set_threads_put_back(job.threads_put_back() + host.threads_put_back());
  job.set_cpus(job.cpus() + host.cpus());
  job.set_rank_count(job.rank_count() + host.ranks_size());
  for (wire::Usage& rank : *host.mutable_ranks()) {
    rank.set_host(name);
    *job.add_ranks() = std::move(rank);
  }
}

void adopt_ranks_of_call(const wire::Usage& call, wire::Usage& job) {
  if (call.rank_count() < 2 || cpu_seconds(call) < cpu_seconds(job) / 2) return;
  *job.mutable_ranks() = call.ranks();
  job.set_rank_count(call.rank_count());
  job.set_threads_put_back(job.threads_put_back() + call.threads_put_back());
}

void keep_ranks(wire::Usage& job, int most) {
  auto& ranks = *job.mutable_ranks();
  if (const int64_t count = ranks.size(); count > most) {
    std::sort(ranks.pointer_begin(), ranks.pointer_end(),
              [](const wire::Usage* one, const wire::Usage* other) { return cpu_seconds(*one) < cpu_seconds(*other); });
    for (int kept = 0; kept < most; ++kept) ranks.SwapElements(kept, static_cast<int>(kept * (count - 1) / (most - 1)));
    ranks.DeleteSubrange(most, ranks.size() - most);
  }
  std::sort(ranks.pointer_begin(), ranks.pointer_end(), [](const wire::Usage* one, const wire::Usage* other) {
    return std::pair(one->world(), one->rank()) < std::pair(other->world(), other->rank());
  });
}

}  // namespace muster::accounting
