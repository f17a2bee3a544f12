#include "launcher/handoff/gang.hpp"

#include <deque>
#include <format>

#include "launcher/submit/job_draft.hpp"
#include "launcher/submit/script.hpp"
#include "launcher/submit/spelling.hpp"
#include "rank_mapper/text.hpp"

namespace muster::handoff {
namespace {

using submit::Command;
using submit::Definition;

/// One line of text that expands to `value`, with the given text for each line feed and carriage return.
std::string as_macro_text(const Gang& gang, std::string_view value, std::string_view line_feed = " ",
                          std::string_view carriage_return = " ") {
  std::string text = replace_all(replace_all(value, "$", "$(DOLLAR)"), "$(DOLLAR)$(DOLLAR)(", "$$(");
  text = replace_all(replace_all(text, submit::kNodeMark, "$(Node)"), gang.cluster_mark, "$(Cluster)");
  if (text.ends_with('\\')) text += "$(muster_nothing:)";  // Or else the line would go on.
  return replace_all(replace_all(text, "\n", line_feed), "\r", carriage_return);
}

Gang expand_commands(const submit::Script& script, size_t defined, submit::Macros& macros) {
  Gang proc;
  const auto add = [&](std::string_view name, const Definition& definition) {
    proc.commands[std::string(name)] = {macros.expand(definition), definition.line.number};
  };
  for (const auto& setting : macros.settings()) add(setting.first, *macros.find_setting(setting.first));
  // A name that no macro mentions may be a command of a newer HTCondor, or a site's own resource.
  for (size_t index = 0; index < defined; ++index) {
    const std::string& name = script.definitions[index].name;
    const Definition* last = macros.find(name);
    if (last != nullptr && submit::find_command(name) == nullptr &&
        (last->is_attribute() || !script.mentioned.contains(name))) {
      add(name, *last);
    }
  }
  return proc;
}

void add_proc(Gang& gang, Gang proc, const submit::Line& queue) {
  const std::optional<int64_t> nodes = submit::parse_count(proc.get("machine_count"));
  if (nodes.value_or(0) < 1 || *nodes > submit::kMaxNodes) {
    queue.fail(std::format("a parallel job needs a machine_count from 1 to {} before queue", submit::kMaxNodes));
  }
  gang.procs.push_back({*nodes, proc.get("requirements")});
  if (gang.procs.size() == 1) gang.commands = proc.commands;
  for (const Gang* side : {&gang, &proc}) {
    for (const auto& [name, command] : side->commands) {
      if (name == "machine_count" || name == "requirements" || gang.get(name) == proc.get(name)) continue;
      queue.fail(
          std::format("the job's nodes differ in {} ({} and {}), and HTCondor cannot start such a gang; make "
                      "them alike, and let the program tell them apart by $(Node)",
                      name, submit::shown(gang.get(name)), submit::shown(proc.get(name))));
    }
  }
}

bool is_for_htcondor_alone(const std::string& name) {
  if (name.starts_with(submit::kAttributePrefix)) {
    return !submit::feature_behind_attribute(name.substr(submit::kAttributePrefix.size())).empty();
  }
  const Command* command = submit::find_command(name);
  if (command == nullptr) return lower_case(name).starts_with("request_");
  return command->handling == Command::Handling::kRefused || command->handling == Command::Handling::kIgnored ||
         (name.starts_with("transfer_") && name != "transfer_executable");
}

bool is_parallel(submit::Macros& macros) {
  const Definition* universe = macros.find_setting("universe");
  const std::string kind = universe != nullptr ? lower_case(macros.expand(*universe)) : "";
  return kind == "parallel" || kind == "mpi" || kind == "11";
}

}  // namespace

std::string Gang::get(std::string_view name) const {
  const auto found = commands.find(name);
  return found != commands.end() ? found->second.value : "";
}

std::optional<Gang> read_gang(const std::string& text, const std::string& name, const submit::Submitter& submitter) {
  submit::Notes notes;
  submit::Script script{.file = name};
  submit::Macros while_reading(name, submitter.folder, submitter.environment, notes);
  try {
    submit::read_script(text, submitter, script, while_reading, notes);
  } catch (const InputError&) {
    // HTCondor may know more of the language than Muster, and is the judge of a job that is not rewritten.
    const bool may_come_later =
        while_reading.find_setting("universe") == nullptr && lower_case(text).contains("universe");
    if (may_come_later || is_parallel(while_reading)) throw;
  }
  if (!is_parallel(while_reading)) return std::nullopt;

  submit::Macros macros(name, submitter.folder, submitter.environment, notes);
  Gang gang{.cluster_mark = std::to_string(submitter.new_cluster())};
  macros.built_in("Cluster").value = gang.cluster_mark;
  macros.built_in("Node").value = submit::kNodeMark;
  std::deque<Definition> variables;
  size_t defined = 0;
  for (const submit::Queue& queue : script.queues) {
    for (; defined < queue.definitions; ++defined) macros.define(script.definitions[defined]);
    for (const submit::Queue::Item& item : queue.items) {
      const std::vector<std::string_view> values = submit::split_item(item.text, queue.variables.size());
      for (size_t i = 0; i < values.size(); ++i) {
        macros.define(variables.emplace_back(Definition{queue.variables[i], std::string(values[i]), queue.line}));
      }
      macros.built_in("Row").value = macros.built_in("ItemIndex").value = std::to_string(item.index);
      for (int64_t step = 0; step < queue.count; ++step) {
        macros.built_in("Step").value = std::to_string(step);
        macros.built_in("Process").value = macros.built_in("ProcId").value = std::to_string(gang.procs.size());
        add_proc(gang, expand_commands(script, defined, macros), queue.line);
      }
    }
  }
  if (gang.procs.empty()) throw InputError(name + " queues no job; check its `queue` line");
  submit::check_macro_names(script, macros, notes);
  gang.set("universe", "parallel");
  return gang;
}

submit::Submission check_gang(const Gang& gang, const std::string& name, submit::Submitter submitter) {
  // Each command keeps its line, for the sake of messages.
  std::multimap<int, std::string> lines;
  submitter.environment.insert({{"MUSTER_LF", "\n"}, {"MUSTER_CR", "\r"}});
  for (const auto& [command, setting] : gang.commands) {
    if (!is_for_htcondor_alone(command))
      lines.emplace(setting.line,
                    command + " = " + as_macro_text(gang, setting.value, "$ENV(MUSTER_LF)", "$ENV(MUSTER_CR)"));
  }
  std::string text;
  int next = 1;
  for (const auto& [number, line] : lines) {
    for (; next < number; ++next) text += '\n';
    text += line + '\n';
    ++next;
  }
  submitter.assignments.clear();
  return submit::read_submit_text(text + "queue\n", name, submitter);
}

std::string write_gang(const Gang& gang) {
  std::string text;
  for (const auto& [name, command] : gang.commands) {
    if (name != "machine_count" && name != "requirements")
      text += std::format("{} = {}\n", name, as_macro_text(gang, command.value));
  }
  text += "machine_count = $(muster_nodes)\nrequirements = $(muster_hosts)\nqueue muster_nodes, muster_hosts from (\n";
  for (const Proc& proc : gang.procs) {
    text += std::format("  {}, {}\n", proc.nodes,
                        proc.requirements.empty() ? "true" : as_macro_text(gang, proc.requirements));
  }
  return text + ")\n";
}

}  // namespace muster::handoff
