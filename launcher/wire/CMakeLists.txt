muster_messages(broker)
muster_library(wire PUBLIC muster_os muster_broker_messages PRIVATE OpenSSL::SSL)
muster_messages(pool muster_broker_messages)
muster_messages(control muster_pool_messages)
muster_messages(transfer)
muster_messages(tree muster_broker_messages)
muster_messages(job muster_mpi_messages muster_transfer_messages muster_tree_messages)

# Apart from the rest, so that a program with only local links does not load OpenSSL.
set_source_files_properties(secure_link.cpp tls.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
