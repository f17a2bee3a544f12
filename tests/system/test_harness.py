"""Other tests prove little unless the hosts are really apart, and leftovers are really seen."""

from harness import wait_until
from harness.processes import live_processes


def test_hosts_are_apart_and_reach_each_other(cluster):
    hosts = cluster(2, private=["scratch"])
    hosts.head.run("ssh node1 touch /tmp/a /dev/shm/b $PWD/shared $PWD/scratch/own")
    assert hosts.litter() == ["node1:/dev/shm/b", "node1:/tmp/a"]
    assert hosts["node2"].run("hostname; id -un; ls . scratch").stdout.split() == [
        "node2", "alice", ".:", "scratch", "shared", "scratch:"]
    assert hosts.head.run("ssh node2 id -un", user="bob").lines == ["bob"]


def test_links_can_be_cut_mended_and_added(cluster):
    hosts = cluster(1)
    second = hosts.add_network("10.88.0")
    hosts["node1"].add_bridge("docker0", "172.17.0.1/16")
    assert "docker0" in hosts["node1"].run("ls /sys/class/net").lines
    hosts.cut("node1")
    assert hosts.head.run("ssh -o ConnectTimeout=1 node1 true", check=False).returncode == 255
    assert hosts.head.run(f"ssh -o HostKeyAlias=node1 {second['node1']} hostname").lines == ["node1"]
    hosts.mend("node1")
    wait_until(lambda: hosts.head.run("ssh node1 true", check=False).returncode == 0)


def test_detached_processes_are_seen(local):
    local.run("setsid -f sleep 600")
    wait_until(lambda: [process.arguments for process in local.processes()] == [["sleep", "600"]])


def test_closing_leaves_nothing(cluster):
    hosts = cluster(1)
    sleeper = hosts["node1"].start(["sleep", "600"])
    wait_until(hosts.processes)
    hosts.close()
    assert not {sleeper.pid, hosts.head.pid} & {process.pid for process in live_processes()}
    assert not hosts.folder.exists()
