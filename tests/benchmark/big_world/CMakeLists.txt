add_executable(big-world main.cpp pretend_agent.cpp)
target_link_libraries(big-world PRIVATE muster_pmix_server muster_run PkgConfig::pmix)
set_target_properties(big-world PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
