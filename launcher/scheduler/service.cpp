#include "launcher/scheduler/service.hpp"

#include <algorithm>

namespace muster::scheduler {

Time current_time() {
  using std::chrono::milliseconds;
  return std::chrono::duration_cast<milliseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

bool Service::is_assembling() const {
  if (assembling_since == 0) return false;
  return current_time() < assembling_since + kRestartPause ||
         std::ranges::any_of(
             core.hosts().by_name(), [&](HostId id) { return !core.hosts()[id].retired && !core.hosts()[id].known(); });
}

bool Service::one_machine() const { return std::ranges::all_of(core.settings().hosts(), &wire::HostSettings::local); }

}  // namespace muster::scheduler
