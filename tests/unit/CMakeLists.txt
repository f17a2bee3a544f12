find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Tests spend their time being compiled, not being run.
add_compile_options(-O0)
muster_add_subfolders()
