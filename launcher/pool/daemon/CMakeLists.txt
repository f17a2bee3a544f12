muster_library(daemon PUBLIC muster_pool muster_pool_messages PRIVATE spdlog::spdlog_header_only fmt::fmt-header-only)
