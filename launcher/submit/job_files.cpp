// The job's folder and files. They are checked with the submitter's rights, and nothing is made or emptied.
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <format>
#include <map>

#include "launcher/os/failure.hpp"
#include "launcher/submit/job_command.hpp"
#include "launcher/submit/job_draft.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

constexpr std::string_view kNoFile = "/dev/null";

bool is_folder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

/// Why a name that a shell would have found is missing.
std::string_view shell_hint(std::string_view name) {
  if (name.starts_with('~')) return "; ~ is not expanded, so write $ENV(HOME)";
  return name.find_first_of("*?") != std::string_view::npos
             ? "; patterns are not expanded, so name the files or their folder"
             : "";
}

/// Calls `check` with the path as each of the proc's nodes will have it.
template <typename Check>
void for_each_node(JobDraft& job, const std::string& path, Check check) {
  if (!path.contains(kNodeMark)) return check(path);
  job.macros.mark_varied();
  const int64_t end = job.first_node + job.nodes();
  job.macros.charge(path.size() * (end - job.first_node), job.macros.built_in("Node"));
  for (int64_t node = job.first_node; node < end; ++node) check(with_node(path, node));
}

void check_readable(JobDraft& job, const Setting& setting, std::string_view name) {
  for_each_node(job, absolute_path(job.folder(), name), [&](const std::string& path) {
    if (job.should_check('r', path) && access(path.c_str(), R_OK) != 0) {
      setting.fail(std::format("cannot read {}: {}{}", path, error_text(errno), shell_hint(name)),
                   setting.value.find(name));
    }
  });
}

void check_writable(JobDraft& job, const Setting& setting) {
  // Only the first jobs' own files are looked at: a wrong name shows in those, and a sweep has very many.
  constexpr size_t kMaxLooks = 2000;
  for_each_node(job, absolute_path(job.folder(), setting.path()), [&](const std::string& path) {
    const std::string folder(folder_of(path));
    if (job.checked.size() < kMaxLooks && job.should_check('w', path) && access(path.c_str(), F_OK) == 0) {
      if (is_folder(path)) setting.fail(std::format("{} is a folder; name a file in it", path));
      if (access(path.c_str(), W_OK) != 0) setting.fail(std::format("cannot write {}: {}", path, error_text(errno)));
    }
    if (!job.should_check('d', folder) || access(folder.c_str(), W_OK | X_OK) == 0) return;
    const int problem = errno;
    if (problem == ENOENT) {
      const std::string_view hint = shell_hint(setting.value);
      setting.fail(std::format("the folder {} does not exist{}", folder, hint.empty() ? "; make it first" : hint));
    }
    if (access(path.c_str(), W_OK) != 0)
      setting.fail(std::format("cannot write in {}: {}", folder, error_text(problem)));
    // This file can be written although its folder cannot, which says nothing of the next one.
    job.checked.erase('d' + folder);
  });
  if (setting.value.starts_with('"')) job.note(setting, "the quotes become part of the file's name");
}

bool is_same_path(std::string_view folder, std::string_view name, std::string_view other_folder,
                  std::string_view other) {
  namespace fs = std::filesystem;
  return fs::path(absolute_path(folder, name)).lexically_normal() ==
         fs::path(absolute_path(other_folder, other)).lexically_normal();
}

/// Writing the file that `setting` names would destroy what another command reads or writes there.
void refuse_same_file(JobDraft& job, const Setting& setting, std::initializer_list<std::string_view> others) {
  for (const std::string_view command : others) {
    const std::optional<Setting> other = job.get(command);
    if (!other || file_name_of(other->value) != file_name_of(setting.value)) continue;
    if (is_same_path(command == "executable" ? job.submitter.folder : job.folder(), other->value, job.folder(),
                     setting.value)) {
      setting.fail(std::format("this is also the job's {}, which would be overwritten; name another file", command));
    }
  }
}

/// A job that works in its own folder would find such an input emptied.
void refuse_if_listed_input(JobDraft& job, const Setting& setting) {
  const std::optional<Setting> inputs = job.get("transfer_input_files");
  if (!inputs || !inputs->value.contains(file_name_of(setting.value))) return;
  for (const std::string_view name : words(inputs->value, ",\n\"")) {
    if (is_same_path(job.folder(), trim(name), job.folder(), setting.value))
      setting.fail("this is also in transfer_input_files, and would be overwritten; name another file");
  }
}

std::string transfer_mode(JobDraft& job) {
  const std::optional<Setting> setting = job.get("should_transfer_files");
  if (!setting) return "IF_NEEDED";
  if (equal_ignoring_case(setting->value, "true")) return "YES";
  return equal_ignoring_case(setting->value, "false") ? "NO" : setting->one_of("YES, NO, IF_NEEDED");
}

void set_stream(JobDraft& job, std::string_view command, std::string_view attribute) {
  std::optional<Setting> setting = job.get(command);
  if (setting && setting->value != kNoFile) {
    check_writable(job, *setting);
    refuse_same_file(job, *setting, {"input", "executable", "log"});
    if (transfer_mode(job) != "YES") refuse_if_listed_input(job, *setting);
  }
  job.set_string(attribute, setting ? std::move(setting->value) : std::string(kNoFile));
}

void refuse_url(const Setting& setting) {
  if (const size_t scheme = setting.value.find("://"); scheme != std::string::npos) {
    setting.fail(std::format("Muster does not support transfers by URL in {}; move the file in the job, or submit with "
                             "--to htcondor",
                             setting.definition->name),
                 scheme);
  }
}

std::vector<std::string> transfer_list(JobDraft& job, const Setting& setting) {
  std::vector<std::string> names;
  const std::string list = Setting{setting.path()}.unquoted();
  for (const std::string_view name : words(list, ",\n")) {
    if (!trim(name).empty()) names.emplace_back(trim(name));
  }
  refuse_url(setting);
  if (!names.empty() && transfer_mode(job) == "NO") {
    setting.fail(setting.definition->name + " names files, but should_transfer_files is NO; remove one of the two");
  }
  return names;
}

}  // namespace

void set_folder(JobDraft& job) {
  std::string folder = job.folder();
  if (const std::optional<Setting> setting = job.get("initialdir")) {
    for_each_node(job, folder, [&](const std::string& path) {
      if (job.should_check('x', path) && access((path + "/.").c_str(), X_OK) != 0) {
        setting->fail(
            std::format("cannot enter the folder {}: {}{}", path, error_text(errno), shell_hint(setting->value)));
      }
    });
  }
  job.set_string("Iwd", std::move(folder));
}

void set_input(JobDraft& job) {
  const std::optional<Setting> setting = job.get("input");
  if (setting) check_readable(job, *setting, setting->path());
  job.set_string("In", setting ? setting->value : std::string(kNoFile));
}

void set_output(JobDraft& job) { set_stream(job, "output", "Out"); }
void set_error(JobDraft& job) { set_stream(job, "error", "Err"); }

void set_log(JobDraft& job) {
  std::optional<Setting> setting = job.get("log");
  if (!setting) return;
  // A gang has one log.
  setting->value = with_node(std::move(setting->value), 0);
  check_writable(job, *setting);
  if (setting->value != kNoFile) refuse_same_file(job, *setting, {"input", "executable"});
  refuse_if_listed_input(job, *setting);
  job.set_string("UserLog", with_node(absolute_path(job.folder(), setting->value), 0));
}

void set_transfer_mode(JobDraft& job) {
  const std::string mode = transfer_mode(job);
  const std::optional<Setting> when = job.get("when_to_transfer_output");
  const std::string moment = when ? when->one_of("ON_EXIT, ON_EXIT_OR_EVICT, ON_SUCCESS") : "ON_EXIT";
  const bool implied = moment == "ON_EXIT_OR_EVICT" && !job.get("should_transfer_files");
  job.set_string("ShouldTransferFiles", implied ? "YES" : mode);
  if (mode != "NO") job.set_string("WhenToTransferOutput", moment);
}

void set_transfer_inputs(JobDraft& job) {
  const std::optional<Setting> setting = job.get("transfer_input_files");
  if (!setting) return;
  const std::vector<std::string> names = transfer_list(job, *setting);
  std::map<std::string_view, std::string_view> by_arrival;
  for (const std::string& name : names) {
    check_readable(job, *setting, name);
    const auto [first, is_new] = by_arrival.emplace(file_name_of(name), name);
    if (!is_new && first->second != name && !name.ends_with('/') && !job.flag("preserve_relative_paths", false))
      job.note(
          *setting,
          std::format("{} and {} arrive under one name, so only the later is there; set preserve_relative_paths = true",
                      first->second, name));
  }
  if (!names.empty()) job.set_string("TransferInput", join(names, ","));
}

void set_transfer_outputs(JobDraft& job) {
  if (const std::optional<Setting> setting = job.get("transfer_output_files")) {
    job.set_string("TransferOutput", join(transfer_list(job, *setting), ","));
  }
  const std::optional<Setting> remaps = job.get("transfer_output_remaps");
  if (!remaps) return;
  if (remaps->unquoted() == remaps->value) remaps->reject("\"NAME = NEW_NAME; ...\" in double quotes");
  refuse_url(*remaps);
  if (transfer_mode(job) == "IF_NEEDED")
    job.note(*remaps,
             "for these, the job works in a scratch folder, and has only the inputs that transfer_input_files names");
  job.set_string("TransferOutputRemaps", remaps->unquoted());
}

}  // namespace muster::submit
