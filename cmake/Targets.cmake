# A folder is a library, made of every source in it but main.cpp. Its links say what it may touch.
function(muster_library name)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(muster_${name} STATIC ${sources})
  target_include_directories(muster_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(muster_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# A folder's main.cpp. The build tree has the layout of the installed one, so programs find each other in both.
function(muster_program name destination)
  add_executable(${name} main.cpp ${MUSTER_SANITIZER_OPTIONS})
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${destination}
                                           INSTALL_RPATH_USE_LINK_PATH ON)
  # Otherwise CMake pads the search path with an empty entry, and libraries would be looked for in the current folder.
  set_target_properties(${name} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  if(MUSTER_STATIC_RUNTIME)
    # It must then load no other C++ library, which would bring a second runtime.
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc)
    # The runtime's own debug information can be five times the program.
    target_link_options(${name} PRIVATE $<$<CONFIG:Release>:LINKER:--strip-debug>)
  endif()
  install(TARGETS ${name} DESTINATION ${destination})
endfunction()

# The GoogleTest program of a folder under tests/unit.
function(muster_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock_main rapidcheck)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit TIMEOUT 60
                       ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

function(muster_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# The messages of this folder's NAME.proto, as a library. The other arguments are the libraries of its imports.
function(muster_messages name)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb)
  add_custom_command(
    OUTPUT ${generated}.cc ${generated}.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto
    DEPENDS ${name}.proto)
  add_library(muster_${name}_messages STATIC ${generated}.cc)
  target_compile_options(muster_${name}_messages PRIVATE -w)
  target_include_directories(muster_${name}_messages SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
  target_link_libraries(muster_${name}_messages PUBLIC protobuf::libprotobuf-lite ${ARGN})
endfunction()

# A program that travels in the bundle finds its libraries beside it. Unlike RUNPATH, RPATH serves their needs too.
function(muster_bundled name)
  set_target_properties(${name} PROPERTIES BUILD_RPATH "$ORIGIN/lib" INSTALL_RPATH "$ORIGIN/lib")
  target_link_options(${name} PRIVATE LINKER:--disable-new-dtags)
endfunction()
