function(muster_script name destination)
  configure_file(${name} ${PROJECT_BINARY_DIR}/${destination}/${name} COPYONLY)
  install(PROGRAMS ${name} DESTINATION ${destination})
endfunction()

muster_script(muster-mpirun bin)
muster_script(muster-job-wrapper bin)
muster_script(muster-bundle libexec/muster)
muster_script(muster-rsh libexec/muster)

install(DIRECTORY systemd/ DESTINATION lib/systemd/system)
# A copy and not a link, since it goes by its name after HTCondor has sent it on alone.
configure_file(muster-mpirun ${PROJECT_BINARY_DIR}/bin/muster-openmpiscript COPYONLY)
install(PROGRAMS muster-mpirun DESTINATION bin RENAME muster-openmpiscript)

# First on every job's PATH.
set(wrappers ${PROJECT_BINARY_DIR}/libexec/muster/bin)
file(MAKE_DIRECTORY ${wrappers})
foreach(name mpirun mpiexec)
  file(CREATE_LINK ../../../bin/muster-mpirun ${wrappers}/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${wrappers} DESTINATION libexec/muster)
