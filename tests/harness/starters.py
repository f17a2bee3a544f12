"""One program, launched through any of Muster's starters, on a cluster whose nodes also form a pool."""

import contextlib
import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from .support import wait_until

ATTACHED = ("local", "ssh", "pool")
STARTERS = (*ATTACHED, "submit", "in-job")
POOL_PROGRAMS = {"muster-schedule", "muster-run", "muster-node", "muster-agent", "muster-keeper"}

# What tests/programs/mpi_fault.c can do to a rank: the job's exit code, and the cause in its report.
RANK_FAULTS = {
    "crash": (139, "was killed by SIGSEGV (Segmentation fault)"),
    "abort": (7, "called MPI_Abort with code 7"),
    "exit": (3, "exited with code 3"),
    "no-finalize": (1, "exited without calling MPI_Finalize"),
    "no-init": (1, "exited before MPI_Init, where the other ranks wait for it"),
}


class Rank(NamedTuple):
    host: str
    pid: int


def status_of(pid):
    """The fields of /proc/PID/stat from the state on. A process that has gone counts as a zombie."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return ["Z"]


def parent_of(pid):
    return int(status_of(pid)[1])


def wait_until_gone(pids):
    wait_until(lambda: all(status_of(pid)[0] in "ZX" for pid in pids), f"processes {pids} to end")


class Job:
    """`{gate}` in a command is a file that appears at open_gate()."""

    def __init__(self, site, name, starter, command, ranks, timeout, env):
        self.site, self.name, self.starter, self.size = site, name, starter, ranks
        self.gate = site.hosts.work / f"{name}.gate"
        command = [str(word).replace("{gate}", str(self.gate)) for word in command]
        limit = ["--timeout", str(timeout)] if timeout else []
        if starter == "local":
            words = ["run", "-n", ranks, "--oversubscribe", *limit, *command]
        elif starter in ATTACHED:
            words = ["run", "-H", f"node1:{ranks // 2},node2:{ranks // 2}", *limit, *command]
        else:
            words = ["submit", "--wait", "--terse", self._submit_file(command, limit)]
        pool = {} if starter in ("local", "ssh") else site.pool_env
        self.process = site.hosts.head.start(["muster", *words], env={**pool, **(env or {})})

    def _submit_file(self, command, limit):
        if self.starter == "submit":
            lines = [f"machine_count = {self.size}", *(f"allowed_execute_duration = {time}" for time in limit[1:])]
            script = f"exec {shlex.join(command)}"
        else:
            lines = ["machine_count = 2", f"request_cpus = {self.size // 2}"]
            script = shlex.join(["mpirun", *limit, *command])
        self.site.hosts.write(f"{self.name}.sh", f"#!/bin/sh\n{script}\n")
        return self.site.hosts.write(f"{self.name}.sub", "\n".join([
            "universe = parallel", f"executable = {self.name}.sh", "getenv = true", "should_transfer_files = no",
            f"output = {self.name}.out", f"error = {self.name}.err", f"log = {self.name}.log", *lines, "queue", ""]))

    def __repr__(self):
        return f"{self.name} through {self.starter}\nstdout:\n{self.stdout[-2000:]}\nstderr:\n{self.stderr[-4000:]}"

    def _read(self, ending):
        path = self.site.hosts.work / f"{self.name}.{ending}"
        return os.fsdecode(path.read_bytes()) if path.exists() else ""

    @property
    def stdout(self):
        return self.process.stdout if self.starter in ATTACHED else self._read("out")

    @property
    def stderr(self):
        """The ranks' and the launcher's."""
        return self._read("err") + self.process.stderr

    @property
    def log(self):
        return self._read("log")

    def open_gate(self):
        self.gate.touch()
        return self

    def wait(self, timeout=60):
        __tracebackhide__ = True
        return self.process.wait(timeout).returncode

    def await_output(self, pattern, count=1):
        def found():
            running = self.process.running
            matches = re.findall(pattern, self.stdout)
            assert running or len(matches) >= count, f"it ended before {pattern!r}: {self}"
            return matches if len(matches) >= count else None
        return wait_until(found, lambda: f"{count} of {pattern!r} from {self}", timeout=60)

    def ready_ranks(self):
        """In order, once each has printed "ready RANK HOST PID"."""
        lines = self.await_output(r"ready (\d+) (\S+) (\d+)\n", self.size)[:self.size]
        return [Rank(host, int(pid)) for _, host, pid in sorted(lines, key=lambda line: int(line[0]))]

    def leader(self):
        """The pid of the process that leads the ranks."""
        if self.starter in ATTACHED:
            return self.process.pid
        for process in self.site.hosts.processes():
            with contextlib.suppress(OSError):
                if self._is_led_by(process):
                    return process.pid
        raise AssertionError(f"nothing leads {self}")

    def _is_led_by(self, process):
        folder = Path(f"/proc/{process.pid}")
        if self.starter == "submit":
            files = (os.readlink(file) for file in (folder / "fd").iterdir())
            return process.name == "muster-leader" and any(file.endswith(f"/{self.name}.out") for file in files)
        return (process.name == "muster-run" and b"\0MUSTER_RANK=0\0" in b"\0" + (folder / "environ").read_bytes()
                and str(self.gate) in process.arguments)

    def remove(self):
        cluster = wait_until(lambda: self.process.stdout.strip(), "the job's number")
        self.site.hosts.head.run(["muster", "rm", cluster], env=self.site.pool_env)


class Site:
    """`hosts` is a Cluster of two nodes. Ranks are shared evenly between them, except by the local starter."""

    def __init__(self, hosts):
        self.hosts = hosts
        self.pool_env = {"MUSTER_POOL": hosts.alice.home / "site-pool"}
        self._job_count = 0
        hosts.head.run(["muster", "pool", "up", "-H", "node[1-2]:16"], env=self.pool_env)

    def start(self, starter, command, ranks=4, timeout=None, env=None):
        self._job_count += 1
        return Job(self, f"job{self._job_count}", starter, command, ranks, timeout, env)

    def leftovers(self):
        """All but the pool's daemons, and each node's spare agent with its folder."""
        found = []
        for host in self.hosts.hosts:
            processes, litter = host.processes(), host.litter()
            names = [process.name for process in processes]
            spares = 0 if host is self.hosts.head else 1
            if (names.count("muster-keeper") > spares or names.count("muster-agent") > 2 * spares
                    or names.count("muster-run") > 1 - spares or not POOL_PROGRAMS.issuperset(names)):
                found += processes
            if len(litter) > names.count("muster-keeper") or any(host.path("/dev/shm").glob("*/*host*")):
                found += litter
        return found

    def assert_clean(self):
        wait_until(lambda: not self.leftovers(), lambda: f"these to go: {self.leftovers()}")

    def close(self):
        self.hosts.head.run(["muster", "pool", "down"], env=self.pool_env)
        self.hosts.assert_clean()
