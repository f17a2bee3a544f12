#include "launcher/variables/threads.hpp"

#include <algorithm>
#include <array>

namespace muster::variables {
namespace {

constexpr const char* kOpenMpCount = "OMP_NUM_THREADS";
constexpr const char* kOpenMpLimit = "OMP_THREAD_LIMIT";

/// Setting these would override a user's OMP_NUM_THREADS, which their libraries otherwise follow.
constexpr std::array kFollowingOpenMp = {kOpenMpCount,           kOpenMpLimit,       "MKL_NUM_THREADS",
                                         "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS", "NUMEXPR_NUM_THREADS"};

constexpr std::array kIndependent = {"CUBACORES",
                                     "GOMAXPROCS",
                                     "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
                                     "JULIA_NUM_THREADS",
                                     "MC_CORES",
                                     "NUMBA_NUM_THREADS",
                                     "PYTHON_CPU_COUNT",
                                     "RAYON_NUM_THREADS",
                                     "ROOT_MAX_THREADS",
                                     "TF_LOOP_PARALLEL_ITERATIONS",
                                     "TF_NUM_THREADS"};

}  // namespace

os::Environment thread_variables(int cpu_count, bool confined, const os::Environment& environment) {
  const std::string count = std::to_string(cpu_count);
  os::Environment variables;
  for (const char* name : kIndependent) variables[name] = count;
  if (!environment.contains(kOpenMpCount)) {
    for (const char* name : kFollowingOpenMp) variables[name] = count;
  }
  if (!confined) variables.erase(kOpenMpLimit);
  return variables;
}

void remove_inherited_thread_variables(std::span<const std::string> chosen, os::Environment& environment) {
  for (const auto& [name, count] : thread_variables(1, true, {})) {
    if (std::find(chosen.begin(), chosen.end(), name) == chosen.end()) environment.erase(name);
  }
}

}  // namespace muster::variables
