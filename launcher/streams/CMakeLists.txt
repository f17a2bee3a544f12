muster_library(streams PUBLIC muster_os PRIVATE Threads::Threads)
