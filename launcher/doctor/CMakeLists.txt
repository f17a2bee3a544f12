muster_library(doctor PUBLIC muster_hardware muster_pmix_server muster_client)
muster_program(muster-doctor libexec/muster muster_doctor)
