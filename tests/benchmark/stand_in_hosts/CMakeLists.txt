add_executable(stand-in-hosts main.cpp)
target_link_libraries(stand-in-hosts PRIVATE muster_pool muster_pool_messages muster_wire)
set_target_properties(stand-in-hosts PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
