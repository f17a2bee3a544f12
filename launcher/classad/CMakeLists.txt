muster_library(classad PUBLIC muster_rank_mapper PRIVATE nlohmann_json::nlohmann_json PkgConfig::pcre2)
