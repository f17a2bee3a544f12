"""Pools of real hosts: bringing them up and down, and what runs on them."""

import shutil

import pytest

from harness import REPOSITORY, wait_until
from pools import GATED, Pool, gang, kill


@pytest.mark.parametrize("mpi", ["ompi4", "ompi5"])
def test_the_mpirun_file_is_one_world_on_distinct_hosts(cluster, mpi_program, mpi):
    hosts = cluster(2)
    pool = Pool(hosts.head)
    pool("pool", "up", "-H", "node1:2,node2:4")
    shutil.copy(mpi_program("mpi_probe", mpi), hosts.work)
    example = (REPOSITORY / "examples/hellompi.sub").read_text()

    def layout(*lines):
        hosts.write("job.sub", example.replace("\nqueue", "\n".join(["", *lines, "queue"])))
        pool("submit", "--wait", "job.sub")
        return sorted(pool.read("hellompi.out").splitlines())

    def world(*names):
        return [f"rank {rank} size {len(names)} host {name} shared {names.count(name)} left {(rank - 1) % len(names)}"
                for rank, name in enumerate(names)]

    assert layout("arguments = mpi_probe layout") == world("node1", "node2")
    assert layout("arguments = mpi_probe layout", "request_cpus = 2") == world("node1", "node1", "node2", "node2")
    assert layout("executable = mpi_probe", "arguments = layout") == world("node1", "node2")
    pool("pool", "down")
    hosts.assert_clean()


def test_twenty_gangs_at_once_get_distinct_hosts_and_cores_of_their_own(cluster):
    hosts = cluster(3)
    pool = Pool(hosts.head)
    pool("pool", "up", "-H", "node1:2,node2:2,node3:1")
    # Making the folder fails if another job is on that core.
    script = 'core=$(hostname)-$MUSTER_CPU_LIST; mkdir $core || exit 9; hostname; sleep 0.05; rmdir $core'
    if min(map(int, pool.values("status", "DetectedCpus"))) < 2:
        pytest.skip("it needs two real CPUs")
    file = pool.job_file(script, *gang(2, "output = out.$(Cluster)"))
    for submit in [hosts.head.start(["muster", "submit", "--wait", file]) for _ in range(20)]:
        submit.wait(check=True)
    assert [len(set(pool.read(f"out.{job}").split())) for job in range(1, 21)] == [2] * 20


def test_a_failed_start_leaves_nothing(cluster):
    hosts = cluster(2)
    pool = Pool(hosts.head)
    assert "are one host" in pool.fails(125, "pool", "up", "-H", f"node1,{hosts['node1'].address}")
    hosts["node2"].stop_sshd()
    said = pool.fails(125, "pool", "up", "-H", "node1,node2")
    assert "node2" in said and "node1" not in said and said.count("muster:") == 1
    hosts.assert_clean()
    assert "no pool is running" in pool.fails(125, "status")
    pool("pool", "up", "-H", "node1")
    pool.fails(125, "pool", "up", "-H", "node2")
    assert pool.values("status", "Machine", "State") == ["node1 Unclaimed"]
    pool("wait", pool.submit("true"))


def test_jobs_outlive_the_daemons_and_up_restarts_what_is_missing(cluster):
    hosts = cluster(2)
    pool = Pool(hosts.head)
    pool("pool", "up", "-H", "node1:1,node2:1")
    running = pool.submit(f"{GATED}; exit 3", *gang(2))
    pool.await_lines("started", 2)
    waiting = pool.submit("true")
    waiter = hosts.head.start(["muster", "wait", waiting])
    kill(hosts["node1"], "muster-node")
    pool("pool", "up")
    assert pool.values("status", "State", "Cpus") == ["Claimed 0"] * 2
    kill(hosts.head, "muster-scheduler")
    assert "muster pool up" in pool.fails(125, "queue")
    pool("pool", "up")
    assert pool.values("queue", "JobStatus") == ["2", "1"]
    pool.open_gate()
    pool.fails(3, "wait", running)
    waiter.wait(check=True)
    assert len(pool.read("started").splitlines()) == 2


def test_down_ends_everything_after_the_daemons_were_killed_and_keeps_the_queue(cluster):
    hosts = cluster(2)
    pool = Pool(hosts.head)
    pool("pool", "up", "-H", "node1:1,node2:1")
    job = pool.submit(f"setsid sleep 600 >/dev/null 2>&1 & {GATED}", *gang(2))
    pool.await_lines("started", 2)
    kill(hosts.head, "muster-scheduler")
    kill(hosts["node2"], "muster-node")
    pool("pool", "down")
    hosts.assert_clean()
    assert pool.values("queue", "JobStatus", "MusterWaitReason") == ["1 the pool is down"]
    pool.open_gate()
    pool("pool", "up", "-H", "node1:1,node2:1")
    pool("wait", job)


def test_a_job_that_loses_a_host_runs_again_but_not_twice_at_once(cluster):
    hosts = cluster(2)
    pool = Pool(hosts.head)
    pool("pool", "up", "-H", "node1:1,node2:1")
    script = 'exec 9> lock; flock -n 9 || exit 9; hostname >> started; test $(hostname) = node2 || exec sleep 600'
    job = pool.submit(script, "log = log")
    pool.await_lines("started")
    hosts.cut("node1")
    pool("wait", job)
    assert pool.read("started").split() == ["node1", "node2"]
    assert "the attempt was lost" in pool.read("log") and "node1" in pool.values("history", "MusterLastLoss")[0]
    assert pool.values("status", "State")[0] == "Down"


def test_jobs_of_a_pool_that_is_down_wait_for_its_hosts(cluster):
    hosts = cluster(2)
    pool = Pool(hosts.head)
    pool("pool", "up", "-H", "node1:1,node2:1")
    done = pool.submit("true")
    pool("wait", done)
    job, held = pool.submit(GATED, *gang(2)), pool.submit("true", "hold = true")
    pool.await_lines("started", 2)
    pool("pool", "down")
    for command in (["why", job], ["wait", job], ["release", held], ["submit", pool.job_file("true")], ["status"]):
        said = pool.fails(125, *command)
        assert "the pool is down" in said and "muster pool up" in said
    assert pool.values("history", "ClusterId") == [done]
    pool.open_gate()
    pool("pool", "up")
    pool("wait", job)
    assert sorted(pool.read("started").split()) == ["node1", "node1", "node2", "node2"]

    pool("pool", "down")
    pool("rm", held)
    here = pool.submit("hostname", "output = out", "hold = true")
    pool("pool", "down")
    pool("release", here)
    pool("wait", here)
    assert pool.read("out") == "head\n"
    assert "2 hosts" in pool("pool", "up").stdout


def test_a_pool_whose_folder_is_deleted_ends(cluster):
    hosts = cluster(1)
    hosts.head.env["MUSTER_POOL"] = hosts.work / "pool"
    pool = Pool(hosts.head)
    pool("pool", "up", "-H", "head:1,node1:1")
    pool.submit(GATED, *gang(2))
    pool.await_lines("started", 2)
    shutil.rmtree(hosts.work / "pool")
    wait_until(lambda: not hosts.processes(), "the daemons and the job to end")
