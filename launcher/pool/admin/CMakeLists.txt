muster_library(admin PUBLIC muster_client muster_daemon muster_usage
               PRIVATE muster_classad muster_command_line muster_ssh OpenSSL::Crypto)
target_include_directories(muster_admin SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
muster_program(muster-pool libexec/muster muster_admin)
