"""Scheduling, its explanations, and the queue's durability."""

import json
import os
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


def test_short_jobs_share_an_agent_and_nothing_of_each_other(local):
    pool = simulated(local, "a:1")
    # Even jobs use memory and CPU, and leave a file and a process. Odd ones look for those.
    pool("wait", pool.submit("""
        echo $PPID $_CONDOR_SCRATCH_DIR >> places
        if test $(($1 % 2)) = 1; then
            read pid folder < left
            ! kill -0 $pid && ! test -e $folder && test -z "$(ls $_CONDOR_SCRATCH_DIR)"
            exit
        fi
        dd if=/dev/urandom of=/dev/null bs=40M count=1 iflag=fullblock
        touch $_CONDOR_SCRATCH_DIR/file
        setsid sleep 60 > /dev/null 2>&1 &
        echo $! $_CONDOR_SCRATCH_DIR > left""", "arguments = $(Process)", queue=12))
    agents, folders = zip(*map(str.split, pool.read("places").splitlines()))
    assert len(set(folders)) == 12 and any(agents[even] == agents[even + 1] for even in range(0, 12, 2))
    jobs = sorted(pool.ads("history"), key=lambda ad: ad["ProcId"])
    assert [ad["ResidentSetSize"] > 40_000 for ad in jobs] == [True, False] * 6
    seconds = [ad["RemoteUserCpu"] + ad["RemoteSysCpu"] for ad in jobs]
    assert sum(seconds[1::2]) < sum(seconds[::2])
    # Only the host's spare stays.
    wait_until(lambda: sorted(process.name for process in local.processes()
                              if process.name in ("muster-leader", "muster-keeper")) == ["muster-keeper"])


def test_a_killed_agent_leaves_nothing_of_its_later_job(local):
    pool = simulated(local, "a:1")
    script = 'echo $_CONDOR_SCRATCH_DIR ${MUSTER_SOCKET%/*} >> folders; test $1 != 3 || exec kill -9 $PPID'
    job = pool.submit(script, "arguments = $(Process)", "+MusterMaxRestarts = 0", queue=4)
    assert "its agent was killed" in pool.fails(125, "wait", job)
    wait_until(lambda: not any(map(os.path.exists, pool.read("folders").split())), "the jobs' folders to go")


def test_fair_share_outlasts_the_scheduler(cluster):
    hosts = cluster(1, private=["/var/lib"])
    services = Services(hosts, "root", '[[hosts]]\nnames = "node1"\ncpus = 1\n')
    services.join("node1")
    root, alice, bob = services.pool, Pool(hosts.head), Pool(hosts.head, "bob")
    root("wait", alice.submit("sleep 0.2"))
    root("host", "drain", "node1")
    jobs = [user.submit("true") for user in (alice, bob)]
    kill(hosts.head, "muster-scheduler")
    services.start_scheduler()
    root("host", "resume", "node1")
    root("wait", *jobs)
    assert root.values("history", "Owner") == ["alice", "bob", "alice"]


def test_a_search_of_the_history_follows_references_in_any_letter_case(local):
    pool = simulated(local, "a:1")
    pool("wait", pool.submit("true", "+Twice = ProcId * 2", "+Own = $(Process)", '+Shared = "x"', queue=3))
    for constraint in ("twice == 2", 'OWN == 1 && shared == "x"', 'eval("Own") == 1', "Own == 1 && Nil is undefined"):
        assert pool("history", "-constraint", constraint, "-af", "ProcId", "Twice").lines == ["1 2"]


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
