#include "launcher/submit/commands.hpp"

#include <array>
#include <map>
#include <string>

#include "launcher/submit/source.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

using enum Command::Handling;

constexpr auto kHonoured = std::to_array<Command>({
    {"universe", kSpecial, "JobUniverse"},
    {"executable", kSpecial, "Cmd"},
    {"arguments", kSpecial, "Args"},
    {"environment", kSpecial, "Env"},
    {"getenv", kSpecial, "", "get_env"},
    {"initialdir", kSpecial, "Iwd", "initial_dir job_iwd"},
    {"input", kSpecial, "", "stdin"},
    {"output", kSpecial, "", "stdout"},
    {"error", kSpecial, "", "stderr"},
    {"log", kSpecial, "UserLog"},
    {"machine_count", kSpecial, "", "node_count NodeCount"},
    {"request_cpus", kSpecial, "RequestCpus"},
    {"request_gpus", kSpecial, "RequestGPUs"},
    {"request_memory", kSpecial, "RequestMemory"},
    {"request_disk", kSpecial, "RequestDisk"},
    {"require_gpus", kSpecial, "RequireGPUs"},
    {"gpus_minimum_capability", kSpecial, "GPUsMinCapability"},
    {"gpus_maximum_capability", kSpecial, "GPUsMaxCapability"},
    {"gpus_minimum_memory", kSpecial, "GPUsMinMemory"},
    {"gpus_minimum_runtime", kSpecial, "GPUsMinRuntime"},
    {"requirements", kSpecial, "Requirements"},
    {"rank", kSpecial, "Rank", "preferences"},
    {"priority", kSpecial, "JobPrio"},
    {"batch_name", kSpecial, "JobBatchName"},
    {"hold", kSpecial},
    {"kill_sig", kSpecial, "KillSig"},
    {"max_retries", kSpecial, "JobMaxRetries"},
    {"retry_until", kSpecial},
    {"success_exit_code", kSpecial, "JobSuccessExitCode"},
    {"on_exit_remove", kSpecial, "OnExitRemove"},
    {"should_transfer_files", kSpecial, "ShouldTransferFiles"},
    {"when_to_transfer_output", kSpecial, "WhenToTransferOutput"},
    {"transfer_input_files", kSpecial},
    {"transfer_output_files", kSpecial},
    {"transfer_output_remaps", kSpecial, "TransferOutputRemaps"},
    {"skip_filechecks", kSpecial},
    {"allowed_execute_duration", kSpecial, "AllowedExecuteDuration"},
    {"allowed_job_duration", kSpecial, "AllowedJobDuration"},
    {"on_exit_hold", kExpression, "OnExitHold"},
    {"on_exit_hold_reason", kExpression, "OnExitHoldReason"},
    {"on_exit_hold_subcode", kExpression, "OnExitHoldSubCode"},
    {"periodic_hold", kExpression, "PeriodicHold"},
    {"periodic_hold_reason", kExpression, "PeriodicHoldReason"},
    {"periodic_hold_subcode", kExpression, "PeriodicHoldSubCode"},
    {"periodic_release", kExpression, "PeriodicRelease"},
    {"periodic_remove", kExpression, "PeriodicRemove"},
    {"description", kString, "JobDescription"},
    {"batch_id", kString, "JobBatchId"},
    {"stream_output", kBoolean, "StreamOut"},
    {"stream_error", kBoolean, "StreamErr"},
    {"stream_input", kBoolean, "StreamIn"},
    {"transfer_executable", kBoolean, "TransferExecutable"},
    {"preserve_relative_paths", kBoolean, "PreserveRelativePaths"},
});

constexpr std::string_view kWithoutEffect =
    "accounting_group accounting_group_user nice_user notification notify_user email_attributes image_size "
    "executable_size disk_usage memory_usage coresize core_size copy_to_spool job_lease_duration leave_in_queue "
    "keep_claim_idle max_job_retirement_time job_max_vacate_time kill_sig_timeout want_graceful_removal "
    "job_machine_attrs job_machine_attrs_history_length job_ad_information_attrs match_list_length max_idle "
    "max_materialize materialize_max_idle submit_event_notes submit_event_user_notes ulog_execute_attrs load_profile "
    "run_as_owner want_io_proxy want_remote_io buffer_size buffer_block_size buffer_files max_transfer_input_mb "
    "max_transfer_output_mb encrypt_input_files encrypt_output_files dont_encrypt_input_files "
    "dont_encrypt_output_files allow_startup_script allow_arguments_v1 allow_environment_v1 rendezvousdir "
    "request_virtualmemory";

struct Lack {
  std::string_view feature;
  std::string_view commands;
  std::string_view attributes;
};

constexpr auto kLacks = std::to_array<Lack>({
    {"containers",
     "container_image container_service_names container_target_dir transfer_container docker_image "
     "docker_network_type docker_pull_policy docker_override_entrypoint docker_send_credentials",
     "SingularityImage ContainerImage DockerImage docker_image WantDocker WantContainer"},
    {"timed starts",
     "cron_minute cron_hour cron_day_of_month cron_month cron_day_of_week cron_prep_time cron_window deferral_time "
     "deferral_window deferral_prep_time next_job_start_delay",
     "CronMinute CronHour CronDayOfMonth CronMonth CronDayOfWeek DeferralTime"},
    {"commands before or after a job", "", "PreCmd PostCmd PreArgs PostArgs PreArguments PostArguments"},
    {"checkpointing",
     "checkpoint_exit_code transfer_checkpoint_files checkpoint_destination erase_output_and_error_on_restart",
     "SuccessCheckpointExitCode CheckpointExitCode WantFTOnCheckpoint"},
    {"credentials", "x509userproxy use_x509userproxy use_oauth_services use_scitokens scitokens_file send_credential",
     ""},
    {"transfers by URL", "output_destination transfer_plugins public_input_files aws_access_key_id_file", ""},
    {"concurrency limits", "concurrency_limits concurrency_limits_expr", "ConcurrencyLimits"},
    {"logs in other formats", "log_xml", ""},
    {"Java, grid or virtual machine jobs", "jar_files java_vm_args java_vm_arguments grid_resource vm_type", ""},
    {"scheduling groups", "want_parallel_scheduling_groups", "WantParallelSchedulingGroups"},
    {"this command",
     "noop_job noop_job_exit_code noop_job_exit_signal remote_initialdir encrypt_execute_directory stack_size "
     "remove_kill_sig hold_kill_sig periodic_vacate retry_request_memory retry_request_memory_max "
     "retry_request_memory_increase output_directory tool_daemon_cmd shell manifest manifest_dir cuda_version "
     "transfer_input transfer_output transfer_error",
     ""},
});

struct Index {
  std::vector<Command> commands{kHonoured.begin(), kHonoured.end()};
  std::vector<std::string_view> names;
  std::map<std::string, const Command*, IgnoringCase> by_spelling;

  Index() {
    for (const std::string_view name : words(kWithoutEffect)) commands.push_back({name, kIgnored});
    for (const Lack& lack : kLacks) {
      for (const std::string_view name : words(lack.commands))
        commands.push_back({name, kRefused, "", "", lack.feature});
    }
    for (const Command& command : commands) {
      names.push_back(command.name);
      std::string joined(command.name);
      by_spelling.emplace(joined, &command);
      std::erase(joined, '_');
      by_spelling.emplace(joined, &command);
      if (!command.attribute.empty()) by_spelling.emplace(command.attribute, &command);
      for (const std::string_view alias : words(command.aliases)) by_spelling.emplace(alias, &command);
    }
  }
};

const Index& index() {
  static const Index kIndex;
  return kIndex;
}

}  // namespace

const Command* find_command(std::string_view spelling) {
  const auto found = index().by_spelling.find(spelling);
  return found != index().by_spelling.end() ? found->second : nullptr;
}

const std::vector<std::string_view>& command_names() { return index().names; }

std::string_view feature_behind_attribute(std::string_view name) {
  for (const Lack& lack : kLacks) {
    for (const std::string_view attribute : words(lack.attributes)) {
      if (equal_ignoring_case(attribute, name)) return lack.feature;
    }
  }
  return {};
}

}  // namespace muster::submit
