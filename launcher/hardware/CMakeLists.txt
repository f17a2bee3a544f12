muster_library(hardware PUBLIC muster_os PkgConfig::hwloc)
