#include "launcher/cli/edits.hpp"

#include <algorithm>
#include <format>

#include "launcher/classad/node.hpp"
#include "launcher/submit/job_draft.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {
namespace {

using submit::Command;
using submit::JobDraft;

/// Empty if the command's effect reaches beyond one attribute, or was settled at submission.
std::function<void(JobDraft&)> reader_of(const Command& command) {
  if (command.handling == Command::Handling::kExpression || command.handling == Command::Handling::kString) {
    return [&command](JobDraft& job) { submit::apply_command(job, command); };
  }
  const std::map<std::string_view, submit::Step> steps = {
      {"machine_count request_cpus request_memory request_disk", submit::set_size},
      {"request_gpus require_gpus", submit::set_gpus},
      {"requirements rank", submit::set_requirements},
      {"priority batch_name", submit::set_standing},
      {"kill_sig allowed_execute_duration allowed_job_duration", submit::set_limits}};
  for (const auto& [names, step] : steps) {
    if (std::ranges::contains(words(names), command.name)) return step;
  }
  return {};
}

/// What `read` makes of a submit file that has this one definition.
classad::Ad read_alone(const submit::Definition& definition, const std::function<void(JobDraft&)>& read) {
  const submit::Submitter nobody;
  submit::Notes notes;
  submit::Macros macros(definition.line.file, nobody.folder, nobody.environment, notes);
  // Conditions on GPUs are read only for a job that asks for some.
  const submit::Definition some_gpus{"request_gpus", "1"};
  if (submit::find_command(definition.name) == submit::find_command("require_gpus")) macros.define(some_gpus);
  macros.define(definition);
  JobDraft job{nobody, macros, notes, true};
  read(job);
  if (!macros.unset().empty()) definition.fail("the submit file's macros are not known here; write the value out");
  return std::move(job.ad);
}

void edit_by_command(const Command& command, const submit::Definition& definition, classad::Ad& attributes) {
  const std::function<void(JobDraft&)> read = reader_of(command);
  if (!read) {
    throw InputError(std::format("{} cannot be edited; {}", definition.name,
                                 command.name == "hold" ? "use `muster hold` or `muster release`"
                                                        : "change the submit file, and submit it again"));
  }
  const classad::Ad made = read_alone(definition, read);
  for (const std::string_view name : words(command.attribute.empty() ? "MinHosts MaxHosts" : command.attribute)) {
    const classad::Expression* value = made.find(name);
    attributes.set(name, value != nullptr ? *value : classad::Expression());
  }
}

void edit_attribute(submit::Definition definition, classad::Ad& attributes) {
  const std::string name = definition.name;
  definition.name.insert(0, submit::kAttributePrefix);
  const classad::Ad made = read_alone(definition, [&](JobDraft& job) { submit::apply_attribute(job, definition); });
  const classad::Expression& value = *made.find(name);
  // A bare word would be a reference to an attribute that is not there, and so silently undefined.
  if (value.node().kind == classad::Node::Kind::kAttribute && value.node().scope == classad::Scope::kEither) {
    throw InputError(std::format("for text, write {0}; for an attribute, MY.{1} or TARGET.{1}",
                                 shell_quote(std::format("+{}=\"{}\"", name, definition.value)), definition.value));
  }
  attributes.set(name, value);
}

}  // namespace

void read_edit(std::string_view word, classad::Ad& attributes) {
  const size_t equals = word.find('=');
  std::string_view name = trim(word.substr(0, equals));
  bool marked = name.starts_with('+') || equal_ignoring_case(name.substr(0, 3), submit::kAttributePrefix);
  if (marked) name.remove_prefix(name.starts_with('+') ? 1 : submit::kAttributePrefix.size());
  const std::string_view value = equals != std::string_view::npos ? trim(word.substr(equals + 1)) : "";
  if (!submit::is_macro_name(name) || value.empty()) throw InputError(std::format("'{}' is not NAME=VALUE", word));
  if (equal_ignoring_case(name, "MinHosts")) {
    name = "machine_count";
    marked = false;
  }
  const submit::Definition definition{std::string(name),
                                      std::string(value),
                                      {"the command line", 0, std::string(word)},
                                      static_cast<size_t>(value.data() - word.data())};

  const Command* command = submit::find_command(name);
  if (command != nullptr && (!marked || (equal_ignoring_case(name, command->attribute) && reader_of(*command)))) {
    return edit_by_command(*command, definition, attributes);
  }
  if (marked || equal_ignoring_case(name, "MusterPlacement") || equal_ignoring_case(name, "MusterMaxRestarts")) {
    return edit_attribute(definition, attributes);
  }
  const std::string meant = suggestion(name, submit::command_names());
  throw InputError(std::format("there is no submit command {}{}", name,
                               meant.empty() ? std::format("; for an attribute, write +{}", name) : meant));
}

}  // namespace muster::cli
