muster_library(command_line PUBLIC muster_usage
               PRIVATE muster_variables Boost::program_options nlohmann_json::nlohmann_json)
