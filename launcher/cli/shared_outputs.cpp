#include "launcher/cli/shared_outputs.hpp"

#include <unordered_map>

#include "launcher/submit/source.hpp"

namespace muster::cli {

std::vector<std::string> mark_shared_outputs(std::span<classad::Ad> jobs) {
  std::unordered_map<std::string, std::vector<std::pair<classad::Ad*, const char*>>> writers;
  for (classad::Ad& job : jobs) {
    for (const char* stream : {"Out", "Err"}) {
      const std::string name = job.string(stream).value_or("/dev/null");
      // With $$(), the name is not known before the job has a host.
      if (name != "/dev/null" && !name.contains("$$("))
        writers[submit::absolute_path(job.string("Iwd").value_or(""), name)].emplace_back(&job, stream);
    }
  }
  std::vector<std::string> shared;
  for (const auto& [path, streams] : writers) {
    if (streams.front().first == streams.back().first) continue;
    shared.push_back(path);
    for (const auto& [job, stream] : streams) job->set_boolean(std::string("MusterAppend") + stream, true);
  }
  return shared;
}

}  // namespace muster::cli
