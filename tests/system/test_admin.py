"""The admin's guide, the pool's file, and a pool that serves several accounts."""

import os
import re
import signal

from harness import REPOSITORY, wait_until
from pools import GATED, Pool, Services, gang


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
    hosts = cluster(1, private=["/var/lib"])
    Services(hosts, "root", '[[hosts]]\nnames = "node1"\n').join("node1")
    root, alice, bob = (Pool(hosts.head, name) for name in ("root", "alice", "bob"))
    script = f"id -u; id -G; echo ${{DAEMON_ONLY-clean}}; {GATED}"
    job = alice.submit(script, "environment = TOKEN=hunter2", "output = out")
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
    services = Services(hosts, "alice", '[[hosts]]\nnames = "node[1-2]"\n')
    hosts.write("other-key", "x" * 32)
    pool, member, stranger = services.pool, services.join("node1"), services.join("node2", "other-key", "same key")
    assert pool.values("status", "State") == ["Unclaimed", "Down"]
    pool("wait", pool.submit("true"))
    for service in (stranger, member, services.scheduler):
        service.send_signal(signal.SIGTERM)
        service.wait(check=True)
    hosts.assert_clean()


def test_root_starts_a_pool_over_ssh_that_runs_a_users_job(cluster):
    hosts = cluster(2, private=["/var/lib"])
    root, alice = Pool(hosts.head, "root"), Pool(hosts.head)
    root("pool", "up", "-H", "node1:1,node2:1")
    alice("wait", alice.submit("echo $(id -un) $(hostname)", *gang(2, "output = out.$(Node)")))
    assert [alice.read(f"out.{node}") for node in (0, 1)] == ["alice node1\n", "alice node2\n"]
    held = alice.submit("true", "hold = true")
    root("pool", "down")
    assert "muster pool up" in alice.fails(125, "release", held)
    hosts.assert_clean()


def test_up_reads_a_new_file_and_reload_tries_again_and_checks_slots(cluster):
    hosts = cluster(2)
    hosts.head.env["MUSTER_POOL"] = hosts.work / "pool"
    pool = Pool(hosts.head)
    pool("pool", "up", "--simulate", "a:1")
    pool("pool", "init", "-H", "node1")
    pool("pool", "up")
    wait_until(lambda: pool.values("status", "Machine") == ["node1"], "the file's host to be the only one")
    block = '[[hosts]]\nnames = "node[1-2]"\n'
    hosts.write("pool/pool.toml", block + "[users.nosuch]\nshare = 2\n")
    hosts["node2"].stop_sshd()
    for _ in range(2):
        assert "node2" in pool.fails(125, "pool", "reload")
    hosts["node2"].configure_sshd()
    assert "[users.nosuch] has no effect" in pool("pool", "reload").stderr
    hosts.write("pool/pool.toml", block + "slots = 60000\n")
    assert "too few CPUs" in pool.fails(2, "pool", "reload")
    assert pool.values("status", "State", "TotalSlots") == ["Unclaimed 1"] * 2
