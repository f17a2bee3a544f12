# `cpack` in the build folder makes a .deb.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME muster)
set(CPACK_PACKAGE_CONTACT "The Muster maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "launcher and scheduler for MPI jobs")
set(CPACK_PACKAGE_DESCRIPTION "Muster reserves slots on distinct hosts and starts one MPI world across them.
It reads HTCondor submit files and mpirun command lines, and runs on one
machine, over SSH, as a pool, or inside HTCondor and Slurm jobs.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/FinishPackage.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openssh-client)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, libopenmpi-dev | libmpich-dev")
include(CPack)
