"""What submit commands do to real jobs. tests/oracle compares the ads that they make with HTCondor's."""

import json
import subprocess

import pytest

from harness import REPOSITORY, peer, wait_until
from pools import GATED, Pool, gang

SETTINGS = """
[[hosts]]
names = "a"
simulate = true
cpus = 2
gpus = 1
attributes = { Rack = 1 }
gpu_attributes = { Capability = 7.0, GlobalMemoryMb = 16000 }

[[hosts]]
names = "b"
simulate = true
cpus = 4
gpus = 2
attributes = { Rack = 2 }
gpu_attributes = { Capability = 9.0, GlobalMemoryMb = 80000 }
"""
FOREVER = "hostname >> started; while :; do sleep 0.05; done"


@pytest.fixture
def pool(local):
    pool = Pool(local)
    local.write("pool.toml", SETTINGS)
    pool("pool", "up", "--config", "pool.toml")
    yield pool
    pool("pool", "down")


def run(pool, script, *lines, code=0):
    """Returns what `wait` said."""
    __tracebackhide__ = True
    return pool.fails(code, "submit", "--wait", pool.job_file(script, "output = out", *lines))


def condor(program, *arguments, **options):
    return subprocess.run([peer(f"condor-python/bin/{program}"), *arguments], capture_output=True, text=True,
                          env={"CONDOR_CONFIG": "/dev/null", "_CONDOR_NETWORK_INTERFACE": "127.0.0.1"}, timeout=120,
                          check=True, **options).stdout


@pytest.mark.parametrize("mpi", ["ompi4", "mpich5"])
def test_mpirun_in_the_vanilla_universe_is_one_world(pool, mpi_program, mpi):
    pool.host.write("job.sub", f"executable = mpirun\narguments = {mpi_program('mpihello', mpi)}\nrequest_cpus = 2\n"
                               "output = out\nqueue\n")
    pool("submit", "--wait", "job.sub")
    assert [f"rank {rank} out of 2 " in pool.read("out") for rank in (0, 1)] == [True, True]


@pytest.mark.parametrize("lines", [["input = data", "output = ./data"], ["input = data", "log = data"],
                                   ["log = data", "error = data"],
                                   ["transfer_input_files = data", "output = data"],
                                   ["initialdir = ..", "executable = data", "output = work/data"]])
def test_a_file_that_the_job_would_destroy_is_refused(pool, lines):
    pool.host.write("data", "b\na\n", 0o755)
    assert "would be overwritten" in run(pool, "sort", *lines, code=2)
    assert pool.read("data") == "b\na\n"


def test_jobs_that_share_an_output_file_all_appear_in_it_and_failures_are_counted(pool):
    pool.host.write("out", "an earlier run\n")
    pool.host.write("job.sub", """executable = /bin/sh\narguments = "-c 'echo $(Process); exit $(Process)'"\n"""
                               "output = out\nqueue 9\n")
    assert "7 more jobs failed" in pool.fails(1, "submit", "--wait", "job.sub")
    assert sorted(pool.read("out").splitlines()) == [str(number) for number in range(9)]


def test_remaps_keep_a_sweeps_results_apart_in_a_shared_folder(pool):
    run(pool, "mkdir made; echo $1 >made/r", "arguments = $(Process)", "transfer_output_files = made/r",
        'transfer_output_remaps = "made/r = r.$(Process)"', "queue")
    assert [pool.read(f"r.{number}") for number in (0, 1)] == ["0\n", "1\n"]


@pytest.mark.parametrize("line, hint", [("error = ~/errors/e", "write $ENV(HOME)"),
                                        ("transfer_input_files = *.dat", "patterns are not expanded"),
                                        ("request_disk = 100000TB", "no host suits it")])
def test_a_refusal_names_the_real_cause(pool, line, hint):
    assert hint in run(pool, "true", line, code=2)


def test_kill_sig_is_what_a_removed_job_gets(pool):
    job = pool.submit(f"trap 'echo caught > signal; exit' USR2; {FOREVER}", "kill_sig = SIGUSR2")
    pool.await_lines("started")
    pool("rm", job)
    assert pool.await_lines("signal") == ["caught"]


def test_retries_stop_at_success_at_their_count_or_at_retry_until(pool):
    def attempts(script, *lines, code):
        run(pool, f"echo >> $0.runs; n=$(wc -l < $0.runs); echo $n; {script}", *lines, code=code)
        return pool.read("out").split()

    assert attempts("exit 4", "max_retries = 2", code=4) == ["1", "2", "3"]
    assert attempts("test $n = 2", "max_retries = 5", code=0) == ["1", "2"]
    assert attempts("exit $n", "max_retries = 5", "retry_until = 2", code=2) == ["1", "2"]
    assert attempts("exit $((3 - n))", "on_exit_remove = ExitCode == 1", code=1) == ["1", "2"]


def test_on_exit_hold_and_periodic_release(pool):
    said = run(pool, "exit 3", "on_exit_hold = ExitCode != 0", 'on_exit_hold_reason = strcat("code ", ExitCode)',
               "on_exit_hold_subcode = 42", code=125)
    assert "code 3" in said
    assert pool.values("queue", "JobStatus", "HoldReasonCode", "HoldReasonSubCode", "ExitCode") == ["5 3 42 3"]
    pool.submit("test -e tried || { touch tried; exit 1; }", "on_exit_hold = ExitCode != 0",
                "periodic_release = HoldReasonCode == 3 && NumJobStarts < 3")
    wait_until(lambda: pool.values("history", "ExitCode", "NumJobStarts") == ["0 2"], "the second attempt")


def test_periodic_hold_and_remove_end_a_running_job(pool):
    running = "JobStatus == 2 && time() - EnteredCurrentStatus >= 1"
    held = pool.submit(FOREVER, f"periodic_hold = {running}", "periodic_hold_subcode = 7")
    removed = pool.submit(FOREVER, f"periodic_remove = {running}")
    assert "periodic_hold" in pool.fails(125, "wait", held)
    assert "periodic_remove" in pool.fails(125, "wait", removed)
    assert pool.values("queue", "JobStatus", "HoldReasonCode", "HoldReasonSubCode")[0] == "5 3 7"


def test_each_way_to_give_a_time_limit(pool):
    limits = ["allowed_execute_duration = 1", "allowed_job_duration = 1", "+MaxRuntime = 1",
              "+MaxRuntime = 1\nallowed_execute_duration = 1000"]
    for job in [pool.submit(FOREVER, limit) for limit in limits]:
        assert "time limit of 1 s" in pool.fails(124, "wait", job)


def test_a_job_submitted_on_hold_waits_for_release(pool):
    job = pool.submit("echo ran > ran", "hold = true")
    assert "held" in pool.fails(125, "wait", job) and not pool.read("ran")
    pool("release", job)
    pool("wait", job)
    assert pool.read("ran") == "ran\n"


def test_a_gang_whose_procs_differ(pool):
    run(pool, "echo $1 $MUSTER_RANK/$MUSTER_SIZE $MUSTER_CPUS $(hostname)",
        *gang(1, "arguments = boss$(Node)", "request_cpus = 3", "queue"),
        "arguments = hand$(Node)", "request_cpus = 1", "machine_count = 2", "requirements = Rack == 1")
    assert sorted(pool.read("out").splitlines()) == ["boss0 0/3 3 b", "hand1 1/3 1 a", "hand2 2/3 1 a"]


def test_input_goes_to_every_node_and_output_is_there_while_the_job_runs(pool):
    pool.host.write("in", "text\n")
    job = pool.submit(f"cat; echo trouble >&2; {GATED}",
                      *gang(2, "input = in", "output = out", "error = err.$(Node)", "stream_output = true"))
    assert pool.await_lines("out", 2) == ["text"] * 2 and pool.await_lines("err.1") == ["trouble"]
    pool.open_gate()
    pool("wait", job)


def test_double_dollars_are_filled_from_the_host(pool):
    pool.host.write("rack2", "data\n")
    run(pool, 'echo "$@" $WHERE; cat rack2', "rank = Rack", "arguments = $$(Rack) $$(Shelf:none) $$([Rack * 10])",
        "environment = WHERE=$$(Machine)", "should_transfer_files = YES", "transfer_input_files = rack$$(Rack)")
    assert pool.read("out") == "2 none 20 b\ndata\n"
    assert "$$(Shelf) is undefined" in run(pool, "true", "arguments = $$(Shelf)", code=2)


def test_gpus_are_chosen_by_their_properties(pool):
    for wish, host in [("require_gpus = Capability > 8", "b"), ("gpus_minimum_memory = 40G", "b"),
                       ("gpus_minimum_capability = 8.0", "b"), ("gpus_maximum_capability = 8.0", "a")]:
        run(pool, "echo $(hostname) $CUDA_VISIBLE_DEVICES", "request_gpus = 1", wish)
        assert pool.read("out") == f"{host} 0\n"
    assert "Capability" in run(pool, "true", "request_gpus = 1", "require_gpus = Capability > 10", code=2)


def test_a_requirement_on_an_attribute_that_no_host_has_is_refused(pool):
    said = run(pool, "true", "requirements = Rakc == 1", code=2)
    assert "Rakc is undefined; did you mean Rack?" in said
    assert not pool.values("queue", "ClusterId")
    run(pool, "true", "requirements = Broken =!= true")


def test_htcondor_reads_the_log_of_real_jobs(pool):
    pool.host.write("data", "x" * 1000)
    pool.submit("echo made > result; exit 3", *gang(2, "log = log", "max_retries = 1", "should_transfer_files = YES",
                                                    "transfer_input_files = data", "hold = true"))
    pool("release", "1")
    log = pool.host.work / "log"
    assert "All jobs done" in condor("condor_wait", "-wait", "60", log)
    pool("rm", pool.submit("true", "log = log", "hold = true"))
    assert "All jobs done" in condor("condor_wait", "-wait", "60", log)
    answer = condor("python", REPOSITORY / "tests/oracle/ask_htcondor.py", "events", input=json.dumps(str(log)))
    events = [event for event in json.loads(answer) if event["MyType"] != "GenericEvent"]
    attempt = ["NodeExecute", "NodeExecute", "Execute"]
    assert [event["MyType"].removesuffix("Event") for event in events] == [
        "Submit", "JobRelease", *attempt, "JobEvicted", *attempt, "NodeTerminated", "NodeTerminated", "JobTerminated",
        "Submit", "JobAborted"]
    assert events[-3]["ReturnValue"] == 3 and events[-3]["ReceivedBytes"] > 2000 and events[-3]["SentBytes"] >= 5
