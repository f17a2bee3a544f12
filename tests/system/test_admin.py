"""The admin's guide, the pool's file, and a pool that serves several accounts."""

import os
import re
import signal

from harness import REPOSITORY, wait_until
from pools import GATED, Pool


def test_the_guide_leads_to_a_pool_of_two_hosts(cluster):
    hosts = cluster(2)
    commands = re.search(r"```sh\n(.*?)```", (REPOSITORY / "docs/pool.md").read_text(), re.DOTALL)[1].splitlines()
    assert len(commands) < 10
    outputs = [hosts.head.run(command).lines for command in commands]
    assert ["node1", "node2"] in map(sorted, outputs)
    hosts.assert_clean()


def test_reload_and_drain_change_the_pool_and_spare_its_jobs(local):
    def configure(*blocks):
        local.write("pool.toml", "".join(f"[[hosts]]\nsimulate = true\n{block}\n" for block in blocks))

    pool = Pool(local)
    configure('names = "a"\ncpus = 1')
    pool("pool", "up", "--config", "pool.toml")
    job = pool.submit(GATED)
    pool.await_lines("started")
    configure('names = "a"\ncpuz = 1')
    assert "pool.toml:4: cpuz" in pool.fails(2, "pool", "reload")
    configure('names = "b[1-2]"\ncpus = 2\ngpus = ["3", "5"]')
    pool("pool", "reload")
    pool("host", "drain", "b1", "-reason", "new fan")
    assert pool.values("status", "Machine", "State") == ["a Draining", "b1 Drained", "b2 Unclaimed"]
    assert "new fan" in pool("status").stdout
    pool("wait", pool.submit("echo $(hostname) $CUDA_VISIBLE_DEVICES", "request_gpus = 2", "output = out"))
    assert pool.read("out") == "b2 3,5\n"
    pool.open_gate()
    pool("wait", job)
    pool("host", "resume", "b1")
    pool("host", "forget", "b2")
    wait_until(lambda: pool.values("status", "Machine", "State") == ["b1 Unclaimed"], "two hosts to leave")
    assert "no host called c" in pool.fails(2, "host", "drain", "c")
    pool("pool", "down")
    local.assert_clean()


def test_roots_pool_serves_each_account_as_itself(cluster):
    hosts = cluster(1)
    hosts.head.env["MUSTER_POOL"] = hosts.work / "pool"
    root, alice, bob = (Pool(hosts.head, name) for name in ("root", "alice", "bob"))
    root("pool", "up", "-H", "node1:2,head:1", env={"DAEMON_ONLY": "1"})
    job = alice.submit(f"id -u; id -G; echo ${{DAEMON_ONLY-clean}}; {GATED}", "environment = TOKEN=hunter2", "output = out")
    alice.await_lines("started")
    assert alice.await_lines("out", 3) == [str(hosts.alice.uid), str(hosts.alice.gid), "clean"]
    assert "hunter2" in alice("queue", "-long").stdout
    assert "hunter2" not in bob("queue", "-long").stdout
    assert bob("queue", "-constraint", 'regexp("hunter", Environment)', "-af", "ClusterId").lines == []
    for command in (["rm", job], ["hold", job], ["logs", job]):
        assert "belongs to alice" in bob.fails(1, *command)
    assert "only root" in bob.fails(1, "host", "drain", "node1")
    assert "root's to run" in bob.fails(125, "pool", "down")

    # A reader that has stopped holds nobody else up.
    bob.submit("true", "hold = true", queue=3000)
    stalled = hosts.head.start("muster queue -long | { head -c 1; sleep 600; }", user="bob")
    wait_until(lambda: stalled.stdout, "the listing to start")
    alice.open_gate()
    alice("wait", job, alice.submit("true"))
    os.killpg(stalled.pid, signal.SIGKILL)
    root("pool", "down")
    hosts.assert_clean()


def test_services_join_with_the_key_and_not_without(cluster):
    hosts = cluster(2)
    pool = Pool(hosts.head)
    hosts.head.env["MUSTER_POOL"] = hosts.work / "pool"
    hosts.write("pool.toml", 'port = 9620\n[[hosts]]\nnames = "node[1-2]"\n')
    hosts.write("other-key", "x" * 32)
    scheduler = hosts.head.start("exec muster pool up --foreground --config pool.toml")
    wait_until(lambda: "is running" in scheduler.stderr, "the scheduler")
    member = hosts["node1"].start("exec muster pool join head:9620 --key pool/key")
    stranger = hosts["node2"].start("exec muster pool join head:9620 --key other-key")
    wait_until(lambda: "joined" in member.stderr and "same key" in stranger.stderr, "both to have called")
    assert pool.values("status", "State") == ["Unclaimed", "Down"]
    pool("wait", pool.submit("true"))
    for service in (stranger, member, scheduler):
        service.send_signal(signal.SIGTERM)
        service.wait(check=True)
    hosts.assert_clean()
