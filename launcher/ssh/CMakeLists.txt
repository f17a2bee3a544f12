muster_library(ssh PUBLIC muster_os PRIVATE PkgConfig::ssh2 OpenSSL::Crypto Threads::Threads)
