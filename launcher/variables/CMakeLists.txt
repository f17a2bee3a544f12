muster_library(variables PUBLIC muster_os)
