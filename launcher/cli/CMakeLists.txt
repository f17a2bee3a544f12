muster_program(muster bin muster_os)
