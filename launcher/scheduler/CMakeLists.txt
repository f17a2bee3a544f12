add_subdirectory(core)
muster_library(scheduler PUBLIC muster_scheduling muster_daemon muster_wire PRIVATE muster_submit SQLite3::SQLite3)
muster_program(muster-scheduler libexec/muster muster_scheduler)
