"""Lines of 100 bytes into a pipe, whose reader checks each. The rate is of the whole command, launch included."""

import contextlib

from figures import Bar, Chart, Figure, medians, timed
from harness import Cluster
from harness.programs import mpi_tool
from launchers import TUNED_SSH

RANKS = 4
LINE_BYTES = 100
PLACES = {"4 hosts": "node1,node2,node3,node4", "one machine": "head:4"}


def measure(options):
    """4 ranks x 100 MB of output, beside Hydra"""
    program = options.compile("lines", None)
    lines = 100_000_000 // LINE_BYTES // options.shrink
    with contextlib.closing(Cluster(options.prefix, RANKS)) as hosts:
        hosts.alice.write(hosts.alice.home / ".ssh/config", TUNED_SSH)

        def run(launcher):
            """Returns the MB/s, and the lines that did not come whole and in order."""
            result, wall, _ = timed(hosts.head, f"{launcher} {program} write {lines} | {program} check {RANKS}")
            size, good = map(int, result.stdout.split())
            assert not launcher.startswith("muster") or size == good * LINE_BYTES == RANKS * lines * LINE_BYTES, result
            return size / 1e6 / wall, RANKS * lines - good

        bare = f"seq 0 {RANKS - 1} | xargs -P {RANKS} -I@ env PMI_RANK=@"
        floor, _ = medians(run(bare) for _ in range(options.runs))
        yield Figure("No launcher: the ranks write into the pipe", floor, "MB/s")
        for label, place in PLACES.items():
            theirs, torn, ours, _ = medians((*run(f"{mpi_tool('mpirun', 'mpich5')} -n {RANKS} -hosts {place}"),
                                             *run(f"muster run -H {place}")) for _ in range(options.runs))
            yield Chart(f"Output on {label}", "MB/s", [Bar("Hydra 5", theirs, "Hydra"), Bar("muster run", ours)])
            yield Figure("  lines that Hydra tore, where Muster tore none", torn, "lines")
