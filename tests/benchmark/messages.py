"""MPI's own messages, between ranks that Muster and mpirun started, both with their defaults.

Each figure is the best run's. A virtual machine's cores move between sharing a cache and not, which doubles latency.
"""

import contextlib
import os

from figures import Bar, Chart
from harness import Cluster
from harness.programs import mpi_tool
from launchers import PEER_NAMES

SMALL, LARGE = 8, 1 << 20
CROWD = 4 * os.cpu_count()
# Where the ranks are, the options for that, and the rounds for each size of message.
# mpirun would bind the ranks of two test hosts to one real core.
PLACES = [("one host", ["-n", 2], {SMALL: 500_000, LARGE: 2000}),
          ("two hosts", ["-n", 2, "--host", "node1,node2", "--bind-to", "none"], {SMALL: 20_000, LARGE: 500}),
          (f"{CROWD} ranks on {os.cpu_count()} cores", ["-n", CROWD, "--oversubscribe"], {SMALL: 2000})]


def chart(title, peer, size, one_way_us):
    what, unit, (theirs, ours) = ("Latency of 8 bytes", "us", one_way_us) if size == SMALL else (
        "Bandwidth of 1 MB", "MB/s", [size / each for each in one_way_us])
    return Chart(f"{what}, {title}", unit, [Bar(peer, theirs, peer), Bar("muster-mpirun", ours)])


def measure(options):
    """latency and bandwidth once the ranks run, beside mpirun"""
    with contextlib.closing(Cluster(options.prefix, 2)) as hosts:
        for mpi in options.mpi:
            program = options.compile("pingpong", mpi)
            for place, words, sizes in PLACES:
                if "--oversubscribe" in words and not mpi.startswith("ompi"):
                    continue
                for size, rounds in sizes.items():
                    arguments = [*words, program, size, rounds // options.shrink]
                    launchers = (mpi_tool("mpirun", mpi), "muster-mpirun")
                    runs = [[float(hosts.head.run([launcher, *arguments]).stdout.split()[-1]) for launcher in launchers]
                            for _ in range(options.runs)]
                    yield chart(f"{mpi}, {place}", PEER_NAMES[mpi], size, list(map(min, zip(*runs))))
