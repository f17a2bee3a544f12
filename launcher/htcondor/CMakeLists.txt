muster_library(htcondor PUBLIC muster_classad muster_os)
