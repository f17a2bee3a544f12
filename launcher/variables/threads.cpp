#include "launcher/variables/threads.hpp"

#include <algorithm>
#include <array>

#include "rank_mapper/text.hpp"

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
                                     "OPENCV_FOR_THREADS_NUM",
                                     "POLARS_MAX_THREADS",
                                     "R_DATATABLE_NUM_THREADS",
                                     "RCPP_PARALLEL_NUM_THREADS",
                                     "PYTHON_CPU_COUNT",
                                     "RAYON_NUM_THREADS",
                                     "ROOT_MAX_THREADS",
                                     "TF_LOOP_PARALLEL_ITERATIONS",
                                     "TF_NUM_INTRAOP_THREADS",
                                     "TF_NUM_THREADS"};

}  // namespace

std::vector<std::string> thread_variable_names(const os::Environment& environment) {
  std::vector<std::string> names(kIndependent.begin(), kIndependent.end());
  names.insert(names.end(), kFollowingOpenMp.begin(), kFollowingOpenMp.end());
  if (const auto more = environment.find(kMoreThreadVariables); more != environment.end()) {
    for (const std::string_view name : words(more->second, ",= ")) names.emplace_back(name);
  }
  return names;
}

os::Environment thread_variables(int cpu_count, bool confined, const os::Environment& environment) {
  os::Environment variables;
  for (const std::string& name : thread_variable_names(environment)) variables[name] = std::to_string(cpu_count);
  if (environment.contains(kOpenMpCount)) {
    for (const char* name : kFollowingOpenMp) variables.erase(name);
  }
  if (!confined) variables.erase(kOpenMpLimit);
  return variables;
}

void remove_inherited_thread_variables(std::span<const std::string> chosen, os::Environment& environment) {
  for (const std::string& name : thread_variable_names(environment)) {
    if (!std::ranges::contains(chosen, name)) environment.erase(name);
  }
}

}  // namespace muster::variables
