muster_library(usage PUBLIC muster_os)
