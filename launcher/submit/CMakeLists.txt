muster_library(submit PUBLIC muster_classad PRIVATE muster_os)
