"""The real scheduler with many hosts, many jobs and a long history."""

import contextlib
import sqlite3
import statistics
import time
from pathlib import Path

from figures import Figure, median_ms
from harness import Cluster, wait_until
from harness.programs import BUILD

PORT = 9620
RUNS = 21
DAEMONS = {"scheduler": "muster-schedule", "node daemon": "muster-node"}


@contextlib.contextmanager
def one_machine(prefix):
    with contextlib.closing(Cluster(prefix, 0)) as hosts:
        hosts.head.env["MUSTER_POOL"] = hosts.work / "pool"
        hosts.write("job.sub", "executable = /bin/true\narguments = $(Process)\nqueue $(count:1)\n")
        yield hosts.head


def muster(head, *arguments):
    return head.run(["muster", *arguments], timeout=600)


def proc_file(head, daemon, name):
    [pid] = [process.pid for process in head.processes() if process.name == DAEMONS[daemon]]
    return Path(f"/proc/{pid}/{name}").read_text()


def megabytes(head, daemon, field="RssAnon"):
    """Without a `field`, what is its own and no library's."""
    return int(proc_file(head, daemon, "status").split(f"{field}:")[1].split()[0]) / 1024


def cpu_ms(head, daemon):
    return int(proc_file(head, daemon, "schedstat").split()[0]) / 1e6


def start_large_pool(head, count, tls):
    """One real CPU, and `count` hosts that have a scheduler's real links and run nothing."""
    head.write("pool.toml", f'port = {PORT}\n[[hosts]]\nnames = "real"\ncpus = 1\n'
                            f'[[hosts]]\nnames = "host[1-{count}]"\n')
    stand_ins = head.write("stand-in-hosts", (BUILD / "tests/stand-in-hosts").read_bytes(), 0o755)
    scheduler = head.start("exec muster pool up --foreground --config pool.toml")
    wait_until(lambda: "is running" in scheduler.stderr, lambda: scheduler.stderr)
    head.start(f"exec muster pool join 127.0.0.1:{PORT} --key pool/key --name real")
    others = head.start([stand_ins, count, "pool", PORT if tls else 0])
    wait_until(lambda: scheduler.stderr.count(" joined") == count + 1, lambda: others.stderr, timeout=120)


def large_pool(options, tls=False):
    """10,000 busy hosts and 100,000 idle jobs"""
    hosts, idle, turns = 10_000 // options.shrink, 100_000 // options.shrink, 200
    with one_machine(options.prefix) as head:
        start_large_pool(head, hosts, tls)
        head.write("gate.sub", 'executable = /bin/sleep\narguments = 1d\nrequirements = Machine == "real"\nqueue\n')
        gate = muster(head, "submit", "--terse", "gate.sub").stdout.strip()
        # Its leader gives up on the stand-ins after two minutes, and until then the pool is full.
        muster(head, "submit", "job.sub", "universe=parallel", f"machine_count={hosts}", "request_cpus=4")
        wait_until(lambda: muster(head, "queue", "-af", "JobStatus").lines == ["2", "2"])
        head.write("clock.sh", "#!/bin/bash\necho $EPOCHREALTIME >>starts\n")
        head.write("clock.sub", f"executable = clock.sh\nqueue {turns}\n")
        clocks = muster(head, "submit", "--terse", "clock.sub").stdout.strip()

        where = f"{hosts:,} {'TLS' if tls else 'simulated'} hosts"
        submit = ["muster", "submit", "--terse", "job.sub"]
        yield Figure(f"{where}: submitting `queue {idle}`", median_ms(head, [*submit, f"count={idle}"], 1), "ms")
        many = (head.work / "out").read_text().strip()
        where += f", {idle:,} idle jobs"
        yield Figure(f"{where}: one submit", median_ms(head, submit, RUNS), "ms")
        last = (head.work / "out").read_text().strip()
        new_kinds = [median_ms(head, [*submit, f"request_memory={size}"], 1) for size in range(1, 10)]
        yield Figure(f"{where}: a submit of a new kind", statistics.median(new_kinds), "ms")
        for command in (["why", last], ["queue"], ["status"]):
            yield Figure(f"{where}: {command[0]}", median_ms(head, ["muster", *command], 3), "ms")
        muster(head, "rm", gate)
        muster(head, "wait", clocks)
        yield Figure(f"{where}: the scheduler's peak", megabytes(head, "scheduler", "VmHWM"), "MB")
        starts = [float(line) for line in (head.work / "starts").read_text().split()]
        assert len(starts) == turns and muster(head, "queue", "2", "-af", "JobStatus").lines == ["2"]
        yield Figure(f"{where}: one job's start to the next's",
                     statistics.median(later - earlier for earlier, later in zip(starts, starts[1:])) * 1000, "ms")
        for verb in ("hold", "release", "rm"):
            yield Figure(f"{where}: {verb}, of them all", median_ms(head, ["muster", verb, many], 1), "ms")


def large_pool_with_tls(options):
    """the same, with the hosts linked by TLS"""
    return large_pool(options, tls=True)


def fill_history(path, count):
    """Copies of job 1.0: half as cluster 2, and the rest as clusters of ten. Returns the last cluster's number."""
    with contextlib.closing(sqlite3.connect(path)) as queue, queue:
        [[ad]] = queue.execute("SELECT ad FROM history")
        [[record]] = queue.execute("SELECT record FROM clusters")
        jobs = [(2, proc) for proc in range(count // 2)] + [(3 + job // 10, job % 10) for job in range(count // 2)]
        last = jobs[-1][0]
        queue.executemany("INSERT INTO clusters VALUES (?, ?)", ((number, record) for number in range(2, last + 1)))
        queue.executemany("INSERT INTO history VALUES (NULL, ?, ?, 0, 0, ?)",
                          ((*job, ad + b"ClusterId = %d\nProcId = %d\n" % job) for job in jobs))
    return last


def long_history(options):
    """a million finished jobs"""
    count = 1_000_000 // options.shrink
    with one_machine(options.prefix) as head:
        muster(head, "pool", "up", "--simulate", "a:1")
        muster(head, "submit", "--wait", "job.sub")
        muster(head, "pool", "down")
        wait_until(lambda: not head.processes())
        last = fill_history(head.work / "pool/queue.db", count)
        where = f"{count:,} finished jobs"
        yield Figure(f"{where}: pool up", median_ms(head, ["muster", "pool", "up"], 1), "ms")
        for label, command, runs, expected in [
            ("submit --wait", "submit --wait job.sub", RUNS, "submitted"),
            ("queue", "queue", RUNS, "no jobs"),
            ("why, of the oldest", "why 1", RUNS, "exited with code 0"),
            ("history, the last 1,000", "history", RUNS, f"\n{last}.9 "),
            ("history of one", "history 2.7", RUNS, "\n2.7 "),
            ("wait, for half of them", "wait 2", 3, ""),
            ("history -constraint, through all", "history -constraint ClusterId<2", 1, "\n1.0 "),
        ]:
            yield Figure(f"{where}: {label}", median_ms(head, ["muster", *command.split()], runs), "ms")
            assert expected in (head.work / "out").read_text(), command


def footprint(options):
    """the daemons' memory over 50,000 jobs, and their CPU time when idle"""
    batch, batches, quiet_s = 5000 // options.shrink, 10, 5 / min(options.shrink, 10)
    with one_machine(options.prefix) as head:
        muster(head, "pool", "up", "--simulate", "a:8")
        for done in range(batch, batch * batches + 1, batch):
            muster(head, "submit", "--wait", "job.sub", f"count={batch}")
            if done in (batch, batch * batches):
                yield from (Figure(f"the {name}'s own memory after {done:,} jobs", megabytes(head, name), "MB")
                            for name in DAEMONS)
        time.sleep(quiet_s / 2)
        before = {name: cpu_ms(head, name) for name in DAEMONS}
        time.sleep(quiet_s)
        for name in DAEMONS:
            used = cpu_ms(head, name) - before[name]
            yield Figure(f"the idle {name}'s CPU time, each minute", used * 60 / quiet_s, "ms")
