"""Submit files on simulated hosts and on the embedded pool."""

import json
import re
import shutil

import pytest

from harness import REPOSITORY, wait_until
from pools import GATED, Pool, gang


@pytest.fixture
def pool(local):
    pool = Pool(local)
    pool("pool", "up", "--simulate", "a:2,b:4")
    yield pool
    pool("pool", "down")
    local.assert_clean()


def test_the_mpirun_file_is_one_world_on_two_simulated_hosts(pool, mpi_program):
    shutil.copy(REPOSITORY / "examples/hellompi.sub", pool.host.work)
    shutil.copy(mpi_program("mpihello"), pool.host.work)
    pool("submit", "--wait", "hellompi.sub")
    greetings = re.findall(r"processor (\w+), rank (\d) out of (\d)", pool.read("hellompi.out"))
    assert sorted(greetings) == [("a", "0", "2"), ("b", "1", "2")]
    events = re.findall(r"(?m)^(\d{3}) \(", pool.read("hellompi.log"))
    assert (events[0], events[-1]) == ("000", "005")
    assert pool.values("history", "ExitCode", "AllRemoteHosts") == ["0 slot1@a,slot1@b"]


def test_what_cannot_run_gets_one_message_and_leaves_nothing(pool):
    starter = "universe = parallel\nexecutable = mpirun\nmachine_count = 2\nlog = job.log\n"
    for text, code, message in [
        (starter + "arguments = missing\nqueue", 127, "cannot find the program missing"),
        ("executable = missing\nlog = job.log\nqueue", 127, "missing"),
        (starter + "arguments = --no-such-option true\nqueue", 2, "--no-such-option"),
        (starter + "arguments true\nqueue", 2, "job.sub:5"),
        (starter + "arguments = true\nrequest_cpus = 3\nqueue", 2, "room for 1 in all"),
        ("executable = /bin/true\nlog = nowhere/job.log\nqueue", 2, "nowhere"),
    ]:
        pool.host.write("job.sub", text)
        said = pool.fails(code, "submit", "job.sub")
        assert message in said and said.count("muster:") == 1, said
    assert pool.ads("queue") == pool.ads("history") == []
    assert not (pool.host.work / "job.log").exists()
    assert pool.submit("true") == "1"


def test_more_slots_than_hosts_are_spread_and_said_to_be(pool):
    file = pool.job_file("echo $_CONDOR_PROCNO $(hostname)", *gang(5, "output = out", "log = log"))
    assert "spread over 2 hosts" in pool("submit", "--wait", file).stderr
    assert "spread over 2 hosts" in pool.read("log")
    assert sorted(pool.read("out").splitlines()) == ["0 a", "1 a", "2 b", "3 b", "4 b"]


def test_wait_exits_as_the_lowest_job_that_failed(pool):
    job = pool.submit("exit $1", "arguments = $(code)", queue="code in (0, 7, 9)")
    assert f"job {job}.1 failed" in pool.fails(7, "wait", job)
    pool("wait", f"{job}.0")
    assert "no job 99" in pool.fails(2, "wait", "99")
    assert "not a job" in pool.fails(2, "wait", "1.x")


def test_hold_edit_release_and_rm(pool):
    job = pool.submit(GATED, "log = log", "hold = true")
    assert "is held" in pool.fails(125, "wait", job)
    pool("edit", job, 'Requirements=Machine == "b"', "request_memory=64M")
    assert "never run here" in pool.fails(2, "edit", job, "RequestCpus=99")
    pool("release", job)
    assert pool.await_lines("started") == ["b"]
    assert "hold it first" in pool.fails(1, "edit", job, "priority=1")
    pool("hold", job, "-reason", "lunch")
    assert "lunch" in pool("why", job).stdout
    pool("release", "-constraint", "RequestMemory == 64")
    pool.await_lines("started", 2)
    pool("rm", job)
    assert "was removed" in pool.fails(125, "wait", job)
    assert re.findall(r"(?m)^(\d{3}) \(", pool.read("log")) == ["000", "013", "001", "012", "013", "001", "009"]


def test_logs_follows_a_job_to_its_end(pool):
    job = pool.submit(f"echo first; {GATED}; echo last >&2", "output = out", "error = err")
    follower = pool.host.start(["muster", "logs", "-f", job])
    wait_until(lambda: follower.stdout == "first\n", "the first line")
    pool.open_gate()
    assert follower.wait(check=True).stderr == "last\n"


def test_a_dry_run_needs_no_pool(local):
    pool = Pool(local)
    ads = json.loads(pool("submit", "--dry-run", "--json", pool.job_file("true", queue=2)).stdout)
    assert [ad["ProcId"] for ad in ads] == [0, 1]
    assert pool.ads("queue") == []
    assert not local.env["MUSTER_POOL"].exists()


def test_the_embedded_pool_starts_once_stops_when_idle_and_keeps_its_history(local):
    pool = Pool(local)
    file = pool.job_file("true")
    submits = [local.start(["muster", "submit", "--wait", "--terse", file]) for _ in range(4)]
    assert sorted(submit.wait(check=True).stdout for submit in submits) == ["1\n", "2\n", "3\n", "4\n"]
    local.assert_clean()
    assert pool.values("history", "ExitCode") == ["0"] * 4
    pool("wait", "4")
    assert pool("submit", "--wait", "--terse", file).stdout == "5\n"
    pool("pool", "down")
    local.assert_clean()


def test_edit_reads_values_as_submit_does_and_refuses_what_would_do_nothing(pool):
    job = pool.submit("true", "hold = true")
    refusals = {"output=x": "output cannot be edited", "executable=x": "cannot be edited", "hold=true": "muster hold",
                "request_cpu=2": "did you mean request_cpus", "machine_count=0": "whole number",
                "machine_count=2": "universe = parallel", "request_cpus=0": "at least 1",
                "+RequestCpus=0": "at least 1", 'priority="high"': "whole number", "Colour=1": "+Colour",
                "+Colour=red": "for text", "request_cpus=$(n)": "macros", "priority=": "NAME=VALUE"}
    for edit, reason in refusals.items():
        assert reason in pool.fails(2, "edit", job, edit)
    pool("edit", job, "request_memory=1.5G", "request_disk=1G", "priority=-3", '+Colour="red"', "batch_name=b",
         "require_gpus=Capability > 7", "periodic_remove=false")
    assert pool.values("queue", "RequestMemory", "RequestDisk", "JobPrio", "Colour", "JobBatchName") == [
        "1536 1048576 -3 red b"]
    assert pool("queue", "-af:r", "RequireGPUs", "PeriodicRemove").stdout == "Capability > 7 false\n"


def test_a_job_sees_its_slot_and_not_the_whole_host(pool):
    script = 'echo $*; grep -E "^(Cpus|Memory|TotalCpus) " $_CONDOR_MACHINE_AD | sort'
    pool("wait", pool.submit(script, "arguments = $$(Cpus) $$(Memory)", "request_cpus = 3", "request_memory = 100",
                             "output = out"))
    assert pool.read("out").splitlines() == ["3 100", "Cpus = 3", "Memory = 100", "TotalCpus = 4"]


def test_autoformat_takes_htcondors_letters(pool):
    pool.submit("true", "hold = true", '+A = "x"', "+B = 1 + 2")
    forms = {"j": "1.0 x 3\n", "jh": "ID   A  B\n1.0  x  3\n", "l": "A = x B = 3\n", "t": "x\t3\n", "V": '"x" 3\n',
             "h,": "A, B\nx, 3\n", "lrng": '\nA = "x"\nB = 1 + 2\n'}
    assert {letters: pool("queue", f"-af:{letters}", "A", "B").stdout for letters in forms} == forms
    assert "no letter 'z'" in pool.fails(2, "queue", "-af:z", "A")
