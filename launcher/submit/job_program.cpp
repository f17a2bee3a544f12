// The executable, its arguments and its environment.
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/os/fd.hpp"
#include "launcher/submit/job_draft.hpp"
#include "launcher/submit/script.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

constexpr std::string_view kMarkedScript = "\xEF\xBB\xBF#!";

/// The first 16 kB of a script. Empty for any other file.
std::string start_of_script(const std::string& path) {
  const os::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string start(size_t{16} << 10, '\0');
  start.resize(std::max<ssize_t>(read(file.get(), start.data(), start.size()), 0));
  return start.starts_with("#!") || start.starts_with(kMarkedScript) ? start : "";
}

/// They rest on HTCondor's starter, and without it such a script would wait for ever for its other nodes.
void refuse_ssh_helpers(const Setting& setting, const std::string& path, std::string_view script) {
  int number = 0;
  for (const std::string_view line : split(script, '\n')) {
    ++number;
    for (const std::string_view word : words(line.substr(0, line.find('#')), " \t/=\"'`();")) {
      if (word != "sshd.sh" && word != "condor_ssh" && word != "orted_launcher.sh" && word != "get_orted_cmd.sh")
        continue;
      setting.fail(
          std::format("line {} of {} uses HTCondor's {}, which Muster neither has nor needs; remove the ssh "
                      "set-up, and call plain `mpirun PROGRAM`, which launches on the job's slots",
                      number, path, word));
    }
  }
}

void check_executable(JobDraft& job, const Setting& setting, const std::string& path) {
  const auto refuse = [&](int code, std::string_view reason) {
    throw Failure(setting.message(std::format("cannot run {}: {}", path, reason)), code);
  };
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    const int problem = errno;
    const bool is_bare = !setting.value.contains('/');
    refuse(problem == EACCES ? exit_code::kNotExecutable : exit_code::kNotFound,
           error_text(problem) + (is_bare ? "; a program that is not in this folder needs its full path" : ""));
  }
  if (!S_ISREG(status.st_mode)) refuse(exit_code::kNotExecutable, "it is not a file");
  // A copy that is sure to be transferred is made executable where it arrives.
  const std::optional<Setting> transfer = job.get("should_transfer_files");
  const bool is_copied = transfer && parse_truth(transfer->value).value_or(false);
  if (access(path.c_str(), is_copied ? R_OK : X_OK) != 0) {
    refuse(exit_code::kNotExecutable, is_copied ? "it is not readable" : "it is not executable; run chmod +x on it");
  }
  const std::string script = start_of_script(path);
  if (split(script, '\n')[0].ends_with('\r'))
    refuse(exit_code::kNotExecutable, "it has Windows line ends; run dos2unix on it");
  if (script.starts_with(kMarkedScript))
    refuse(exit_code::kNotExecutable, "a byte-order mark hides its #! line; run dos2unix on it");
  if (job.parallel) refuse_ssh_helpers(setting, path, script);
}

/// What `getenv` takes: all, nothing, or the names that match a list of patterns, less those marked with !.
Variables inherited_environment(JobDraft& job) {
  const std::optional<Setting> setting = job.get("getenv");
  if (!setting) return {};
  if (const std::optional<bool> all = parse_truth(setting->path()))
    return *all ? job.submitter.environment : Variables();
  std::vector<std::string> wanted;
  std::vector<std::string> unwanted;
  for (const std::string_view pattern : words(setting->value, ",; \t")) {
    (pattern[0] == '!' ? unwanted : wanted).emplace_back(pattern.substr(pattern[0] == '!' ? 1 : 0));
  }
  Variables taken;
  for (const auto& variable : job.submitter.environment) {
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), variable.first.c_str(), FNM_CASEFOLD) == 0;
    };
    if ((wanted.empty() || std::ranges::any_of(wanted, matches)) && std::ranges::none_of(unwanted, matches)) {
      taken.insert(variable);
    }
  }
  return taken;
}

Variables base_environment(JobDraft& job) {
  Variables base = inherited_environment(job);
  for (const char* name : {"PATH", "HOME"}) {
    const auto found = job.submitter.environment.find(name);
    if (found != job.submitter.environment.end()) base.insert(*found);
  }
  base.emplace("PATH", "/usr/local/bin:/usr/bin:/bin");
  base.emplace("USER", job.submitter.user);
  base.erase("");
  return base;
}

Variables chosen_environment(JobDraft& job) {
  const std::optional<Setting> setting = job.get("environment");
  if (!setting) return {};
  Variables chosen = setting->parse(parse_environment);
  const size_t space = setting->value.find(' ');
  if (!setting->value.starts_with('"') && chosen.size() == 1 && setting->value.find('=', space) != std::string::npos) {
    job.note(*setting, "this sets one variable; to set several, put double quotes round the whole value");
  }
  return chosen;
}

}  // namespace

void set_executable(JobDraft& job) {
  const std::optional<Setting> setting = job.get("executable");
  if (!setting) return;
  // As in HTCondor, it is found from the folder of the submit command, whatever initialdir says.
  const std::string path = absolute_path(job.submitter.folder, setting->path());
  const bool is_here = job.flag("transfer_executable", true);
  if (!set_starter(job, *setting, path) && is_here && job.should_check('e', path))
    check_executable(job, *setting, path);
  job.set_string("Cmd", is_here ? path : setting->value);
}

void set_arguments(JobDraft& job) {
  const std::optional<Setting> setting = job.get("arguments");
  if (!setting) return job.set_string("Arguments", "");
  const std::string& text = setting->value;
  if (text.starts_with('"')) return job.set_string("Arguments", join_words(setting->parse(split_quoted_words)));
  if (text.contains(" # ")) job.note(*setting, "the # and the words after it are passed as arguments");
  if (text.contains("\xE2\x80\x9C")) job.note(*setting, "curly quotes do not group words; use \" and '");
  job.set_string("Args", join(setting->parse(split_plain_words), " "));
}

void set_base_environment(JobDraft& job) {
  job.set_string("MusterBaseEnvironment", join_variables(base_environment(job)));
}

void set_environment(JobDraft& job) {
  Variables variables = chosen_environment(job);
  // HTCondor lists what getenv took here too. Where each job has its own list, that would be a copy for each.
  if (!job.macros.varied() && job.get("getenv") && !job.macros.attributes().contains("MY.Environment")) {
    std::vector<std::string> names;
    for (const auto& variable : variables) names.push_back(variable.first);
    job.set_string("MusterChosenVariables", join_words(names));
    variables.merge(inherited_environment(job));
    variables.erase("");
  }
  job.set_string("Environment", join_variables(variables));
}

Variables whole_environment(JobDraft& job) {
  Variables variables = chosen_environment(job);
  variables.merge(base_environment(job));
  return variables;
}

}  // namespace muster::submit
