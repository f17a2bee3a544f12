"""Launches, from the command's start to its exit. Every hello must print the right ranks on the right hosts."""

import contextlib
import os
import re
import statistics
import time

from figures import Bar, Chart, check_hello
from harness import Cluster
from launchers import muster, peers, services, srun, warm_prrte

# Timed from inside the host, so that the cost of entering it is left out.
TIMED = 'start=$EPOCHREALTIME; "$@" || exit; echo " $start $EPOCHREALTIME" >&2'
TIME_LIMIT = 20
# Lets one run's daemons finish their work before the next is timed.
PAUSE = 0.1


class Row:
    def __init__(self, hosts, shape, launcher, hello):
        self.hosts, self.shape, self.launcher, self.hello = hosts, shape, launcher, hello
        self.times = {"hello": [], "true": []}
        self.fault = None

    def launch(self, program):
        """Returns the milliseconds, and what the ranks printed."""
        launcher = self.launcher
        output = self.hosts.write(launcher.output_file, "") if launcher.output_file else None
        time.sleep(PAUSE)
        result = self.hosts.head.run(["bash", "-c", TIMED, "bash", *launcher.command(program)], user=launcher.user,
                                     env=launcher.env, timeout=TIME_LIMIT)
        start, end = map(float, result.stderr.split()[-2:])
        return (end - start) * 1000, output.read_text() if output else result.stdout

    def warm_up(self):
        """/bin/true cannot say where it ran, so hostname does for it."""
        if not self.launcher.hello_only:
            printed = self.launch("/bin/hostname")[1]
            assert sorted(printed.split()) == sorted(self.shape.host_of_each_rank), f"wrong hosts:\n{printed}"
        self.launch(self.hello)

    def measure(self):
        elapsed, printed = self.launch(self.hello)
        check_hello(printed, self.shape.host_of_each_rank)
        self.times["hello"].append(elapsed)
        if not self.launcher.hello_only:
            self.times["true"].append(self.launch("/bin/true")[0])

    def attempt(self, step):
        try:
            if not self.fault:
                step(self)
        except AssertionError as error:
            if self.launcher.label.startswith("muster"):
                raise
            self.fault = str(error)

    def bar(self, work):
        return Bar(self.launcher.label, statistics.median(self.times[work]), self.launcher.peer)


def floor(hosts, shape, hello):
    """No launcher can take less than the ranks' own CPU time, spread over the cores that they can use."""
    used = hosts.head.run(["muster", "history", "-constraint", f'regexp("{hello}", Args ?: Arguments)', "-af",
                           "RemoteUserCpu + RemoteSysCpu"]).lines
    cores = min(shape.ranks, os.cpu_count())
    return [Bar("floor: the ranks' CPU / cores", statistics.median(map(float, used)) * 1000 / cores)] if used else []


def charts(shape, rows, floors):
    good = [row for row in rows if not row.fault]
    for mpi in floors:
        if bars := [row.bar("hello") for row in good if row.launcher.mpi == mpi]:
            yield Chart(f"MPI hello, {mpi}, {shape} ranks", "ms", bars + floors[mpi])
    # /bin/true is the same whatever the MPI library, so each launcher is shown at its best.
    fastest_last = sorted((row.bar("true") for row in good if row.times["true"]), key=lambda bar: -bar.value)
    if bars := list({bar.label: bar for bar in fastest_last}.values()):
        yield Chart(f"/bin/true, {shape} ranks", "ms", bars)
    for row in rows:
        if row.fault:
            yield f"FAILED: {row.launcher.label} with {row.launcher.mpi}: {row.fault[:300]}"


def benchmark(shape, hellos, options):
    with_slurm = bool(re.search(options.only, "srun, tuned"))
    with contextlib.closing(Cluster(options.prefix, shape.nodes)) as hosts, services(hosts, shape, with_slurm):
        rows = [Row(hosts, shape, launcher, hello) for mpi, hello in hellos.items()
                for launcher in (*peers(hosts, shape, mpi), *warm_prrte(hosts, shape, mpi),
                                 *srun(hosts, shape, mpi), *muster(hosts, shape, mpi))
                if re.search(options.only, launcher.label)]
        for step in [Row.warm_up] + [Row.measure] * options.runs:
            for row in rows:
                row.attempt(step)
        floors = {mpi: floor(hosts, shape, hello) if shape.nodes else [] for mpi, hello in hellos.items()}
    return charts(shape, rows, floors)


def measure(options):
    """MPI hello and /bin/true, beside mpirun, Hydra, PRRTE and srun"""
    hellos = {mpi: options.compile("mpihello", mpi) for mpi in options.mpi}
    for shape in options.shape:
        yield from benchmark(shape, hellos, options)
