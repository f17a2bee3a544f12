muster_library(os PUBLIC muster_rank_mapper PRIVATE Boost::headers Threads::Threads)
target_compile_definitions(muster_os PUBLIC MUSTER_VERSION="${PROJECT_VERSION}")
