if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Muster needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}; "
                      "name a newer one in CC and CXX, and use a new build folder")
endif()

set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and scanning would turn off unity builds.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Compiling a folder as one file is three times faster from scratch. Other build types keep small rebuilds quick.
if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# It takes a source that the folder's one file includes for a header.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fstack-protector-strong)
if(MUSTER_WERROR)
  add_compile_options(-Werror)
endif()

# Each shared library costs start-up time, so a program loads only those that it calls.
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(LINKER:--as-needed LINKER:--gc-sections)

# A cluster's hosts often have an older C++ runtime than the compiler's. And a launch starts three programs in a row,
# each of which would take a millisecond to load it.
include(CMakeDependentOption)
cmake_dependent_option(MUSTER_STATIC_RUNTIME "Link libstdc++ and protobuf into the programs" ON
                       "NOT MUSTER_SANITIZE" OFF)

if(MUSTER_SANITIZE)
  add_compile_options(-fsanitize=${MUSTER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  # GCC's shared runtimes do not agree on where reports go.
  add_link_options(-fsanitize=${MUSTER_SANITIZE} "$<$<CXX_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
  if(MUSTER_SANITIZER_LOGS)
    configure_file(cmake/sanitizer_options.c.in sanitizer_options.c @ONLY)
    set(MUSTER_SANITIZER_OPTIONS ${PROJECT_BINARY_DIR}/sanitizer_options.c)
  endif()
endif()
