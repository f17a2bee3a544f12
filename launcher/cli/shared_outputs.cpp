#include "launcher/cli/shared_outputs.hpp"

#include <unordered_map>

#include "launcher/submit/source.hpp"

namespace muster::cli {

std::vector<std::string> outputs_if_shared(std::span<const classad::Ad> jobs) {
  std::unordered_map<std::string, const classad::Ad*> first_writers;
  bool shared = false;
  for (const classad::Ad& job : jobs) {
    for (const char* stream : {"Out", "Err"}) {
      const std::string name = job.string(stream).value_or("/dev/null");
      if (name == "/dev/null") continue;
      std::string path = submit::absolute_path(job.string("Iwd").value_or(""), name);
      // Its name is not known before the job has a host.
      if (path.contains("$$(")) continue;
      shared |= first_writers.try_emplace(std::move(path), &job).first->second != &job;
    }
  }
  std::vector<std::string> paths;
  if (!shared) return paths;
  for (const auto& entry : first_writers) paths.push_back(entry.first);
  return paths;
}

}  // namespace muster::cli
