"""What the tests of pools share."""

import json
import os
import signal

from harness import wait_until


class Pool:
    """The `muster` command of one account on one host."""

    def __init__(self, host, user="alice"):
        self.host, self.user = host, user
        self._files = 0

    def __call__(self, *arguments, **options):
        __tracebackhide__ = True
        return self.host.run(["muster", *arguments], user=self.user, **options)

    def fails(self, code, *arguments, **options):
        """Returns the message."""
        __tracebackhide__ = True
        result = self(*arguments, check=False, **options)
        assert result.returncode == code, result
        return result.stderr

    def job_file(self, script, *lines, queue=1):
        self._files += 1
        name = f"{self.user}-{self._files}"
        self.host.write(f"{name}.sh", f"#!/bin/sh\n{script}\n", mode=0o755)
        self.host.write(f"{name}.sub", "\n".join([f"executable = {name}.sh", *lines, f"queue {queue}", ""]))
        return f"{name}.sub"

    def submit(self, script, *lines, queue=1):
        return self("submit", "--terse", self.job_file(script, *lines, queue=queue)).stdout.strip()

    def ads(self, table, *arguments):
        return json.loads(self(table, *arguments, "--json").stdout)

    def values(self, table, *expressions):
        return self(table, "-af", *expressions).lines

    def read(self, name):
        path = self.host.work / name
        return path.read_text() if path.exists() else ""

    def await_lines(self, name, count=1):
        wait_until(lambda: len(self.read(name).splitlines()) >= count, f"{count} lines in {name}")
        return self.read(name).splitlines()

    def open_gate(self):
        self.host.write("gate", "")


# A job that says where it has started, and then runs until the test opens the gate.
GATED = "hostname >> started; until test -e gate; do sleep 0.05; done"


def gang(count, *lines):
    return ["universe = parallel", f"machine_count = {count}", *lines]


def kill(host, program):
    """Kills a daemon of a test host, and waits until it has gone."""
    def running():
        return [process.pid for process in host.processes() if process.name == program[:15]]

    pids = running()
    assert pids, f"no {program} is running"
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not set(pids) & set(running()), f"{program} to die")


class Services:
    """A pool that is run as the systemd units run it: each daemon in the foreground, and no SSH."""

    def __init__(self, hosts, user, settings):
        self.hosts, self.pool = hosts, Pool(hosts.head, user)
        hosts.head.env["MUSTER_POOL"] = hosts.work / "pool"
        hosts.write("pool.toml", f"port = 9620\n{settings}")
        self.start_scheduler()

    def start_scheduler(self):
        self.scheduler = self._start(self.hosts.head, "up --foreground --config pool.toml", "is running")

    def join(self, host, key="pool/key", expecting="joined"):
        return self._start(self.hosts[host], f"join head:9620 --key {key}", expecting)

    def _start(self, host, arguments, expecting):
        daemon = host.start(f"exec muster pool {arguments}", user=self.pool.user, env={"DAEMON_ONLY": "1"})
        wait_until(lambda: expecting in daemon.stderr, lambda: f"'{expecting}' in {daemon.stderr}")
        return daemon


def pool_of(host, *settings, top=""):
    """A pool of one simulated host, which has these settings."""
    host.write("pool.toml", "\n".join([top, "[[hosts]]", 'names = "a"', "simulate = true", *settings, ""]))
    pool = Pool(host)
    pool("pool", "up", "--config", "pool.toml")
    return pool
