"""Muster inside real HTCondor. A pool's jobs are all submitted at once, and each test looks at its own."""

import os
import re

import pytest

from harness import REPOSITORY, wait_until
from harness.cluster import Cluster
from harness.condor import CondorPool
from harness.programs import copy_muster

MPIS = ("ompi4", "ompi5", "mpich5")
TRANSFER = "should_transfer_files = YES"
# By default each version gets one kind of slot. MUSTER_ALL_POOLS=1 adds the other two pools.
POOLS = [(25, True), (23, False)] + ([(25, False), (23, True)] if os.environ.get("MUSTER_ALL_POOLS") else [])

SCRIPTS = {
    "report": "echo $MUSTER_RANK $_CONDOR_PROCNO $OMP_NUM_THREADS $(pwd -P | grep -cx $_CONDOR_SCRATCH_DIR)\n"
              "echo $_CONDOR_SLOT@$(hostname) >slot.$MUSTER_RANK\n"
              "[ $MUSTER_RANK != 3 ] || truncate -s 40M large\n",
    "fail": "[ $MUSTER_RANK = 1 ] && exit 7\nexec sleep 600\n",
    "stay": "echo up\nexec sleep 601\n",
    "absent": "[ $_CONDOR_PROCNO = 1 ] && exit\nMUSTER_ARRIVAL_TIMEOUT=1 exec $1 true\n",
    "twice": "$1 echo first && $1 echo second\n",
    "script": "echo node $1 of $_CONDOR_NPROCS on $(hostname)\n[ $1 = 0 ] || exec mpirun $2\nmpirun $2 >world\n",
}


def hello_lines(text):
    return sorted(re.findall(r"processor (\S+), rank (\d+) out of (\d+)", text), key=lambda line: line[1])


def assert_one_world(job, size):
    """Returns each rank's host."""
    assert job.wait() == 0, job.read("err")
    lines = hello_lines(job.read("out"))
    assert [line[1:] for line in lines] == [(str(rank), str(size)) for rank in range(size)], job.read("out")
    return [line[0] for line in lines]


@pytest.fixture(scope="module", params=POOLS, ids=lambda pool: f"{pool[0]}-{'partitionable' if pool[1] else 'static'}")
def pool(request, prefix):
    version, partitionable = request.param
    hosts = Cluster(prefix, 2, private=["only-here"])
    try:
        yield CondorPool(hosts, version, 6, partitionable, f"USER_JOB_WRAPPER = {prefix}/bin/muster-job-wrapper")
    finally:
        hosts.close()


@pytest.fixture(scope="module")
def scripts(pool):
    return {name: pool.hosts.write(name, "#!/bin/sh\n" + text) for name, text in SCRIPTS.items()}


@pytest.fixture(scope="module")
def jobs(pool, prefix, scripts, mpi_program):
    wrapper = f"{prefix}/bin/muster-mpirun"
    mpirun = f"executable = {wrapper}"
    hello = mpi_program("mpihello")
    files = {
        "stay": [mpirun, f"arguments = {scripts['stay']}"],
        **{mpi: [mpirun, f"arguments = {mpi_program('mpihello', mpi)}", "machine_count = 3"] for mpi in MPIS},
        "openmpiscript": [f"executable = {prefix}/bin/muster-openmpiscript", "arguments = mpihello", TRANSFER,
                          f"transfer_input_files = {hello}"],
        "files": [mpirun, "arguments = report", "machine_count = 4", TRANSFER,
                  f"transfer_input_files = {scripts['report']}"],
        "fail": [mpirun, f"arguments = {scripts['fail']}"],
        "usage": [mpirun, "arguments = --no-such-option true", TRANSFER, '+ParallelShutdownPolicy = "WAIT_FOR_ALL"'],
        "no-chirp": [mpirun, "arguments = true", "+WantIOProxy = false"],
        "absent": [f"executable = {scripts['absent']}", f"arguments = {wrapper}"],
        "twice": [f"executable = {scripts['twice']}", f"arguments = {wrapper}"],
        "wrapped": ["executable = /usr/bin/mpirun.openmpi", f"arguments = {hello}", TRANSFER],
        "unwrapped": ["executable = /bin/sh", "arguments = \"-c 'echo ${MUSTER_RANK-plain}'\"", "machine_count = 1"],
    }
    jobs = {name: pool.submit(name + ".job", commands) for name, commands in files.items()}

    # The nodes lack this copy of Muster, and the program is only in the job's folder.
    private = copy_muster(prefix, pool.head, pool.work / "only-here")
    pool.hosts.write("example.job/mpihello", hello.read_bytes(), 0o755)
    example = (REPOSITORY / "examples/hellompi.sub").read_text().splitlines()[:-1]
    rewritten = {
        "example": [*example, "output = out", "error = err", "log = log", TRANSFER],
        "script": [f"executable = {scripts['script']}", f"arguments = $(Node) {hello}", "output = out.$(Node)",
                   "machine_count = 3", TRANSFER],
        "ranks": [f"executable = {hello}", "requirements = Cpus >= 1", "notification = never"],
    }
    for name, commands in rewritten.items():
        jobs[name] = pool.submit(name + ".job", commands, muster=f"{prefix if name == 'ranks' else private}/bin/muster")
    return jobs


@pytest.mark.parametrize("mpi", MPIS)
def test_three_slots_on_two_hosts_are_one_world(jobs, mpi):
    assert_one_world(jobs[mpi], 3)
    assert jobs[mpi].read("err") == ""


def test_muster_openmpiscript_works_when_copied_alone(jobs):
    assert_one_world(jobs["openmpiscript"], 2)


def test_each_rank_runs_in_its_own_slot_and_its_files_come_back(jobs):
    job = jobs["files"]
    assert job.wait() == 0, job.read("err")
    assert sorted(job.read("out").splitlines()) == [f"{rank} {rank} 1 1" for rank in range(4)]
    assert len({job.read(f"slot.{rank}") for rank in range(4)} - {""}) == 4
    assert (job.folder / "large").stat().st_size == 40 << 20


@pytest.mark.parametrize("name, code, message", [
    ("fail", 7, "rank 1"),
    ("usage", 2, "--no-such-option"),
    ("no-chirp", 125, "Chirp"),
    ("absent", 125, "did not call Muster within 1 s"),
])
def test_a_failure_gives_its_code_and_a_message(jobs, name, code, message):
    assert jobs[name].wait() == code
    assert message in jobs[name].read("err")


def test_a_script_may_call_more_than_once(jobs):
    assert jobs["twice"].wait() == 0
    assert jobs["twice"].read("out").split() == ["first", "first", "second", "second"]


def test_the_job_wrapper_joins_mpirun_jobs_and_leaves_others(jobs):
    assert_one_world(jobs["wrapped"], 2)
    assert (jobs["unwrapped"].wait(), jobs["unwrapped"].read("out")) == (0, "plain\n")


def test_submit_gives_an_mpirun_file_distinct_hosts_and_brings_muster_along(jobs):
    assert sorted(assert_one_world(jobs["example"], 2)) == ["node1", "node2"]


def test_submit_runs_a_plain_program_as_one_world(jobs):
    assert sorted(assert_one_world(jobs["ranks"], 2)) == ["node1", "node2"]


def test_submit_runs_a_script_on_each_node_and_its_mpirun_once(jobs):
    job = jobs["script"]
    assert job.wait() == 0, job.read("err")
    said = [job.read(f"out.{node}").split() for node in range(3)]
    assert [words[:4] for words in said] == [["node", str(node), "of", "3"] for node in range(3)]
    assert sorted(words[-1] for words in said) in (["node1", "node1", "node2"], ["node1", "node2", "node2"])
    assert [line[1:] for line in hello_lines(job.read("world"))] == [("0", "3"), ("1", "3"), ("2", "3")]


def submit(pool, text, *options):
    return pool.head.run(["muster", "submit", "-", "--to", "htcondor", *options], input=text, check=False)


def test_submit_waits_for_the_code(pool, scripts):
    gang = f"universe = parallel\nexecutable = {scripts['fail']}\nmachine_count = 2\nqueue\n"
    assert submit(pool, gang, "--wait").returncode == 7
    held = submit(pool, "executable = /bin/true\nhold = true\nqueue\n", "--wait")
    assert (held.returncode, "is held" in held.stderr) == (125, True)


def test_a_dry_run_keeps_what_only_htcondor_knows(pool):
    text = submit(pool, "universe = parallel\nexecutable = /bin/true\nmachine_count = 2\n+PreCmd = \"setup\"\n"
                        "output = o.$(Cluster).$(Node)\nrequirements = Memory > 1 || Cpus > 1\nqueue\n",
                  "--dry-run").stdout
    assert 'MY.PreCmd = "setup"\n' in text and "output = o.$(Cluster).$(Node)\n" in text
    assert sorted(re.findall(r'1, \(Memory > 1 \|\| Cpus > 1\) && .*"(.*)"', text)) == ["node1", "node2"]


@pytest.mark.parametrize("lines, message", [
    ("machine_count = 1\nqueue request_cpus in (1, 2)", "differ in request_cpus"),
    ("machine_count = 13\nqueue", "2 hosts of HTCondor's dedicated scheduler could run it, with room for 12"),
    ('machine_count = 3\n+MusterPlacement = "distinct"\nqueue', "remove +MusterPlacement"),
])
def test_submit_refuses_what_htcondor_could_never_start(pool, lines, message):
    result = submit(pool, f"universe = parallel\nexecutable = /bin/true\n{lines}\n")
    assert (result.returncode, message in result.stderr) == (2, True), result


def test_hold_ends_everything_and_a_restart_meets_afresh(pool, jobs):
    def ranks():
        return {process.pid for process in pool.hosts.processes() if process.arguments == ["sleep", "601"]}

    job = jobs["stay"]
    wait_until(lambda: len(ranks()) == 2)
    spool = next(pool.folder.glob(f"head/spool/{job.cluster}/0/cluster*.subproc0"))
    meeting = list(spool.glob("muster.*"))
    assert meeting and all(pool.head.run(["cat", file], user="bob", check=False).returncode == 1 for file in meeting)
    pool.head.run(["condor_hold", job.cluster])
    # HTCondor 23 removes a job that is released while its shadow still runs.
    wait_until(lambda: not ranks() and not any(process.name == "condor_shadow" and f"{job.cluster}.0" in
                                               process.arguments for process in pool.head.processes()))
    pool.head.run(["condor_release", job.cluster])
    # HTCondor 25 overlooks a released parallel job until another is submitted.
    pool.submit("nudge", ["executable = /bin/true", "machine_count = 1"])
    wait_until(lambda: len(ranks()) == 2, lambda: job.read("log"), 60)
    pool.head.run(["condor_rm", job.cluster])
    wait_until(lambda: not ranks())
