muster_library(node PUBLIC muster_daemon muster_wire muster_hardware muster_variables muster_classad)
muster_program(muster-node libexec/muster muster_node)
