"""One rank on each of many test hosts.

All hosts share this machine's cores, so the time per host is mostly their own work: sshd's, and the ranks' start-up.
The leader's CPU is that of `muster run`, which over SSH includes its side of each login.
"""

import contextlib

from figures import Figure, check_hello, timed
from harness import Cluster

COUNTS = (25, 50, 100, 200)
TIME_LIMIT = 300


def launch(hosts, way, count, hello):
    command = f"muster run -H 'node[1-{count}]'"
    names = [f"node{rank + 1}" for rank in range(count)]
    places = hosts.head.run(f"{command} sh -c 'echo $MUSTER_RANK $HOSTNAME'", env={"HOSTNAME": "head"},
                            timeout=TIME_LIMIT)
    assert sorted(places.lines) == sorted(f"{rank} {name}" for rank, name in enumerate(names)), places
    for work, program in (("/bin/true", "/bin/true"), ("MPI hello", hello)):
        result, wall, cpu = timed(hosts.head, f"{command} {program}", timeout=TIME_LIMIT)
        check_hello(result.stdout, names if program == hello else [])
        yield Figure(f"{count} hosts {way}, {work}: time per host", wall * 1000 / count, "ms")
        yield Figure(f"{count} hosts {way}, {work}: leader's CPU per host", cpu * 1000 / count, "ms")


def measure(options):
    """real launches on 25 to 200 hosts, over SSH and on a pool"""
    hello = options.compile("mpihello", "ompi4")
    counts = sorted({max(count // options.shrink, 2) for count in COUNTS})
    with contextlib.closing(Cluster(options.prefix, counts[-1])) as hosts:
        hosts.head.env["MUSTER_POOL"] = hosts.work / "pool"
        for count in counts:
            yield from launch(hosts, "over SSH", count, hello)
        hosts.head.run(["muster", "pool", "up", "-H", f"node[1-{counts[-1]}]:1"], timeout=TIME_LIMIT)
        for count in counts:
            yield from launch(hosts, "on a pool", count, hello)
        hosts.head.run(["muster", "pool", "down"], timeout=TIME_LIMIT)
        hosts.assert_clean()
