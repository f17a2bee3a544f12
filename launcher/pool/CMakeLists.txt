muster_library(pool PUBLIC muster_os)
