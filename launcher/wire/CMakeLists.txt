# The messages of a .proto file here, as a library.
function(muster_messages name)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb)
  add_custom_command(
    OUTPUT ${generated}.cc ${generated}.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR} launcher/wire/${name}.proto
    DEPENDS ${name}.proto)
  add_library(muster_${name}_messages STATIC ${generated}.cc)
  target_compile_options(muster_${name}_messages PRIVATE -w)
  target_include_directories(muster_${name}_messages SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
  target_link_libraries(muster_${name}_messages PUBLIC protobuf::libprotobuf-lite ${ARGN})
endfunction()

muster_messages(broker)
muster_library(wire PUBLIC muster_os muster_broker_messages PRIVATE OpenSSL::SSL)
muster_messages(pool muster_broker_messages)
muster_messages(control muster_pool_messages)
