muster_library(cli PUBLIC muster_client PRIVATE muster_accounting muster_submit muster_command_line)
muster_program(muster bin muster_cli)
# spdlog exports a copy of one of fmt's functions, and would be loaded for it if it came first.
target_link_options(muster PRIVATE LINKER:--push-state,--no-as-needed,$<TARGET_LINKER_FILE:fmt::fmt>,--pop-state)
