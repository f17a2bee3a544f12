#include "launcher/scheduler/result_files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <format>

#include "launcher/os/failure.hpp"
#include "rank_mapper/text.hpp"

namespace muster::scheduler {

ResultFiles::ResultFiles(const std::string& pool_folder) : folder_(pool_folder + "/runs") {
  if (::mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("make " + folder_);
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    const std::vector<std::string_view> parts = split(name, '-');
    const std::optional<int64_t> run = parse_integer(parts.front());
    const std::optional<int64_t> leader = parse_integer(parts.back());
    if (parts.size() == 2 && run && leader) leaders_[*run] = static_cast<pid_t>(*leader);
  }
}

std::string ResultFiles::path_of(RunId run) const { return std::format("{}/{}-{}", folder_, run, leaders_.at(run)); }

os::Fd ResultFiles::create(RunId run, pid_t leader) {
  leaders_[run] = leader;
  os::Fd file = os::open_file(path_of(run), O_RDWR | O_CREAT | O_TRUNC, 0600);
  check(::flock(file.get(), LOCK_EX | LOCK_NB), "lock a job's result file");
  return file;
}

std::optional<pid_t> ResultFiles::leader_of(RunId run) const {
  const auto found = leaders_.find(run);
  return found != leaders_.end() ? std::optional(found->second) : std::nullopt;
}

bool ResultFiles::is_locked(RunId run) const {
  return ::flock(os::open_file(path_of(run), O_RDWR).get(), LOCK_EX | LOCK_NB) != 0;
}

wire::Result ResultFiles::read(RunId run) const {
  const std::string bytes = os::read_file_or_empty(path_of(run));
  wire::Result result;
  if (!bytes.empty() && result.ParseFromString(bytes)) return result;
  result.Clear();
  result.set_outcome(wire::Result::LOST);
  result.set_exit_code(exit_code::kCouldNotRun);
  result.set_reason("its leader died");
  return result;
}

void ResultFiles::remove(RunId run) {
  if (!leaders_.contains(run)) return;
  ::unlink(path_of(run).c_str());
  leaders_.erase(run);
}

std::vector<RunId> ResultFiles::runs() const {
  std::vector<RunId> all;
  for (const auto& [run, leader] : leaders_) all.push_back(run);
  return all;
}

}  // namespace muster::scheduler
