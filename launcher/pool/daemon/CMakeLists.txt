muster_library(daemon PUBLIC muster_pool muster_pool_messages PRIVATE spdlog::spdlog)
