// The file is read once. Its jobs are then made with a stand-in for the cluster number, which finds the errors, and
// made again with the real one only if a macro used it.
#include "launcher/submit/submit_file.hpp"

#include <algorithm>
#include <ctime>
#include <format>

#include "launcher/os/fd.hpp"
#include "launcher/submit/job_draft.hpp"
#include "launcher/submit/spelling.hpp"

namespace muster::submit {
namespace {

using classad::Ad;
using classad::Expression;

constexpr std::array<Step, 18> kSteps = {
    set_size,
    set_gpus,
    set_requirements,
    set_standing,
    set_retries,
    set_limits,
    set_arguments,
    set_base_environment,
    set_environment,
    set_transfer_mode,
    set_folder,
    set_executable,
    set_input,
    set_output,
    set_error,
    set_log,
    set_transfer_inputs,
    set_transfer_outputs,
};

/// What a step costs, beside its text, against the limit on a submit's work.
constexpr size_t kWorkPerStep = 64;

bool same(const Expression& one, const Expression* other) {
  if (other == nullptr) return false;
  const classad::Value* left = one.literal();
  const classad::Value* right = other->literal();
  if (left != nullptr && right != nullptr && left->is_string() && right->is_string())
    return *left->string() == *right->string();
  return one.text() == other->text();
}

class JobMaker {
 public:
  JobMaker(const Script& script, const Submitter& submitter, Notes& notes, int64_t cluster)
      : script_(script),
        macros_(script.file, submitter.folder, submitter.environment, notes),
        job_{submitter, macros_, notes} {
    macros_.built_in("Cluster").value = std::to_string(cluster);
  }

  void make_jobs() {
    size_t defined = 0;
    for (const Queue& queue : script_.queues) {
      for (; defined < queue.definitions; ++defined) macros_.define(script_.definitions[defined]);
      run_queue(queue);
    }
  }

  const Macros& macros() const { return macros_; }
  bool used_cluster() { return macros_.built_in("Cluster").used; }

  Submission finish(int64_t cluster) {
    const int64_t now = std::time(nullptr);
    cluster_->set_integer("ClusterId", cluster);
    cluster_->set_string("MyType", "Job");
    cluster_->set_string("Owner", job_.submitter.user);
    cluster_->set_string("JobSubmitFile", script_.file);
    for (const char* name : {"QDate", "EnteredCurrentStatus"}) cluster_->set_integer(name, now);
    for (const char* name : {"NumJobStarts", "NumJobCompletions"}) cluster_->set_integer(name, 0);
    return {cluster_, std::move(procs_), job_.notes.take()};
  }

 private:
  using Task = std::function<void()>;

  void run_queue(const Queue& queue) {
    std::deque<Definition> variables;
    std::vector<const Definition*> hidden;
    for (const std::string& name : queue.variables) {
      variables.push_back({.name = name, .line = queue.line, .varies = true});
      hidden.push_back(macros_.define(variables.back()));
    }
    bool first = true;
    for (const Queue::Item& item : queue.items) {
      const std::vector<std::string_view> values = split_item(item.text, variables.size());
      for (size_t i = 0; i < values.size(); ++i) variables[i].value = values[i];
      row_.value = item_index_.value = std::to_string(item.index);
      for (int64_t step = 0; step < queue.count; ++step) {
        step_.value = std::to_string(step);
        process_.value = proc_id_.value = std::to_string(procs_.size());
        add_job(queue, std::exchange(first, false));
      }
    }
    for (size_t i = variables.size(); i-- > 0;) {
      macros_.undefine(variables[i].name);
      if (hidden[i] != nullptr) macros_.define(*hidden[i]);
    }
  }

  std::vector<Task> all_tasks() {
    std::vector<Task> tasks;
    // What Muster cannot do is said before any file is missed.
    for (const auto& setting : macros_.settings()) {
      const Command* command = find_command(setting.first);
      if (command->handling != Command::Handling::kSpecial)
        tasks.emplace_back([=, this] { apply_command(job_, *command); });
    }
    for (const auto& attribute : macros_.attributes()) {
      tasks.emplace_back([this, definition = attribute.second] { apply_attribute(job_, *definition); });
    }
    for (const Step step : kSteps) tasks.emplace_back([=, this] { step(job_); });
    return tasks;
  }

  /// Runs every task, and keeps those that will have to be run again for each job. Returns what those set.
  Ad start_queue(const Queue& queue) {
    const bool parallel = read_universe(job_);
    if (cluster_ && parallel != job_.parallel) queue.line.fail("all the jobs of one file must be in one universe");
    job_.parallel = parallel;
    macros_.built_in("Node").value = parallel ? kNodeMark : "";
    Ad constant;
    Ad varying;
    varying_tasks_.clear();
    for (Task& task : all_tasks()) {
      macros_.charge(kWorkPerStep, process_);
      macros_.take_varied();
      task();
      const bool varies = macros_.take_varied();
      std::exchange(job_.ad, {}).for_each([&](std::string_view name, const Expression& expression) {
        (varies ? varying : constant).set(name, expression);
      });
      if (varies) varying_tasks_.push_back(std::move(task));
    }
    if (!cluster_) {
      cluster_ = std::make_shared<Ad>(constant);
      varying.for_each([&](std::string_view name, const Expression& expression) { cluster_->set(name, expression); });
    }
    pattern_ = Ad(cluster_);
    pattern_size_ = add_differences(constant, pattern_);
    unsettled_.clear();
    cluster_->for_each([&](std::string_view name, const Expression&) {
      if (constant.find(name) == nullptr) unsettled_.emplace_back(name);
    });
    return varying;
  }

  /// Returns how many there are.
  size_t add_differences(const Ad& own, Ad& proc) const {
    size_t count = 0;
    own.for_each([&](std::string_view name, const Expression& expression) {
      if (same(expression, cluster_->find(name))) return;
      proc.set(name, expression);
      ++count;
    });
    return count;
  }

  void add_job(const Queue& queue, bool first) {
    if (first) {
      job_.ad = start_queue(queue);
    } else {
      for (const Task& task : varying_tasks_) task();
    }
    macros_.charge(kWorkPerStep * (varying_tasks_.size() + pattern_size_ + unsettled_.size()), process_);
    const Ad own = std::exchange(job_.ad, {});
    Ad proc = pattern_;
    add_differences(own, proc);
    for (const std::string& name : unsettled_) {
      if (own.find(name) == nullptr) proc.set(name, Expression());
    }
    proc.set_integer("ProcId", std::ssize(procs_));
    if (proc.value("Cmd").is_undefined()) {
      queue.line.fail("the job has no executable; add a line such as executable = ./program before queue");
    }
    if (job_.parallel) {
      const std::optional<int64_t> nodes = proc.integer("MinHosts");
      if (!nodes) queue.line.fail("a parallel job needs machine_count, its number of nodes, before queue");
      job_.first_node += *nodes;
      if (job_.first_node > kMaxNodes) queue.line.fail(std::format("the job has more than {} nodes", kMaxNodes));
    }
    procs_.push_back(std::move(proc));
  }

  const Script& script_;
  Macros macros_;
  JobDraft job_;
  Definition& process_ = macros_.built_in("Process");
  Definition& proc_id_ = macros_.built_in("ProcId");
  Definition& step_ = macros_.built_in("Step");
  Definition& row_ = macros_.built_in("Row");
  Definition& item_index_ = macros_.built_in("ItemIndex");

  /// The first job's attributes.
  std::shared_ptr<Ad> cluster_;
  std::vector<Ad> procs_;

  // Of the queue statement in hand.
  std::vector<Task> varying_tasks_;
  /// How all its jobs differ from the cluster.
  Ad pattern_;
  size_t pattern_size_ = 0;
  /// The cluster's attributes that a job lacks unless a varying task sets them.
  std::vector<std::string> unsettled_;
};

/// A message about the stand-in should name the macro.
}  // namespace

Submission read_submit_text(std::string text, const std::string& name, const Submitter& submitter) {
  Notes notes;
  Script script{.file = name};
  Macros while_reading(name, submitter.folder, submitter.environment, notes);
  read_script(std::move(text), submitter, script, while_reading, notes);
  check_macro_names(script, while_reading, notes);

  std::optional<JobMaker> maker(std::in_place, script, submitter, notes, kTrialCluster);
  const auto check_spelling = [&] {
    check_macro_names(script, maker->macros(), notes);
    check_command_names(script, notes);
  };
  try {
    maker->make_jobs();
  } catch (const InputError& error) {
    // A slip of the pen is the likelier cause of whatever else went wrong.
    check_spelling();
    throw InputError(replace_all(error.what(), std::to_string(kTrialCluster), "$(Cluster)"));
  }
  check_spelling();

  const int64_t cluster = submitter.new_cluster();
  if (maker->used_cluster()) maker.emplace(script, submitter, notes, cluster).make_jobs();
  return maker->finish(cluster);
}

Submission read_submit_file(const std::string& path, const Submitter& submitter) {
  if (path == "-")
    return read_submit_text(os::read_all(0, "standard input", kMaxFileBytes), "standard input", submitter);
  return read_submit_text(os::read_file(absolute_path(submitter.folder, path), kMaxFileBytes), path, submitter);
}

}  // namespace muster::submit
