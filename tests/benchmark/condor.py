"""MPI hello in a real HTCondor pool, from the start of the job's last node to the end of node 0, which ends the job."""

import contextlib

from figures import Bar, Chart, medians
from harness import Cluster, peer
from harness.condor import CondorPool
from launchers import TUNED_MPI

NODES = 2
TIMER = """#!/bin/bash
echo $EPOCHREALTIME >>starts
"$@" || exit
[[ $_CONDOR_PROCNO != 0 ]] || echo $EPOCHREALTIME >end
"""


def hello_ms(pool, name, script, settings, hello):
    variables = " ".join(f"{key}={value}" for key, value in settings.items())
    job = pool.submit(name, [f"executable = {script}", f"arguments = {hello}", f"machine_count = {NODES}",
                             "getenv = PATH", f'environment = "{variables}"'])
    assert job.wait() == 0 and job.read("out").count(f"out of {NODES} processors") == NODES, job.read("err")
    return (float(job.read("end")) - max(map(float, job.read("starts").split()))) * 1000


def measure(options):
    """muster-openmpiscript beside HTCondor's openmpiscript"""
    with contextlib.closing(Cluster(options.prefix, NODES)) as hosts:
        script = next(peer("condor-python").rglob("openmpiscript"))
        scripts = [(hosts.write("openmpiscript", script.read_bytes()), TUNED_MPI),
                   (options.prefix / "bin/muster-openmpiscript", {})]
        hello = hosts.write("mpihello", options.compile("mpihello", "ompi4").read_bytes(), 0o755)
        pool = CondorPool(hosts, cpus=1, settings=f"OPENMPI_INSTALL_PATH = /usr\nUSER_JOB_WRAPPER = "
                                                  f"{hosts.write('timer', TIMER)}")
        theirs, ours = medians([hello_ms(pool, f"job{run}.{row}", *each, hello) for row, each in enumerate(scripts)]
                               for run in range(options.runs))
    yield Chart(f"MPI hello in HTCondor, {NODES} x 1 ranks", "ms",
                [Bar("openmpiscript, tuned", theirs, "openmpiscript"), Bar("muster-openmpiscript", ours)])
