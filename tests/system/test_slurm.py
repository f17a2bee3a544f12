"""Muster inside real Slurm, and inside the host files of PBS and Grid Engine."""

import os
import re
import signal
from collections import Counter

import pytest

from harness import awkward, wait_until
from harness.programs import copy_examples, copy_muster
from harness.slurm import start_slurm
from harness.starters import RANK_FAULTS, parent_of
from harness.support import first_commands

UNEVEN = ["-N3", "-n7"]


@pytest.fixture(scope="module")
def hosts(module_cluster):
    return start_slurm(module_cluster(3, private=("only-here",)), cpus=4)


def salloc(hosts, request, *command, **options):
    # Slurm passes over a node that is still clearing the last test's job.
    wait_until(lambda: hosts.head.run("sinfo -h -o %t").lines == ["idle"])
    return hosts.head.run(["salloc", "--quiet", *request, *command], **options)


def assert_nothing_left(hosts):
    def left():
        return [process for process in hosts.processes() if process.uid == hosts.alice.uid] + hosts.litter()

    wait_until(lambda: not left(), left)


def start_sleepers(hosts, setup=":"):
    """Returns the salloc and its ranks' pids, once each of three nodes has a rank with a detached child."""
    script = f"setsid sleep 600 & {setup}; echo $MUSTER_RANK $$; while :; do sleep 600 & wait $!; done"
    job = hosts.head.start(["salloc", "--quiet", "-N3", "muster", "run", "sh", "-c", script])
    wait_until(lambda: job.stdout.count("\n") == 3, lambda: job.stderr)
    return job, [int(line.split()[1]) for line in sorted(job.stdout.splitlines())]


def test_the_manuals_first_commands(hosts):
    result = hosts.head.run(first_commands("slurm.md"), cwd=copy_examples(hosts.head, "manual"))
    assert result.stdout.count("out of 8 processors") == 8


@pytest.mark.parametrize("mpi", ["ompi4", "ompi5", "mpich5"])
def test_one_world_over_an_uneven_allocation(hosts, mpi_program, mpi):
    result = salloc(hosts, UNEVEN, "muster-mpirun", mpi_program("mpi_probe", mpi), "layout")
    places = [("node1", 4)] * 4 + [("node2", 2)] * 2 + [("node3", 1)]
    assert sorted(result.lines) == [f"rank {rank} size 7 host {host} shared {shared} left {(rank - 1) % 7}"
                                    for rank, (host, shared) in enumerate(places)]
    assert result.stderr == ""


@pytest.mark.parametrize("request_, options, expected", [
    (["-n3", "-c2"], [], {"node1 2": 2, "node2 2": 1}),
    (["-N2", "-n2", "-c4"], ["-n2"], {"node1 4": 1, "node2 4": 1}),
    (["-N2", "-n2", "-c4"], ["-n8"], {"node1 1": 4, "node2 1": 4}),
    (UNEVEN, ["-H", "node3,node1:2"], {"node3 1": 1, "node1 2": 2}),
])
def test_ranks_follow_the_tasks_unless_told_otherwise(hosts, request_, options, expected):
    script = '[ "$SLURMD_NODENAME" = "$(hostname)" ] && echo $SLURMD_NODENAME $MUSTER_CPUS'
    assert Counter(salloc(hosts, request_, "muster", "run", *options, "sh", "-c", script).lines) == expected


@pytest.mark.parametrize("options, message", [
    (["-H", "node3"], "host node3 is not among this job's hosts (node1, node2)"),
    (["-n3"], "3 ranks cannot fit in 2 slots (node1:1 + node2:1)"),
])
def test_a_launch_stays_inside_its_allocation(hosts, options, message):
    result = salloc(hosts, ["-N2"], "muster", "run", *options, "true", check=False)
    assert (result.returncode, message in result.stderr) == (2, True), result


def test_a_heterogeneous_job_is_refused(hosts):
    result = salloc(hosts, ["-N1", ":", "-N1"], "muster", "run", "hostname", check=False)
    assert (result.returncode, result.stdout, "heterogeneous" in result.stderr) == (2, "", True), result


def test_a_batch_script_gets_the_code_of_a_rank_on_another_node(hosts):
    hosts.write("batch.sh", "#!/bin/sh\nmuster run sh -c '[ $MUSTER_RANK = 1 ] && exit 7; exec sleep 600'\n")
    assert hosts.head.run("sbatch --wait -N2 -o batch.out batch.sh", check=False).returncode == 7
    assert "node2" in (hosts.work / "batch.out").read_text()


def test_ranks_run_in_a_step_and_end_with_the_launcher(hosts):
    job, _ = start_sleepers(hosts)
    assert hosts.head.run("squeue --steps -h -o '%j %N'").lines == ["muster node[1-3]"]
    [leader] = [process for process in hosts.head.processes() if process.name == "muster-run"]
    hosts.head.run(["kill", "-INT", leader.pid])
    assert job.wait().returncode == 128 + signal.SIGINT
    assert_nothing_left(hosts)


@pytest.mark.parametrize("fault, mpi", [("crash", "ompi5"), ("abort", "mpich5")])
def test_a_rank_that_fails_is_named_and_nothing_is_left(hosts, mpi_program, fault, mpi):
    result = salloc(hosts, ["-N2", "-n4", "--ntasks-per-node=2"], "muster", "run", "sh", "-c",
                    'setsid sleep 600 & exec "$@"', "sh", mpi_program("mpi_fault", mpi), fault, 3, "/", check=False)
    code, cause = RANK_FAULTS[fault]
    assert (result.returncode, f"rank 3 on node2 {cause}" in result.stderr) == (code, True), result
    assert_nothing_left(hosts)


@pytest.mark.parametrize("victim", ["agent", "keeper"])
def test_a_killed_agent_is_named_and_nothing_is_left(hosts, victim):
    job, ranks = start_sleepers(hosts)
    agent = parent_of(ranks[1])
    os.kill(agent if victim == "agent" else parent_of(agent), signal.SIGKILL)
    result = job.wait()
    assert (result.returncode, ["node2" in line for line in result.stderr.splitlines()]) == (125, [True]), result
    assert_nothing_left(hosts)


def test_a_warning_signal_reaches_the_ranks_and_scancel_ends_them(hosts):
    job, _ = start_sleepers(hosts, "trap 'echo warned' USR1")
    hosts.head.run("scancel --signal=USR1 $(squeue --steps -h -o %i)")
    wait_until(lambda: job.stdout.count("warned") == 3, lambda: job.stdout + job.stderr)
    assert job.running
    hosts.head.run("scancel --user=alice")
    assert job.wait().returncode != 0
    assert_nothing_left(hosts)


def test_a_node_that_lacks_muster_is_named(hosts, prefix):
    for host in (hosts.head, hosts["node1"]):
        muster = copy_muster(prefix, host, hosts.work / "only-here") / "bin/muster"
    result = salloc(hosts, ["-N2", "-w", "node[1-2]"], muster, "run", "true", check=False)
    assert result.returncode == 125 and re.search("cannot use node2: .*; install Muster", result.stderr), result
    assert_nothing_left(hosts)


def test_a_step_that_cannot_start_is_explained(hosts):
    result = salloc(hosts, ["-N2"], "env", "SLURM_JOB_ID=999999", "SLURM_JOBID=999999", "muster", "run", "true",
                    check=False)
    assert result.returncode == 125 and "srun could not start" in result.stderr and "999999" in result.stderr, result


@pytest.mark.parametrize("variable, text", [
    ("PBS_NODEFILE", "node1\nnode1\nnode2\n"),
    ("PE_HOSTFILE", "node1 2 all.q@node1 UNDEFINED\nnode2 1 all.q@node2 UNDEFINED\n"),
])
def test_host_files_of_other_systems_are_allocations(hosts, variable, text):
    def run(*options):
        return hosts["node1"].run(["muster", "run", *options, "hostname"], check=False,
                                  env={variable: hosts.write(variable, text)})

    assert sorted(run().lines) == ["node1", "node1", "node2"]
    assert run("-H", "node2:4").lines == ["node2"]
    assert "host node3 is not among this job's hosts" in run("-H", "node3").stderr


def start_submit(hosts, text, *options, env=None):
    return hosts.head.start(["muster", "submit", "-", "--to", "slurm", *options], input=text + "\nqueue\n", env=env)


def submit(hosts, text, *options, env=None):
    return start_submit(hosts, text, *options, env=env).wait()


def test_submit_runs_an_mpirun_file_as_one_world(hosts, mpi_program):
    result = submit(hosts, f"universe = parallel\nexecutable = mpirun\narguments = {mpi_program('mpi_probe')} layout\n"
                           "machine_count = 2\nrequest_cpus = 2\noutput = out.$(Cluster)", "--wait", "--terse")
    assert result.returncode == 0, result
    lines = sorted((hosts.work / f"out.{result.stdout.strip()}").read_text().splitlines())
    assert [line.split()[1:8:2] for line in lines] == [[str(n), "4", f"node{n // 2 + 1}", "2"] for n in range(4)]


def test_submit_keeps_node_numbers_the_log_and_the_exit_code(hosts):
    hosts.write("node.sh", '#!/bin/sh\necho "$@" $_CONDOR_NPROCS\n[ $1 = 3 ] || exit 0\n'
                           'for n in 0 1 2; do until [ -s node.$n ]; do sleep 0.1; done; done\nexit 7\n')
    result = submit(hosts, "universe = parallel\nexecutable = node.sh\narguments = $(Node) $HOME\nmachine_count = 4\n"
                           "output = node.$(Node)\nlog = node.log", "--wait")
    assert result.returncode == 7 and "nodes will share hosts" in result.stderr, result
    assert [(hosts.work / f"node.{n}").read_text() for n in range(4)] == [f"{n} $HOME 4\n" for n in range(4)]
    assert "return value 7" in (hosts.work / "node.log").read_text()


def test_submit_carries_text_byte_for_byte(hosts):
    hosts.write(awkward.NAME, awkward.SCRIPT)
    result = submit(hosts, "\n".join([f"executable = {awkward.NAME}", *awkward.COMMANDS]), "--wait",
                    env=awkward.ENVIRONMENT)
    assert result.returncode == 0, result
    assert (hosts.work / awkward.OUTPUT).read_bytes() == awkward.PRINTED


@pytest.mark.parametrize("line, code", [("hold = true", 125), ("+MaxRuntime = 1", 124)])
def test_submit_waits_for_a_job_that_is_held_or_out_of_time(hosts, line, code):
    assert submit(hosts, f"executable = /bin/sleep\narguments = 600\n{line}", "--wait").returncode == code


def test_submit_tells_of_a_job_that_is_cancelled_before_it_runs(hosts):
    blocker, _ = start_sleepers(hosts)
    waiter = start_submit(hosts, "executable = /bin/true\nrequest_cpus = 4", "--wait", "--terse")
    hosts.head.run(["scancel", wait_until(lambda: waiter.stdout.strip())])
    assert (waiter.wait().returncode, "CANCELLED" in waiter.stderr) == (125, True)
    hosts.head.run("scancel --user=alice")
    blocker.wait()


def test_submit_waits_on_through_a_hold_that_stops_nothing_and_needs_no_tmpdisk(hosts):
    hosts.write("gated.sh", "#!/bin/sh\ntouch gated\nuntil [ -e gate ]; do sleep 0.1; done\nsleep 1\nexit 3\n")
    waiter = start_submit(hosts, "executable = gated.sh\nrequest_disk = 1G", "--wait", "--terse")
    wait_until((hosts.work / "gated").exists, lambda: waiter.stderr)
    hosts.head.run(["scontrol", "hold", waiter.stdout.strip()])
    hosts.write("gate", "")
    assert (waiter.wait().returncode, "request_disk is not passed on" in waiter.stderr) == (3, True)


def test_a_dry_run_shows_the_batch_script(hosts):
    lines = submit(hosts, "executable = /bin/true\nrequest_cpus = 2\nrequest_memory = 1 GB\nbatch_name = a b\n"
                          "allowed_execute_duration = 90", "--dry-run").lines
    assert [line.split()[1] for line in lines if line.startswith("#SBATCH")] == [
        "--ntasks=1", "--cpus-per-task=2", "--nodes=1", "--mem-per-cpu=512", "--time=2", "--job-name=a_b"]


@pytest.mark.parametrize("line, named", [
    ("requirements = Memory > 1", "requirements"), ("max_retries = 2", "max_retries"), ("queue", "2 procs")])
def test_submit_refuses_what_slurm_has_no_match_for(hosts, line, named):
    result = submit(hosts, f"executable = /bin/true\n{line}")
    assert (result.returncode, f"{named} cannot be carried over" in result.stderr) == (2, True), result
