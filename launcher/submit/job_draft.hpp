// A job's ad while it is being made from the commands.
//
// The work is cut into steps, each of which reads commands and sets attributes, and none of which reads what another
// has set. So a step that read nothing that differs between jobs is run once for a whole queue statement.
#pragma once

#include <optional>
#include <string>
#include <unordered_set>

#include "launcher/classad/ad.hpp"
#include "launcher/submit/macros.hpp"
#include "launcher/submit/submit_file.hpp"

namespace muster::submit {

/// A command's value for one job.
struct Setting {
  std::string value;
  const Definition* definition = nullptr;

  std::string message(std::string_view problem, size_t offset = 0) const;
  /// `offset` is into the value.
  [[noreturn]] void fail(std::string_view problem, size_t offset = 0) const;
  /// "NAME needs `wanted`, but got VALUE"
  [[noreturn]] void reject(std::string_view wanted) const;

  bool boolean() const;
  int64_t integer(int64_t lowest, int64_t highest) const;
  classad::Expression expression() const;
  /// The value, which must not have taken in a comment.
  const std::string& path() const;
  /// The one of `choices` that it is, in any letter case.
  std::string one_of(std::string_view choices) const;
  std::string unquoted() const;

  /// Runs a reader of the value, and gives its syntax errors their place.
  template <typename Read>
  auto parse(Read read) const {
    try {
      return read(value);
    } catch (const classad::SyntaxError& error) {
      fail(error.problem(), error.offset());
    }
  }
};

/// Stands for the cluster number while the file is checked, before there is one.
constexpr int64_t kTrialCluster = 1'987'654'321;

struct JobDraft {
  const Submitter& submitter;
  Macros& macros;
  Notes& notes;
  bool parallel = false;
  /// The number in its gang of this proc's first node.
  int64_t first_node = 0;
  classad::Ad ad;
  /// So that 100,000 jobs cost one look at each file that they share.
  std::unordered_set<std::string> checked;

  /// Nothing if the command is absent or empty.
  std::optional<Setting> get(std::string_view command);
  bool flag(std::string_view command, bool otherwise);
  /// The job's working folder.
  std::string folder();
  int64_t nodes();

  /// These leave alone an attribute that the file sets with a +.
  void set(std::string_view name, classad::Expression expression);
  void set_string(std::string_view name, std::string value);
  void set_integer(std::string_view name, int64_t value);
  void note(const Setting& setting, std::string_view text);

  /// Whether this check of `path` is possible now, and has not been made.
  bool should_check(char check, std::string_view path);
};

using Step = void (*)(JobDraft&);

// job_program.cpp
void set_executable(JobDraft& job);
void set_arguments(JobDraft& job);
void set_base_environment(JobDraft& job);
void set_environment(JobDraft& job);
/// All that the job will have.
Variables whole_environment(JobDraft& job);

// starter_script.cpp. False if the executable is no MPI starter.
bool set_starter(JobDraft& job, const Setting& executable, const std::string& path);

// job_files.cpp
void set_folder(JobDraft& job);
void set_input(JobDraft& job);
void set_output(JobDraft& job);
void set_error(JobDraft& job);
void set_log(JobDraft& job);
void set_transfer_mode(JobDraft& job);
void set_transfer_inputs(JobDraft& job);
void set_transfer_outputs(JobDraft& job);

// job_resources.cpp
bool read_universe(JobDraft& job);
void set_size(JobDraft& job);
void set_gpus(JobDraft& job);
void set_requirements(JobDraft& job);

// job_policy.cpp
void set_standing(JobDraft& job);
void set_retries(JobDraft& job);
void set_limits(JobDraft& job);
/// For a command that has no code of its own.
void apply_command(JobDraft& job, const Command& command);
void apply_attribute(JobDraft& job, const Definition& definition);

}  // namespace muster::submit
