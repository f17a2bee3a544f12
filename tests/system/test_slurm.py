"""Muster inside real Slurm, and inside the host files of PBS and Grid Engine."""

import signal
from collections import Counter

import pytest

from harness import wait_until
from harness.slurm import start_slurm

UNEVEN = ["-N3", "-n7"]


@pytest.fixture(scope="module")
def hosts(module_cluster):
    return start_slurm(module_cluster(3), cpus=4)


def salloc(hosts, request, *command, **options):
    # Slurm passes over a node that is still clearing the last test's job.
    wait_until(lambda: hosts.head.run("sinfo -h -o %t").lines == ["idle"])
    return hosts.head.run(["salloc", "--quiet", *request, *command], **options)


def muster_processes(hosts):
    return [process for process in hosts.processes() if process.name.startswith(("muster", "sleep", "srun"))]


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


def test_a_batch_script_gets_the_code_of_a_rank_on_another_node(hosts):
    hosts.write("batch.sh", "#!/bin/sh\nmuster run sh -c '[ $MUSTER_RANK = 1 ] && exit 7; exec sleep 600'\n")
    assert hosts.head.run("sbatch --wait -N2 -o batch.out batch.sh", check=False).returncode == 7
    assert "node2" in (hosts.work / "batch.out").read_text()


def test_ranks_run_in_a_step_and_end_with_the_launcher(hosts):
    job = hosts.head.start("salloc --quiet -N2 muster run sh -c 'echo up; exec sleep 600'")
    wait_until(lambda: job.stdout == "up\nup\n")
    assert hosts.head.run("squeue --steps -h -o '%j %N'").lines == ["muster node[1-2]"]
    [leader] = [process for process in hosts.head.processes() if process.name == "muster-run"]
    hosts.head.run(["kill", "-INT", leader.pid])
    assert job.wait().returncode == 128 + signal.SIGINT
    wait_until(lambda: not muster_processes(hosts) and not hosts.litter())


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


def submit(hosts, text, *options):
    return hosts.head.run(["muster", "submit", "-", "--to", "slurm", *options], input=text + "\nqueue\n", check=False)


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
