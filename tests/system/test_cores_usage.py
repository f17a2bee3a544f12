"""What a job used: its figures, the limit on its memory, and the cost of knowing."""

import re
import time
from pathlib import Path

import pytest

from harness import peer, skip, wait_until
from harness.cluster import can_make_hosts
from pools import gang, pool_of

# Its arguments: MB to fill, children to fork, and seconds to stay, or 0 for good. "copy" makes each child write to all.
FILL = """
import os, sys, time
megabytes, children, seconds = map(float, sys.argv[1:4])
data = bytearray(b"x") * int(megabytes * 2**20)
for _ in range(int(children)):
    if os.fork() == 0:
        if "copy" in sys.argv:
            data[::4096] = bytes(len(data) // 4096)
        break
time.sleep(seconds or 1000)
"""
BURN = "/usr/bin/python3 -c 'import time\nwhile time.process_time() < {}: pass'"


@pytest.fixture
def pool(local):
    local.write("fill.py", FILL)
    return pool_of(local, "cpus = 4", 'memory = "400M"')


def fill(pool, arguments, *lines):
    return pool.submit(f"/usr/bin/python3 fill.py {arguments}", *lines)


def test_detached_children_count_for_their_own_rank(pool):
    # Rank 1's child leaves its session and its parent, and is still alive when the job ends.
    pool.host.write("child.sh", f"{BURN.format(0.8)}; touch done; exec sleep 1000")
    script = """test $MUSTER_RANK = 1 && (setsid sh child.sh >/dev/null 2>&1 &)
        until test -e done; do sleep 0.1; done; sleep 0.3"""
    job = pool.submit(script, *gang(3, '+ParallelShutdownPolicy = "WAIT_FOR_ALL"'))
    pool("wait", job)
    ad = pool.ads("history", job)[0]
    seconds = [rank["UserCpu"] + rank["SysCpu"] for rank in ad["MusterRanks"]]
    assert seconds[1] >= 0.77 and max(seconds[0], seconds[2]) < 0.3
    assert ad["RemoteUserCpu"] + ad["RemoteSysCpu"] == pytest.approx(sum(seconds), abs=0.1)
    assert all(rank["WallTime"] > 0.8 and rank["ResidentSetSize"] > 0 for rank in ad["MusterRanks"])
    assert len(re.findall(r"(?m)^rank \d +\[", pool("history", job).stdout)) == 3


def test_the_ranks_of_a_scripts_mpirun_are_told_apart(pool):
    pool.host.write("rank.sh", f"test $MUSTER_RANK != 3 || {BURN.format(1.1)}")
    pool("wait", pool.submit("mpirun sh rank.sh", "request_cpus = 4"))
    assert "rank 3 worked while the rest were idle" in pool("history", "1").stdout


def test_run_reports_on_request(local):
    said = local.run(["muster", "run", "--report", "-n", "1", "sh", "-c", BURN.format(1.1)]).stderr
    user, system = re.search(r"([\d.]+) s user, ([\d.]+) s system", said).groups()
    assert 1.09 <= float(user) + float(system) < 1.5 and "advice" not in said


def test_too_large_a_request_is_named_in_a_log_that_htcondor_reads(pool):
    pool("submit", "--wait", pool.job_file("exec sleep 1.1", "request_cpus = 4", "log = job.log"))
    verdict = "advice: used 0.0 of 4 CPUs: set request_cpus = 1"
    assert verdict in pool("history", "1").lines and verdict in pool.read("job.log")
    read = "import htcondor2; print(*(e.get('RequestCpus') for e in htcondor2.JobEventLog('job.log').events(0)))"
    assert pool.host.run([peer("condor-python/bin/python"), "-c", read]).lines == ["None None 4"]


def test_a_job_over_its_memory_is_held_with_the_figures_and_can_go_on(pool):
    job = pool.submit("test -e again || /usr/bin/python3 fill.py 120 0 0", "request_memory = 50M", "log = job.log")
    said = pool.fails(125, "wait", job)
    used = re.search(r"the job used (\d+) MB of memory, over the 50 MB that it requested", said)
    assert 50 < int(used[1]) < 140
    assert pool.values("queue", "HoldReasonCode", "MemoryUsage > 50") == ["34 true"]
    wait_until(lambda: used[0] in pool.read("job.log"), "the log's event")
    pool.host.write("again", "")
    for command in re.findall(r"`(muster .*?)`", said):
        pool.host.run(command)
    pool("wait", job)


def test_shared_pages_count_once_until_they_are_written(pool):
    shared = fill(pool, "60 4 1.5", "request_memory = 150M")
    copied = fill(pool, "60 4 0 copy", "request_memory = 150M")
    pool("wait", shared)
    assert 60 <= pool.ads("history", shared)[0]["MemoryUsage"] < 100
    assert "over the 150 MB that it requested" in pool.fails(125, "wait", copied)


def test_with_no_request_a_job_is_held_only_once_the_host_runs_short(pool):
    if not can_make_hosts():
        skip("it needs root, to give one test host a /proc/meminfo of its own")
    pool("wait", fill(pool, "150 0 1"))
    assert pool.values("history", "MemoryUsage >= 150") == ["true"]

    pool.host.write("meminfo", "MemTotal: 8388608 kB\nMemAvailable: 102400 kB\n")
    pool.host.run("mount --bind meminfo /proc/meminfo", user="root")
    large, small = fill(pool, "150 0 0"), fill(pool, "20 0 1")
    assert "over its CPUs' share of 100 MB, and the host had only 100 MB left" in pool.fails(125, "wait", large)
    pool("wait", small)


def test_measuring_takes_under_half_a_percent_of_a_core(local):
    script = "for i in $(seq 50); do sleep 1000 & done; sleep 2; touch a; wait"
    local.start(["muster", "run", "-n", "1", "sh", "-c", script])
    wait_until((local.work / "a").exists, "the job to settle")
    agent, = (process.pid for process in local.processes() if process.name == "muster-agent")

    def cpu_seconds():
        return int(Path(f"/proc/{agent}/schedstat").read_text().split()[0]) / 1e9

    before, start = cpu_seconds(), time.monotonic()
    wait_until(lambda: time.monotonic() > start + 8 and cpu_seconds() > before, "some samples")
    assert cpu_seconds() - before < 0.005 * (time.monotonic() - start)
