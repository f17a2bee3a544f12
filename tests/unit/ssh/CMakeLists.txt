muster_unit_tests(ssh muster_ssh)

add_executable(ssh-driver driver/main.cpp)
target_link_libraries(ssh-driver PRIVATE muster_ssh)
set_target_properties(ssh-driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
