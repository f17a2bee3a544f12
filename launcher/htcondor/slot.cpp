#include "launcher/htcondor/slot.hpp"

#include <unistd.h>

#include <filesystem>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "rank_mapper/text.hpp"

namespace muster::htcondor {
namespace {

constexpr std::string_view kLineFeedMark = "#mUsTeRlInEfEeD#";
constexpr std::string_view kReturnMark = "#mUsTeRrEtUrN#";

classad::Ad read_ad(const char* variable) { return parse_ad(os::read_file(os::environment_value(variable))); }

int64_t number_in(const char* variable, int64_t otherwise) {
  return parse_integer(os::environment_value(variable)).value_or(otherwise);
}

}  // namespace

bool is_inside_slot() {
  return !os::environment_value("_CONDOR_SLOT").empty() && !os::environment_value("_CONDOR_MACHINE_AD").empty();
}

classad::Ad parse_ad(std::string_view text) {
  classad::Ad ad;
  for (const std::string_view line : words(text, "\n")) {
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos) continue;
    try {
      ad.set(trim(line.substr(0, equals)),
             classad::Expression::parse(line.substr(equals + 1), classad::Escapes::kQuoteOnly));
    } catch (const classad::SyntaxError&) {
      continue;  // A site's own attributes may use any part of the language, and none of them matters here.
    }
  }
  return ad;
}

Slot this_slot() {
  const classad::Ad machine = read_ad("_CONDOR_MACHINE_AD");
  Slot slot{.job = read_ad("_CONDOR_JOB_AD"),
            .node = static_cast<size_t>(number_in("_CONDOR_PROCNO", 0)),
            .all_cpus = static_cast<int>(machine.integer("Cpus").value_or(1)),
            .scratch = os::environment_value("_CONDOR_SCRATCH_DIR"),
            .folder = os::environment_value("_CONDOR_JOB_IWD"),
            .is_executable = ::getsid(0) == ::getpid()};  // HTCondor makes it a session leader.
  slot.cpus = static_cast<int>(std::max<int64_t>(slot.job.integer("RequestCpus", &machine).value_or(slot.all_cpus), 1));
  const std::string all = slot.job.string("AllRemoteHosts").value_or(machine.string("Name").value_or("localhost"));
  for (const std::string_view name : words(all, ", ")) slot.nodes.emplace_back(name);
  if (std::ssize(slot.nodes) != number_in("_CONDOR_NPROCS", 1) || slot.node >= slot.nodes.size()) {
    throw Failure(
        std::format("_CONDOR_PROCNO and _CONDOR_NPROCS do not fit the job's slots, {}; leave both as set", all));
  }
  std::error_code differs;
  slot.transfers_files = std::filesystem::equivalent(slot.folder, slot.scratch, differs);
  return slot;
}

std::string with_line_marks(std::string_view text) {
  return replace_all(replace_all(text, "\n", kLineFeedMark), "\r", kReturnMark);
}

std::string without_line_marks(std::string_view text) {
  return replace_all(replace_all(text, kLineFeedMark, "\n"), kReturnMark, "\r");
}

std::string file_behind(int descriptor) {
  std::error_code error;
  const std::filesystem::path file = std::filesystem::read_symlink(std::format("/proc/self/fd/{}", descriptor), error);
  return std::filesystem::is_regular_file(file, error) ? file : "";
}

}  // namespace muster::htcondor
