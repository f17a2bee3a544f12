// Executables that are MPI starters. HTCondor's scripts are never run, but what people have edited in them is read.
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <format>

#include "launcher/classad/node.hpp"
#include "launcher/os/fd.hpp"
#include "launcher/submit/job_draft.hpp"
#include "launcher/submit/script.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

namespace fs = std::filesystem;

bool is_among(std::string_view word, std::string_view list) {
  const std::vector<std::string_view> all = words(list);
  return std::ranges::contains(all, word);
}

bool is_mpirun(std::string_view name) {
  const size_t dot = std::min(name.find('.'), name.size());
  return is_among(name.substr(0, dot), "mpirun mpiexec orterun prterun") &&
         (dot == name.size() || is_among(name.substr(dot), ".openmpi .mpich .hydra"));
}

/// The installation that a bin folder belongs to. The system's own needs no help to be found.
std::string prefix_of(const fs::path& bin) {
  const fs::path prefix = bin.parent_path();
  return bin.filename() == "bin" && prefix != "/usr" && prefix != "/" ? prefix.string() : "";
}

/// Splits at spaces outside quotes and parentheses, and stops at a comment. The quotes stay.
std::vector<std::string> shell_words(std::string_view line) {
  std::vector<std::string> found(1);
  char quote = '\0';
  int depth = 0;
  for (const char letter : line) {
    const bool bare = quote == '\0' && depth <= 0;
    if (bare && letter == '#' && found.back().empty()) break;
    if (bare && (letter == ' ' || letter == '\t' || letter == ';')) {
      if (letter == ';') found.emplace_back(";");
      found.emplace_back();
      continue;
    }
    if (quote == '\0') depth += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
    if (letter == quote) {
      quote = '\0';
    } else if (quote == '\0' && (letter == '"' || letter == '\'' || letter == '`')) {
      quote = letter;
    }
    found.back() += letter;
  }
  std::erase(found, "");
  return found;
}

class StarterScript {
 public:
  std::vector<std::string> exports;
  std::optional<std::vector<std::string>> options;
  std::string installation;
  bool one_rank_per_slot = false;

  StarterScript(JobDraft& job, const std::string& path) : environment_(whole_environment(job)) {
    for (const auto& [name, value] : environment_) variables_[name] = value;
    const std::optional<Setting> cpus = job.get("request_cpus");
    if (!cpus || parse_count(cpus->value)) slot_cpus_ = std::to_string(cpus ? *parse_count(cpus->value) : 1);
    LineReader lines(os::read_file(path, kMaxValueBytes), path);
    while (std::optional<Line> line = lines.next_statement()) {
      line_ = std::move(*line);
      const std::vector<std::string> all = shell_words(line_.text);
      for (auto start = all.begin(); start < all.end();) {
        const auto end =
            std::find_if(start, all.end(), [](const std::string& word) { return is_among(word, "; && ||"); });
        read_command({start, end});
        start = end == all.end() ? end : end + 1;
      }
    }
  }

  bool sets_rank_per_node() const { return counts_nodes_; }

 private:
  [[noreturn]] void refuse(std::string_view part) const {
    line_.fail(std::format("Muster reads this script instead of running it, and cannot honour {}; move that into a "
                           "script of your own that calls mpirun, and make that the executable",
                           shown(part)),
               line_.text.find(part));
  }

  void read_command(std::span<const std::string> command) {
    while (!command.empty() && is_among(command[0], "then do else exec time >&2 {")) command = command.subspan(1);
    if (command.empty()) return;
    const std::string& first = command[0];
    if (is_among(first, "if for while until") || first.contains("()")) {
      ++depth_;
    } else if (is_among(first, "fi done }")) {
      --depth_;
    } else if (first == "export") {
      for (const std::string& word : command.subspan(1)) assign(word, true);
    } else if (is_macro_name(first.substr(0, first.find('='))) && first.contains("=")) {
      assign(first, command.size() > 1);
      read_command(command.subspan(1));
    } else if (is_mpirun(file_name_of(first))) {
      read_mpirun(command);
    } else if (!is_harmless(command)) {
      refuse(line_.text.substr(std::min(line_.text.find(first), line_.text.size())));
    }
  }

  static bool is_scripts_own_file(std::string_view word) {
    return std::ranges::any_of(words("HOSTFILE EXECUTABLE CONDOR_ machines /dev/ &1 &2"),
                               [&](std::string_view part) { return word.contains(part); });
  }

  /// What the shipped scripts do to start daemons and tidy up, and what only prints.
  static bool is_harmless(std::span<const std::string> command) {
    if (command[0] == "." || command[0] == "source") return command.size() > 1 && command[1].contains("SSHD_SH");
    const bool changes_operands = is_among(command[0], "rm chmod");
    for (size_t i = 1; i < command.size(); ++i) {
      const std::string& word = command[i];
      const size_t arrow = word.starts_with('"') || word.starts_with('\'') ? std::string::npos : word.rfind('>');
      const bool is_written = command[i - 1].ends_with('>') || (arrow != std::string::npos && !word.ends_with('>'));
      const bool is_changed =
          changes_operands && !word.starts_with('-') && !word.ends_with("+x") && !word.ends_with('>');
      if ((is_written || is_changed) && !is_scripts_own_file(word)) return false;
    }
    return is_among(command[0],
                    "elif [ test break echo printf exit trap wait shift kill sleep rm chmod sort set sshd_cleanup "
                    "$CONDOR_CHIRP $ORTED_LAUNCHER cat date hostname ls pwd which");
  }

  /// The word as the shell would expand it, unless that needs something that is known only while the script runs.
  std::optional<std::string> resolve(std::string_view word) const {
    std::string text;
    char quote = '\0';
    for (size_t i = 0; i < word.size(); ++i) {
      const char letter = word[i];
      if (letter == quote || (quote == '\0' && (letter == '"' || letter == '\''))) {
        quote = quote == '\0' ? letter : '\0';
      } else if (quote == '\'' || !std::string_view("$`\\<>|").contains(letter)) {
        text += letter;
      } else {
        const bool braced = word.substr(i).starts_with("${");
        const size_t start = i + (braced ? 2 : 1);
        for (i = start; i < word.size() && classad::is_name_letter(word[i]);) ++i;
        const std::optional<std::string> value = variable(std::string(word.substr(start, i - start)));
        if (letter != '$' || !value || (braced && !word.substr(i).starts_with('}'))) return std::nullopt;
        text += *value;
        if (!braced) --i;
      }
      if (text.size() > kMaxValueBytes) return std::nullopt;
    }
    return text;
  }

  std::optional<std::string> variable(const std::string& name) const {
    if (name == "REQUEST_CPUS") return slot_cpus_;
    if (const auto found = variables_.find(name); found != variables_.end()) return found->second;
    const bool set_later =
        name.empty() || name[0] == '_' || classad::is_digit(name[0]) || is_among(name, "PWD TMPDIR HOSTNAME");
    return set_later ? std::nullopt : std::optional<std::string>("");
  }

  void assign(const std::string& word, bool exported) {
    const size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    const std::string source = equals == std::string::npos ? "$" + name : word.substr(equals + 1);
    if (is_plumbing(name, source)) return;
    const std::optional<std::string> value = resolve(source);
    if (name == "MPDIR") {
      // Under a condition it is the script's guess, for when nothing else names one.
      if (value && (depth_ == 0 || (installation.empty() && fs::is_directory(*value, ignored_)))) installation = *value;
      variables_[name] = installation.empty() ? "/usr" : installation;
      return;
    }
    if (name == "USE_OPENMP") one_rank_per_slot = value == "true";
    if (name == "EXINT" && value && depth_ == 0) add_export("OMPI_MCA_btl_tcp_if_exclude", "lo," + *value);
    variables_[name] = depth_ == 0 ? value : std::nullopt;
    if (!exported && !environment_.contains(name)) return;
    if (!value || depth_ > 0) refuse(word);
    add_export(name, *value);
  }

  void add_export(const std::string& name, const std::string& value) {
    if (std::exchange(environment_[name], value) != value) exports.insert(exports.end(), {"-x", name + "=" + value});
  }

  /// Settings by which the shipped scripts find mpirun and make it use HTCondor's slots.
  static bool is_plumbing(std::string_view name, std::string_view source) {
    if (name == "PATH") {
      return std::ranges::all_of(split(source, ':'),
                                 [](std::string_view part) { return is_among(part, "$MPDIR $MPDIR/bin . $PATH"); });
    }
    return name.contains("_MCA_plm_") || (name.starts_with("OMPI_MCA_") && source.contains("$EXINT")) ||
           (name == "OMPI_MCA_hwloc_base_binding_policy" && source.contains("none")) ||
           is_among(name, "OMPI_MCA_orte_hetero_nodes OMPI_MCA_orte_startup_timeout P4_RSHCOMMAND CONDOR_CONTACT_FILE");
  }

  void read_mpirun(std::span<const std::string> command) {
    if (const auto path = resolve(command[0]); path && installation.empty())
      installation = prefix_of(fs::path(*path).parent_path());
    std::vector<std::string> kept;
    size_t i = 1;
    const auto ahead = [&](size_t distance) { return i + distance < command.size() ? command[i + distance] : ""; };
    for (; i < command.size() && !command[i].contains("EXECUTABLE"); ++i) {
      const std::string& word = command[i];
      if (is_among(word, "-n -np") && ahead(1).contains("_CONDOR_NPROCS")) {
        counts_nodes_ = true;
        ++i;
      } else if (is_among(word, "-hostfile --hostfile -machinefile --machinefile -f") ||
                 (word == "--prefix" && ahead(1).contains("MPDIR"))) {
        ++i;
      } else if (is_among(word, "-mca --mca") && (ahead(1).contains("_agent") || ahead(2).contains("$EXINT"))) {
        i += 2;
      } else if (word != "-v") {
        const std::optional<std::string> value = resolve(word);
        if (!value) refuse(word);
        const bool splits = word.find_first_of("\"'") == std::string::npos;
        for (const std::string_view part : words(*value, splits ? " \t" : "")) kept.emplace_back(part);
      }
    }
    if (i >= command.size()) refuse(command[0]);
    for (const std::string& word : command.subspan(i + 1)) {
      if (!is_among(word, "$@ \"$@\" $* ${@} \"${@}\" &")) refuse(word);
    }
    if (options && *options != kept) refuse(command[0]);
    options = std::move(kept);
  }

  Variables environment_;
  /// Nothing, for one whose value cannot be known.
  std::map<std::string, std::optional<std::string>> variables_;
  std::optional<std::string> slot_cpus_;
  Line line_;
  int depth_ = 0;
  bool counts_nodes_ = false;
  std::error_code ignored_;
};

/// Returns the MPI installation that the script names.
std::string read_starter_script(JobDraft& job, const std::string& path, bool for_mpich) {
  const StarterScript script(job, path);
  std::vector<std::string> options = script.exports;
  if (script.options) options.insert(options.end(), script.options->begin(), script.options->end());
  if (!options.empty()) job.set_string("MusterStarterOptions", join_words(options));
  if (script.one_rank_per_slot || (script.sets_rank_per_node() && !for_mpich)) job.set_integer("MusterRanksPerSlot", 1);
  // mp1script's MPDIR is the bin folder, and as shipped it is an example.
  std::error_code ignored;
  const fs::path named = script.installation;
  if (for_mpich) return fs::is_directory(named, ignored) ? prefix_of((named / "").parent_path()) : "";
  return named.empty() ? "" : prefix_of(named / "bin");
}

}  // namespace

bool set_starter(JobDraft& job, const Setting& executable, const std::string& path) {
  const std::string_view name = file_name_of(path);
  const bool is_script = is_among(name, "openmpiscript openmpiscript.sh mp1script mp1script.sh");
  if (!is_script && !is_mpirun(name)) return false;
  if (job.macros.find_setting("arguments") == nullptr)
    executable.fail(std::format("{} needs a program to start; name it in arguments", name));
  std::error_code ignored;
  std::string prefix;
  if (fs::is_regular_file(path, ignored)) {
    prefix =
        is_script ? read_starter_script(job, path, name.starts_with("mp1")) : prefix_of(fs::path(path).parent_path());
    if (!is_script && prefix.empty()) prefix = prefix_of(fs::canonical(path, ignored).parent_path());
  }
  job.set_string("MusterStarter", std::string(name));
  if (!prefix.empty()) job.set_string("MusterStarterPrefix", prefix);
  job.notes.add(std::format(
      "{} is not run: Muster starts its arguments itself, as one MPI world over all the job's slots", name));
  return true;
}

}  // namespace muster::submit
