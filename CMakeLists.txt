cmake_minimum_required(VERSION 4.4)
project(Muster VERSION 0.1.0 DESCRIPTION "An MPI-aware parallel-universe launcher" LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(BUILD_TESTING "Build the tests" ON)
option(MUSTER_WERROR "Treat warnings as errors" OFF)
set(MUSTER_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
set(MUSTER_SANITIZER_LOGS "" CACHE PATH "A folder for the sanitizers' reports, in place of standard error")

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(rank_mapper)
add_subdirectory(pmix_server)
add_subdirectory(launcher)
add_subdirectory(scripts)

install(DIRECTORY docs examples DESTINATION share/doc/muster)
install(PROGRAMS examples/script.sh DESTINATION share/doc/muster/examples)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/muster)
include(cmake/Package.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
