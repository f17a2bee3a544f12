muster_unit_tests(scheduler muster_scheduling)

add_executable(scheduler-scale scale/main.cpp)
target_link_libraries(scheduler-scale PRIVATE muster_scheduling)
set_target_properties(scheduler-scale PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
