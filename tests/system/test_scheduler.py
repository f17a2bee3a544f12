"""Scheduling, its explanations, and the queue's durability."""

import json
import re

from harness import REPOSITORY, wait_until
from pools import GATED, Pool, Services, gang, kill, pool_of


def simulated(host, hosts):
    pool = Pool(host)
    pool("pool", "up", "--simulate", hosts)
    return pool


def test_22_jobs_run_together_on_22_cores(local):
    pool = simulated(local, "a:16,b:6")
    job = pool.submit(GATED, queue=23)
    pool.await_lines("started", 22)
    assert re.search(r"(?m)^a +busy +\[#{16}\] +16/0/16 ", pool("status").stdout)
    assert "23 jobs: 22 running, 1 idle" in pool("queue").stdout
    assert re.search(r"(?m)^b +6/6 \w{6}$", pool("top").stdout)
    table = pool("status", "-af:h", "Machine", "DedicatedScheduler").lines
    assert table[:2] == ["Machine  DedicatedScheduler", "a        DedicatedScheduler@muster"]
    pool.open_gate()
    pool("wait", job)


def test_why_reads_as_documented_and_its_advice_works(local):
    pool = simulated(local, "a:2,b:4")
    pool.submit(GATED)
    job = pool.submit("true", *gang(2, "request_cpus = 2"))
    documented = re.search(r"\$ muster why 2\n(.*?)```", (REPOSITORY / "docs/jobs.md").read_text(), re.DOTALL)[1]
    assert pool("why", job).stdout == documented
    assert "needs 2 slots of 2 CPUs" in pool("queue").stdout
    local.run(json.loads(pool("why", job, "--json").stdout)["changes"][-1].split(": ")[1])
    pool("wait", job)
    pool.open_gate()


def test_run_queues_and_mpirun_does_not(local):
    pool = simulated(local, "a:1")
    pool.submit(GATED)
    assert "mpirun does not queue" in pool.fails(125, "mpirun", "-H", "a", "true")
    run = local.start(["muster", "run", "-n", "1", "hostname"])
    wait_until(lambda: "muster why" in run.stderr, "the reason for waiting")
    pool.open_gate()
    assert run.wait(check=True).stdout == "a\n"
    assert pool.values("history", "Cmd", "ExitCode")[0] == "hostname 0"


def test_500_jobs_of_two_accounts_run_once_while_the_scheduler_is_killed_20_times(cluster):
    hosts = cluster(2, private=["/var/lib"])
    services = Services(hosts, "root", '[[hosts]]\nnames = "node[1-2]"\ncpus = 2\n')
    services.join("node1"), services.join("node2")
    root, users = services.pool, [Pool(hosts.head, name) for name in ("alice", "bob")]
    script = 'echo $1 >> "ran.$(id -un)"; sleep 0.02'
    jobs = [user.submit(script, "arguments = $(Process)", queue=250) for user in users]

    def runs():
        return [sorted(map(int, root.read(f"ran.{user.user}").split())) for user in users]

    for kills in range(20):
        wait_until(lambda: sum(map(len, runs())) >= 20 * kills, "more jobs")
        kill(hosts.head, "muster-scheduler")
        services.start_scheduler()
    root("wait", *jobs)
    assert runs() == [list(range(250))] * 2
    assert root.values("history", "ExitCode") == ["0"] * 500
    root("pool", "down")
    hosts.assert_clean()


def test_a_full_disk_refuses_submits_and_loses_nothing(cluster):
    hosts = cluster(0)
    disk = hosts.work / "disk"
    options = f"size=1m,mode=755,uid={hosts.alice.uid}"
    hosts.head.run(f"mkdir {disk} && mount -t tmpfs -o {options} tmpfs {disk}", user="root")
    hosts.head.env["MUSTER_POOL"] = disk / "pool"
    pool = simulated(hosts.head, "a:1")
    kept = pool.submit("true", "hold = true")
    hosts.head.run(f"cat /dev/zero > {disk}/filler", check=False)
    said = pool.fails(125, "submit", pool.job_file("true"))
    assert "nothing was queued" in said and "make room" in said
    hosts.head.run(["rm", disk / "filler"])
    pool("wait", pool.submit("true"))
    assert pool.values("queue", "ClusterId") == [kept]


def test_a_damaged_queue_is_named_and_left_alone(local):
    pool = simulated(local, "a:1")
    pool("pool", "down")
    queue = local.env["MUSTER_POOL"] / "queue.db"
    damaged = b"rubbish" * 100 + queue.read_bytes()[700:]
    queue.write_bytes(damaged)
    for command in (["pool", "up"], ["history"]):
        assert f"{queue} is damaged" in pool.fails(125, *command)
    assert queue.read_bytes() == damaged
    local.assert_clean()


def test_why_tells_when_a_users_limit_will_let_a_job_start(local):
    pool = pool_of(local, "cpus = 8", top="[limits]\nmax_cpus = 6")
    pool.submit(GATED, "allowed_execute_duration = 4000", queue=3)
    pool.await_lines("started", 3)
    last_start = max(map(int, pool.values("queue", "JobCurrentStartDate")))
    job = pool.submit("true", *gang(6))
    assert json.loads(pool("why", job, "--json").stdout)["expected_start"] == last_start + 4000
    pool.open_gate()


def test_a_policy_sees_the_time_of_the_running_attempt(local):
    pool = simulated(local, "a:1")
    assert "periodic_remove" in pool.fails(125, "wait", pool.submit(GATED, "periodic_remove = RemoteWallClockTime > 1"))


def test_hosts_name_their_distribution(cluster):
    head = cluster(0).head
    head.run("rm /etc/os-release", user="root")
    head.path("/etc/os-release").write_text('NAME="Red Hat"\nID="rhel"\nID_LIKE="fedora"\nVERSION_ID="9.4"\n')
    assert simulated(head, "a:1").values("status", "OpSysAndVer", "OpSysName", "OpSysMajorVer") == ["RedHat9 RedHat 9"]
