"""Muster's queue beside tuned Slurm's, in turn on the same test hosts."""

import collections
import contextlib
import time

from figures import Bar, Chart, median_ms
from harness import Cluster, wait_until
from harness.slurm import start_slurm

NODES, CPUS = 4, 4
# Both run this, and it starts no other program.
JOB = '#!/bin/sh\nread host </proc/sys/kernel/hostname\necho "$1 $host" >>ran\n'


class Muster:
    submit_one = ["muster", "submit", "jobs.sub", "count=1"]
    listing = ["muster", "queue"]

    def __init__(self, hosts):
        self.head = hosts.head
        hosts.write("jobs.sub", "executable = job.sh\narguments = $(Process)\nqueue $(count)\n")
        hosts.write("gang.sub", "universe = parallel\nexecutable = job.sh\narguments = $(number)\nqueue\n")
        hosts.write("gate.sub", f"executable = /bin/sleep\narguments = 1d\nrequest_cpus = {CPUS}\nqueue {NODES}\n")
        self.head.run(["muster", "pool", "up", "-H", f"node[1-{NODES}]:{CPUS}"])

    def close_gate(self):
        """Returns the command that opens it."""
        gate = self.head.run(["muster", "submit", "--terse", "gate.sub"]).stdout.strip()
        wait_until(lambda: self.head.run([*self.listing, gate, "-af", "JobStatus"]).lines == ["2"] * NODES)
        return ["muster", "rm", gate]

    def queue(self, count, width):
        if width == 1:
            return self.head.run(["muster", "submit", "jobs.sub", f"count={count}"])
        self.head.run(f"seq 0 {count - 1} | xargs -I@ muster submit gang.sub machine_count={width} number=@")

    def is_empty(self):
        return not self.head.run([*self.listing, "-af", "ProcId"]).lines

    def close(self):
        self.head.run(["muster", "pool", "down"])


class Slurm:
    submit = "sbatch -Q -o /dev/null"
    submit_one = [*submit.split(), "job.sh", "0"]
    listing = ["squeue"]

    def __init__(self, hosts):
        self.head = start_slurm(hosts, CPUS, "MinJobAge=10").head
        hosts.write("gang.sh", '#!/bin/sh\nexec srun ./job.sh "$1"\n')

    def close_gate(self):
        return ["scancel", self.head.run(["salloc", "--no-shell", "--exclusive", "-N", NODES]).stderr.split()[4]]

    def queue(self, count, width):
        job = "job.sh" if width == 1 else f"-N {width} gang.sh"
        self.head.run(f"seq 0 {count - 1} | xargs -P 2 -n 1 {self.submit} {job}", timeout=600)

    def is_empty(self):
        return not self.head.run(["squeue", "-h"]).lines

    def close(self):
        """Its daemons end with the hosts."""


def jobs_per_second(hosts, scheduler, count, width):
    """From the command that frees every CPU to the last job's line."""
    ran = hosts.write("ran", "")
    open_gate = scheduler.close_gate()
    scheduler.queue(count, width)
    start = float(hosts.head.run(["bash", "-c", 'echo $EPOCHREALTIME; "$@" >&2', "bash", *open_gate]).stdout)
    wait_until(lambda: ran.read_bytes().count(b"\n") >= count * width, f"{count} jobs to run", timeout=600)
    seconds = ran.stat().st_mtime - start
    wait_until(scheduler.is_empty, "an empty queue")
    lines = ran.read_text().splitlines()
    hosts_of_job = collections.Counter(int(line.split()[0]) for line in set(lines))
    assert len(lines) == count * width and hosts_of_job == dict.fromkeys(range(count), width), \
        f"{type(scheduler).__name__} did not run each job once on each of {width} hosts"
    return count / seconds


def figures_of(kind, prefix, jobs, idle, runs):
    with contextlib.closing(Cluster(prefix, NODES)) as hosts:
        hosts.write("job.sh", JOB)
        with contextlib.closing(kind(hosts)) as scheduler:
            yield jobs_per_second(hosts, scheduler, jobs, 1)
            yield jobs_per_second(hosts, scheduler, jobs // 5, 2)
            scheduler.close_gate()
            time.sleep(0.5)  # For the daemons to finish what those jobs left them.
            yield median_ms(hosts.head, scheduler.submit_one, runs)
            scheduler.queue(idle - runs, 1)
            yield median_ms(hosts.head, scheduler.listing, runs)
            assert (hosts.work / "out").read_text().count("\n") > idle, f"{kind.__name__} did not list every job"


def measure(options):
    """jobs a second, a submit and a listing, beside tuned Slurm, on 4 hosts of 4 CPUs"""
    jobs, idle, runs = 1000 // options.shrink, 10_000 // options.shrink, 21
    labels = [("Queued one-CPU jobs", "jobs/s"), ("Queued two-host jobs", "jobs/s"), ("One submit", "ms"),
              (f"A listing of {idle:,} idle jobs", "ms")]
    columns = [list(figures_of(kind, options.prefix, jobs, idle, runs)) for kind in (Muster, Slurm)]
    for (label, unit), ours, theirs in zip(labels, *columns):
        yield Chart(label, unit, [Bar("Slurm, tuned", theirs, "Slurm"), Bar("muster", ours)])
