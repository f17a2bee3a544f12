// Any submit file is refused, or makes a job whose ad survives being stored.
#include <cstdlib>

#include "launcher/os/failure.hpp"
#include "launcher/submit/job_command.hpp"
#include "launcher/submit/submit_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  using namespace muster;
  const submit::Submitter submitter{.folder = "/nonexistent",
                                    .environment = {{"HOME", "/home/user"}},
                                    .user = "user",
                                    .assignments = {"executable=program", "skip_filechecks=true"},
                                    .new_cluster = [] { return 1; },
                                    .self_contained = true,
                                    .max_jobs = 8};
  classad::Ad job;
  try {
    job = submit::read_submit_text(std::string(data, data + size) + "\nqueue\n", "fuzz", submitter).procs.back();
    submit::node_command(job, 0, &job);
    submit::starter_call(job);
  } catch (const InputError&) {
    return 0;
  } catch (const Failure&) {
    return 0;
  }
  if (classad::Ad::parse(job.long_text()).long_text() != job.long_text()) std::abort();
  return 0;
}
