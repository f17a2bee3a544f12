add_executable(oracle_driver driver.cpp)
target_link_libraries(oracle_driver PRIVATE muster_submit muster_os)
set_target_properties(oracle_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/oracle)
