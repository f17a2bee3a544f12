muster_library(cli PUBLIC muster_client PRIVATE muster_submit muster_command_line)
muster_program(muster bin muster_cli)
