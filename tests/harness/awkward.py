"""Text that a submit file must carry to a job byte for byte, through any scheduler."""

ENVIRONMENT = {"LINES_": "one\ntwo\r\nEND OF JOB\n#SBATCH -N9", "SLASH": "end\\"}
# The number is the one that Muster first tries as a stand-in for $(Cluster).
COMMANDS = [
    """arguments = "'a  b' 'it''s' ""q"" $(DOLLAR)(x) `id` éÁ '$ENV(LINES_)' '' 1987654321 $ENV(SLASH)" """,
    """environment = "V='$ENV(LINES_) ""é"" $(DOLLAR)(y) $ENV(SLASH)'" """,
    """output = o "é" it's $(DOLLAR)(z)""",
]
OUTPUT = """o "é" it's $(z)"""
NAME = "show it's é"
SCRIPT = """#!/bin/sh\n[ $MUSTER_RANK != 0 ] || printf '<%s>' "$@" "$V"\n"""
WORDS = ["a  b", "it's", '"q"', "$(x)", "`id`", "éÁ", ENVIRONMENT["LINES_"], "", "1987654321", "end\\",
         ENVIRONMENT["LINES_"] + ' "é" $(y) end\\']
PRINTED = "".join(f"<{word}>" for word in WORDS).encode()
