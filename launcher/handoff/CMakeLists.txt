muster_library(handoff PUBLIC muster_submit PRIVATE muster_accounting muster_command_line muster_htcondor muster_os
               muster_variables)
