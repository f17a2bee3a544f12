muster_library(starters PUBLIC muster_leader PRIVATE muster_ssh)
