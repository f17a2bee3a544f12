muster_messages(mpi)
muster_library(pmix_server PUBLIC muster_rank_mapper muster_mpi_messages PRIVATE PkgConfig::pmix PkgConfig::hwloc)
