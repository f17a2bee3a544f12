"""What a very large world costs its leader, one agent and one rank.

One host is real, with real MPI ranks that start and end. The others, of 128 ranks each, are played by big_world/, and
add 100 bytes a rank to the first fence. The agent's memory is its peak, with the shared store; a rank's is its own.
"""

import contextlib
import re
import statistics

from figures import Figure, median_ms
from harness import Cluster
from harness.programs import BUILD

CASES = {
    "Open MPI 4": ("ompi4", {}),
    "Open MPI 4, hash store": ("ompi4", {"MUSTER_PMIX_STORE": "hash"}),
    "Open MPI 4, shared store": ("ompi4", {"MUSTER_PMIX_STORE": "shared"}),
    "Open MPI 5": ("ompi5", {}),
}


def measure(options):
    """mapping a million ranks, and one real host in a world of 100,000 ranks"""
    ranks, real_ranks, prefix = 100_000 // options.shrink, 4, options.prefix
    with contextlib.closing(Cluster(prefix, 0)) as hosts:
        count = 10_000 // options.shrink
        dry_run = ["muster", "run", "--dry-run", "-H", f"node[1-{count}]:100", "true"]
        mapping = median_ms(hosts.head, dry_run, options.runs)
        assert f"-{count * 100 - 1}," in (hosts.work / "out").read_text()
        yield Figure(f"mapping {count * 100:,} ranks", mapping, "ms")
        driver = hosts.write("big-world", (BUILD / "tests/big-world").read_bytes(), 0o755)
        for case, (mpi, env) in CASES.items():
            program = options.compile("mpi_cost", mpi)
            result = hosts.head.run([driver, prefix / "libexec/muster/muster-agent", ranks, real_ranks, program],
                                    env=env, timeout=300)
            assert result.lines.count(f"size {ranks}") == real_ranks and "PMIX" not in result.stderr, result
            hosts.assert_clean()
            for part, summary in (("leader", max), ("agent", max), ("rank", statistics.mean)):
                times, sizes = zip(*re.findall(rf"{part} (\d+) ms (\d+) kB", result.stdout))
                yield Figure(f"{ranks:,} ranks, {case}: {part}'s CPU", summary(map(int, times)), "ms")
                yield Figure(f"{ranks:,} ranks, {case}: {part}'s memory", summary(map(int, sizes)) / 1000, "MB")
