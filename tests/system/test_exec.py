"""`muster exec`, and what else reaches a running job's leader."""

from pools import GATED, Pool, Services, gang, kill

SHOW = 'echo $(hostname) $MUSTER_NODE $OWN $PWD ${PMIX_RANK-none} $(cat "$_CONDOR_SCRATCH_DIR/note")'


def test_a_command_runs_as_its_node_would_even_with_no_scheduler(cluster):
    hosts = cluster(2)
    pool = Pool(hosts.head)
    pool("pool", "up", "-H", "node1:2,node2:1")
    job = pool.submit(f'echo of-$MUSTER_NODE >"$_CONDOR_SCRATCH_DIR/note"; {GATED}', *gang(3, "environment = OWN=yes"))
    pool.await_lines("started", 3)
    places = [pool("exec", job, node, "sh", "-c", SHOW, cwd="/").stdout.split() for node in "012"]
    assert [place[1:] for place in places] == [[node, "yes", str(hosts.work), "none", f"of-{node}"] for node in "012"]
    assert sorted(place[0] for place in places) == ["node1", "node1", "node2"]
    on_node1 = [place[1] for place in places if place[0] == "node1"]
    assert len({pool("exec", job, node, "grep", "Cpus_allowed:", "/proc/self/status").stdout for node in on_node1}) == 2

    kill(hosts.head, "muster-scheduler")
    assert pool("exec", f"{job}.0", "node2", "cat", input="through\n").lines == ["through"]
    assert pool.fails(7, "exec", job, "0", "sh", "-c", "exit 7") == ""
    assert "has no node or host '3'; its nodes are 0 to 2" in pool.fails(2, "exec", job, "3", "true")
    assert "job 99.0 is not running" in pool.fails(2, "exec", "99", "0", "true")
    pool("pool", "down")
    hosts.assert_clean()


def test_a_job_can_reach_its_own_nodes(cluster):
    script = 'test $MUSTER_RANK != 0 || muster exec "$MUSTER_JOB" 1 hostname'
    assert cluster(2).head.run(["muster", "run", "-H", "node1,node2", "sh", "-c", script]).lines == ["node2"]


def test_only_the_owner_enters_a_job_and_run_obeys_the_pools_time_limit(cluster):
    hosts = cluster(1)
    services = Services(hosts, "root", 'default_run_time = 1\n[[hosts]]\nnames = "node1"\ncpus = 2\n')
    services.join("node1")
    alice, bob = Pool(hosts.head), Pool(hosts.head, "bob")
    job = alice.submit(GATED, "allowed_execute_duration = 100")
    alice.await_lines("started")
    assert f"job {job}.0 belongs to alice" in bob.fails(1, "exec", job, "0", "id")
    assert services.pool("exec", job, "0", "id", "-un").lines == ["alice"]
    assert "time limit of 1 s" in bob.fails(124, "run", "-n", "1", "sleep", "100")
    services.pool("pool", "down")
