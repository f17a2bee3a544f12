muster_library(run PUBLIC muster_command_line muster_htcondor muster_pool muster_starters muster_submit muster_variables
               PRIVATE muster_meter muster_pool_messages)
muster_program(muster-run libexec/muster muster_run)
muster_bundled(muster-run)
