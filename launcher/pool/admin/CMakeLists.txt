muster_library(admin PUBLIC muster_client muster_daemon muster_usage
               PRIVATE muster_classad muster_command_line muster_ssh OpenSSL::Crypto tomlplusplus::tomlplusplus)
muster_program(muster-pool libexec/muster muster_admin)
