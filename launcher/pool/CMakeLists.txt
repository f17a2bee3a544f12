muster_library(pool PUBLIC muster_os)
muster_add_subfolders()
