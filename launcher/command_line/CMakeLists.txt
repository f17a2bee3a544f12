muster_library(command_line PUBLIC muster_rank_mapper PRIVATE muster_os Boost::program_options nlohmann_json::nlohmann_json)
