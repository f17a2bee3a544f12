"""Muster inside real HTCondor. A pool's jobs are all submitted at once, and each test looks at its own."""

import os
import re
import signal

import pytest

from harness import REPOSITORY, awkward, wait_until
from harness.cluster import Cluster
from harness.condor import FAR_SLOTS, CondorPool
from harness.programs import copy_examples, copy_muster
from harness.starters import RANK_FAULTS, parent_of
from harness.support import first_commands

MPIS = ("ompi4", "ompi5", "mpich5")
TRANSFER = "should_transfer_files = YES"
WAIT_FOR_ALL = '+ParallelShutdownPolicy = "WAIT_FOR_ALL"'
FAR = ["+Far = true", "machine_count = 1", 'requirements = Machine == "$(host)"']
# Enough for all the jobs at once.
CPUS = 28
# By default each version gets one kind of slot. MUSTER_ALL_POOLS=1 adds 25 with static ones. With partitionable
# ones, HTCondor 23 does not start the job that claims all these slots within the tests' patience.
POOLS = [(25, True), (23, False)] + ([(25, False)] if os.environ.get("MUSTER_ALL_POOLS") else [])

SCRIPTS = {
    "report": "echo $MUSTER_RANK $_CONDOR_PROCNO $OMP_NUM_THREADS $(pwd -P | grep -cx $_CONDOR_SCRATCH_DIR)\n"
              "echo $_CONDOR_SLOT@$(hostname) >slot.$MUSTER_RANK\n"
              "[ $MUSTER_RANK != 3 ] || truncate -s 40M large\n",
    "fail": "[ $MUSTER_RANK = 1 ] && exit 7\nexec sleep 600\n",
    "detach": 'setsid sleep 600 &\necho $MUSTER_RANK >ran.$MUSTER_RANK\nexec "$@"\n',
    "stay": "trap '' TERM\nexec sleep 601\n",
    "victim": "echo $MUSTER_RANK >ran.$MUSTER_RANK\nexec sleep 602 $MUSTER_RANK\n",
    "absent": "[ $_CONDOR_PROCNO = $2 ] || exec $1 true\n",
    "late": "[ $_CONDOR_PROCNO = 1 ] && exec sleep 600\nMUSTER_ARRIVAL_TIMEOUT=1 exec $1 true\n",
    "twice": "$1 echo first && $1 sh -c 'exit 3'\necho $? >code.$_CONDOR_PROCNO\n",
    "script": "echo node $1 of $_CONDOR_NPROCS on $(hostname)\n[ $1 = 0 ] || exec mpirun $2\nmpirun $2 >world\n",
    "where": "cat data; hostname >ran.$MUSTER_RANK\n",
    "threads": "echo $OMP_NUM_THREADS $MKL_NUM_THREADS $JULIA_NUM_THREADS\n",
}


def hello_lines(text):
    return sorted(re.findall(r"processor (\S+), rank (\d+) out of (\d+)", text), key=lambda line: line[1])


def sleepers(pool, seconds):
    return [process for process in pool.hosts.processes() if process.arguments[:2] == ["sleep", seconds]]


def assert_one_world(job, size):
    """Returns each rank's host."""
    assert job.wait() == 0, job.read("err")
    lines = hello_lines(job.read("out"))
    assert [line[1:] for line in lines] == [(str(rank), str(size)) for rank in range(size)], job.read("out")
    return [line[0] for line in lines]


@pytest.fixture(scope="module", params=POOLS, ids=lambda pool: f"{pool[0]}-{'partitionable' if pool[1] else 'static'}")
def pool(request, prefix):
    version, partitionable = request.param
    hosts = Cluster(prefix, 3, private=["only-here"])
    # Only where slots share the host's /dev/shm can litter be seen.
    settings = f"USER_JOB_WRAPPER = {prefix}/bin/muster-job-wrapper\nMOUNT_PRIVATE_DEV_SHM = {partitionable}"
    try:
        yield CondorPool(hosts, version, CPUS, partitionable, settings, far=hosts["node3"])
    finally:
        hosts.close()


@pytest.fixture(scope="module")
def scripts(pool):
    return {name: pool.hosts.write(name, "#!/bin/sh\n" + text) for name, text in SCRIPTS.items()}


def plain_files(prefix, scripts, mpi_program):
    """Those for condor_submit."""
    wrapper = f"{prefix}/bin/muster-mpirun"
    mpirun = f"executable = {wrapper}"
    hello = mpi_program("mpihello")
    return {
        "stay": [mpirun, f"arguments = {scripts['stay']}"],
        "victim": [mpirun, f"arguments = {scripts['victim']}", TRANSFER],
        **{mpi: [mpirun, f"arguments = {mpi_program('mpihello', mpi)}", "machine_count = 3"] for mpi in MPIS[1:]},
        "openmpiscript": [f"executable = {prefix}/bin/muster-openmpiscript", "arguments = mpihello", TRANSFER,
                          f"transfer_input_files = {hello}", "machine_count = 3"],
        "files": [mpirun, "arguments = report", "machine_count = 4", TRANSFER,
                  f"transfer_input_files = {scripts['report']}"],
        **{fault: [mpirun, f"arguments = {scripts['detach']} {mpi_program('mpi_fault', mpi)} {fault} 1 /", TRANSFER,
                   "transfer_output_files = ran.0, ran.1, results/all"]
           for fault, mpi in (("crash", "ompi4"), ("abort", "mpich5"))},
        "spread": [mpirun, "arguments = -n 2 printenv _CONDOR_SLOT", "+Far = true", "request_cpus = 2",
                   'requirements = Machine == "node3"'],
        "unmade": [mpirun, "arguments = touch made", TRANSFER, "transfer_output_files = made, unmade"],
        "usage": [mpirun, "arguments = --no-such-option true", TRANSFER, WAIT_FOR_ALL],
        "no-chirp": [mpirun, "arguments = true", "+WantIOProxy = false"],
        "absent": [f"executable = {scripts['absent']}", f"arguments = {wrapper} 1"],
        "leaderless": [f"executable = {scripts['absent']}", f"arguments = {wrapper} 0", WAIT_FOR_ALL],
        "late": [f"executable = {scripts['late']}", f"arguments = {wrapper}"],
        "twice": [f"executable = {scripts['twice']}", f"arguments = {wrapper}", WAIT_FOR_ALL],
        "wrapped": ["executable = /usr/bin/mpirun.openmpi", f"arguments = {hello}", TRANSFER],
        "unwrapped": ["executable = /bin/sh", "arguments = \"-c 'echo ${MUSTER_RANK-plain} $0' 'a  b'\"",
                      "machine_count = 1"],
    }


@pytest.fixture(scope="module")
def jobs(pool, prefix, scripts, mpi_program):
    claim = pool.claim_all_slots()
    files = plain_files(prefix, scripts, mpi_program)
    hello = mpi_program("mpihello")
    # The nodes lack this copy of Muster, and the program is only in the job's folder.
    private = copy_muster(prefix, pool.head, pool.work / "only-here") / "bin/muster"
    pool.hosts.write("example.job/mpihello", hello.read_bytes(), 0o755)
    example = (REPOSITORY / "examples/hellompi.sub").read_text().splitlines()[:-1]
    assert claim.wait() == 0

    jobs = {"manual": pool.head.start(first_commands("htcondor.md"), cwd=copy_examples(pool.head, "manual")),
            "wait": pool.head.start(["muster", "submit", "-", "--to", "htcondor", "--wait"], input=(
                f"universe = parallel\nexecutable = {scripts['fail']}\nmachine_count = 2\n"
                "leave_in_queue = true\nqueue\n"))}
    jobs |= {name: pool.submit(name + ".job", commands) for name, commands in files.items()}

    def rewrite(name, commands, muster="muster", **options):
        jobs[name] = pool.submit(name + ".job", commands, muster, **options)

    rewrite("example", [*example, "output = out", "error = err", "log = log", TRANSFER], private)
    rewrite("script", [f"executable = {scripts['script']}", f"arguments = $(Node) {hello}", "output = out.$(Node)",
                       "machine_count = 3", TRANSFER], private)
    rewrite("ranks", [f"executable = {hello}", "requirements = Cpus >= 1", "notification = never"])
    pool.hosts.write(f"awkward.job/{awkward.NAME}", awkward.SCRIPT)
    rewrite("awkward", [f"executable = {awkward.NAME}", *awkward.COMMANDS, TRANSFER], env=awkward.ENVIRONMENT)
    rewrite("threads", [*FAR, "executable = mpirun", f"arguments = {scripts['threads']}", "request_cpus = 2",
                        "getenv = true", "environment = JULIA_NUM_THREADS=2"],
            queue="queue host in node3", env={"OMP_NUM_THREADS": 64})
    for name, order in (("near-far", "node1, node3"), ("far-near", "node3, node1")):
        pool.hosts.write(f"{name}.job/data", "read\n")
        pool.hosts.write(f"{name}.job/where", scripts["where"].read_text())
        rewrite(name, [*FAR, "executable = mpirun", "arguments = where", "transfer_input_files = data"],
                queue=f"queue host in {order}")
    return jobs


@pytest.fixture(scope="module")
def released(pool, jobs):
    """A job whose ranks ignore SIGTERM, and which a hold has ended. It restarts while the other tests run."""
    job = jobs["stay"]
    wait_until(lambda: len(sleepers(pool, "601")) == 2, job.describe, 150)
    pool.head.run(["condor_hold", job.cluster])
    # HTCondor 23 removes a job that is released while its shadow still runs.
    wait_until(lambda: not sleepers(pool, "601") and not any(
        each.name == "condor_shadow" and f"{job.cluster}.0" in each.arguments for each in pool.head.processes()),
        job.describe, 150)
    pool.head.run(["condor_release", job.cluster])
    # HTCondor 25 overlooks a released parallel job until another is submitted.
    pool.submit("nudge", ["executable = /bin/true", "machine_count = 1"])
    return job


def test_other_accounts_cannot_read_a_jobs_key(pool, released):
    meeting = list(pool.folder.glob(f"head/spool/{released.cluster}/0/cluster*.subproc0/muster.*"))
    assert meeting and all(pool.head.run(["cat", file], user="bob", check=False).returncode == 1 for file in meeting)


def test_the_manuals_first_commands(jobs):
    lines = hello_lines(jobs["manual"].wait(150, check=True).stdout)
    assert (sorted(line[0] for line in lines), [line[1:] for line in lines]) == (
        ["node1", "node2"], [("0", "2"), ("1", "2")])


@pytest.mark.parametrize("mpi", MPIS[1:])
def test_three_slots_on_two_hosts_are_one_world(jobs, mpi):
    assert_one_world(jobs[mpi], 3)
    assert jobs[mpi].read("err") == ""


def test_muster_openmpiscript_works_when_copied_alone(jobs):
    assert_one_world(jobs["openmpiscript"], 3)


def test_each_rank_runs_in_its_own_slot_and_its_files_come_back(jobs):
    job = jobs["files"]
    assert job.wait() == 0, job.read("err")
    assert sorted(job.read("out").splitlines()) == [f"{rank} {rank} 1 1" for rank in range(4)]
    assert len({job.read(f"slot.{rank}") for rank in range(4)} - {""}) == 4
    assert (job.folder / "large").stat().st_size == 40 << 20


@pytest.mark.parametrize("name, code, message", [
    ("unmade", 125, "no node made unmade;"),
    ("usage", 2, "--no-such-option"),
    ("no-chirp", 125, "Chirp"),
    ("absent", 125, "node 1 .* ended without calling Muster"),
    ("leaderless", 0, "node 0 .* ended without calling Muster"),
    ("late", 125, "node 1 .* did not call Muster within 1 s"),
])
def test_a_failure_gives_its_code_and_a_message(jobs, name, code, message):
    assert jobs[name].wait() == code
    assert re.search(message, jobs[name].read("err"))


@pytest.mark.parametrize("fault", ["crash", "abort"])
def test_a_rank_that_fails_is_named_and_each_nodes_files_come_back(jobs, fault):
    job = jobs[fault]
    code, cause = RANK_FAULTS[fault]
    assert job.wait() == code, job.read("err")
    assert re.search(rf"rank 1 on \S+ {re.escape(cause)}", job.read("err"))
    assert [job.read(f"ran.{rank}") for rank in range(2)] == ["0\n", "1\n"]


def test_a_killed_agent_is_named_and_each_nodes_files_come_back(pool, jobs):
    job = jobs["victim"]
    ranks = wait_until(lambda: len(found := sleepers(pool, "602")) == 2 and found, job.describe, 150)
    os.kill(parent_of(next(rank.pid for rank in ranks if rank.arguments[2] == "1")), signal.SIGKILL)
    assert (job.wait(), "its agent was killed" in job.read("err")) == (125, True), job.read("err")
    assert [job.read(f"ran.{rank}") for rank in range(2)] == ["0\n", "1\n"]


def test_a_script_may_call_more_than_once_and_every_node_gets_the_code(jobs):
    job = jobs["twice"]
    assert job.wait() == 0
    assert [job.read(name) for name in ("out", "code.0", "code.1")] == ["first\nfirst\n", "3\n", "3\n"]


@pytest.mark.parametrize("name", ["near-far", "far-near"])
def test_only_some_nodes_may_share_the_file_system(jobs, name):
    job = jobs[name]
    assert (job.wait(), job.read("out"), job.read("err")) == (0, "read\nread\n", "")
    assert {job.read("ran.0"), job.read("ran.1")} == {"node1\n", "node3\n"}


def test_fewer_ranks_than_cpus_spread_over_the_slots(jobs):
    assert (jobs["spread"].wait(), len(set(jobs["spread"].read("out").split()))) == (0, 2)


def test_threads_are_divided_unless_the_job_sets_them(jobs):
    assert (jobs["threads"].wait(), jobs["threads"].read("out")) == (0, "1 1 2\n" * 2)


def test_submit_carries_text_byte_for_byte(jobs):
    job = jobs["awkward"]
    assert job.wait() == 0, job.read("err")
    assert (job.folder / awkward.OUTPUT).read_bytes() == awkward.PRINTED


def test_the_job_wrapper_joins_mpirun_jobs_and_leaves_others(jobs):
    assert_one_world(jobs["wrapped"], 2)
    assert (jobs["unwrapped"].wait(), jobs["unwrapped"].read("out")) == (0, "plain a b\n")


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


def test_submit_waits_for_the_code(pool, jobs):
    assert jobs["wait"].wait(150).returncode == 7
    held = submit(pool, "executable = /bin/true\nhold = true\nqueue\n", "--wait")
    assert (held.returncode, "is held" in held.stderr) == (125, True)


def test_a_dry_run_keeps_what_only_htcondor_knows(pool):
    text = submit(pool, "universe = parallel\nexecutable = /bin/true\nmachine_count = 2\n+PreCmd = \"setup\"\n"
                        "output = o.$(Cluster).$(Node)\nrequirements = Memory > 1 || Cpus > 1\nqueue\n",
                  "--dry-run").stdout
    assert 'MY.PreCmd = "setup"\n' in text and "output = o.$(Cluster).$(Node)\n" in text
    assert sorted(re.findall(r'1, \(Memory > 1 \|\| Cpus > 1\) && .*"(.*)"', text)) == ["node1", "node2"]


def test_a_job_of_another_universe_goes_unchanged(pool):
    text = "executable = /bin/true\nuse template : anything\nqueue\n"
    assert submit(pool, text, "--dry-run").stdout == text


def test_submit_waits_for_every_cluster_of_a_file(pool):
    pool.hosts.write("two.sub", "universe = local\nexecutable = /bin/true\nqueue\nexecutable = /bin/false\nqueue 2\n")
    result = pool.head.run(["muster", "submit", "two.sub", "--to", "htcondor", "--wait", "--terse"], check=False)
    # HTCondor 25 takes only one queue statement in such a file.
    assert (result.returncode, len(result.lines)) == ((1, 2) if pool.version == 23 else (125, 0)), result


@pytest.mark.parametrize("lines, message", [
    ("machine_count = 1\nqueue request_cpus in (1, 2)", "differ in request_cpus"),
    ("machine_count = 99\nqueue", f"dedicated scheduler could run it, with room for {2 * CPUS + FAR_SLOTS}"),
    ("machine_count = 99\nshould_transfer_files = NO\nqueue", "2 hosts of HTCondor's dedicated scheduler"),
    ('machine_count = 3\n+MusterPlacement = "distinct"\nqueue', "remove +MusterPlacement"),
])
def test_submit_refuses_what_htcondor_could_never_start(pool, lines, message):
    result = submit(pool, f"universe = parallel\nexecutable = /bin/true\n{lines}\n")
    assert (result.returncode, message in result.stderr) == (2, True), result


def test_a_restart_meets_afresh_and_condor_rm_ends_it(pool, released):
    wait_until(lambda: len(sleepers(pool, "601")) == 2, released.describe, 150)
    pool.head.run(["condor_rm", released.cluster])
    wait_until(lambda: not sleepers(pool, "601"))


def test_nothing_is_left_once_the_jobs_have_gone(pool, jobs):
    def left():
        return [process for process in pool.hosts.processes() if process.uid == pool.hosts.alice.uid and
                not process.name.startswith("condor_")] + [name for name in pool.hosts.litter() if "/dev/shm" in name]

    pool.head.run("condor_rm -all", check=False)
    wait_until(lambda: not left(), left)
