# It is loaded into users' programs, so it brings no C++ library and no sanitizer with it.
add_library(muster-visible-cpus MODULE visible_cpus.c)
target_compile_options(muster-visible-cpus PRIVATE -fno-sanitize=all)
target_link_options(muster-visible-cpus PRIVATE -fno-sanitize=all)
set_target_properties(muster-visible-cpus PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/muster)
install(TARGETS muster-visible-cpus DESTINATION libexec/muster)
