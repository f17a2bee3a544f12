set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
set(Protobuf_USE_STATIC_LIBS ${MUSTER_STATIC_RUNTIME})
unset(Protobuf_LITE_LIBRARY_RELEASE CACHE)  # Found again, since the option may have changed.
unset(Protobuf_LITE_LIBRARY_DEBUG CACHE)
unset(Protobuf_LITE_LIBRARY CACHE)
find_package(Protobuf REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
# Its headers hold all of its code, and its CMake package would add a shared library.
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(pmix REQUIRED IMPORTED_TARGET pmix)
# They would put its folder before that of a bundle. CMake adds it again, after.
set_property(TARGET PkgConfig::pmix PROPERTY INTERFACE_LINK_OPTIONS "")
pkg_check_modules(ssh2 REQUIRED IMPORTED_TARGET libssh2)
