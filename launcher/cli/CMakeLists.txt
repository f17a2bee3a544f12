muster_library(cli PUBLIC muster_client muster_usage
               PRIVATE muster_accounting muster_handoff muster_submit muster_command_line)
muster_program(muster bin muster_cli)

# The program writes its own man pages and completion scripts.
set(share ${PROJECT_BINARY_DIR}/share)
add_custom_command(OUTPUT ${share}/man/man1/muster.1 COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}/man
                   COMMAND muster __share ${share} DEPENDS muster)
add_custom_target(muster-manuals ALL DEPENDS ${share}/man/man1/muster.1)
install(DIRECTORY ${share}/ DESTINATION share)
