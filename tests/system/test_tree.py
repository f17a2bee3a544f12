"""Jobs whose agents relay for each other. With a fan-out of 2, node1 serves node3 and node4, and node2 the last two."""

import contextlib
import ctypes
import hashlib
import os
import re
import signal
import socket

import pytest

from harness import wait_until

NODES = [f"node{number}" for number in range(1, 7)]
RUN = ["muster", "run", "--verbose", "-H", ",".join(NODES)]
AWAIT_GATE = "until test -e {}; do sleep 0.05; done"
GROWN, TAKEN_OVER = "agents relay as a tree", "is served directly"


@pytest.fixture
def hosts(module_cluster):
    hosts = module_cluster(6, private=("away",))
    hosts.head.env["MUSTER_FAN_OUT"] = "2"
    yield hosts
    hosts.assert_clean()


@pytest.fixture
def pool(hosts):
    env = {"MUSTER_POOL": hosts.alice.home / "tree-pool"}
    hosts.head.run(["muster", "pool", "up", "-H", "node[1-6]:2"], env=env)
    yield env
    hosts.head.run(["muster", "pool", "down"], env=env)


def write_away(hosts, name, content):
    """A file that only the head has."""
    return hosts.alice.write(hosts.head.path(hosts.work / "away" / name), content)


def start_staged(hosts, name, script):
    write_away(hosts, "job.sh", f"#!/bin/sh\n{script}\n")
    return hosts.head.start([*RUN, f"--stage={name}", "./job.sh"], cwd="away")


def await_arrival(host, name):
    wait_until(lambda: any(file.stat().st_size for file in host.path("/tmp").glob(f"muster-scratch-*/*/{name}")), name)


def agent_on(host):
    return next(process.pid for process in host.processes() if process.name == "muster-agent")


def bytes_sent(host):
    return int(host.path("/sys/class/net/eth0/statistics/tx_bytes").read_text())


def break_link(child, parent):
    """Shuts the connection between two agents down, through a copy of its descriptor."""
    pid, pidfd_getfd = agent_on(child), 438
    with open(os.pidfd_open(pid), "rb") as process:
        for number in os.listdir(f"/proc/{pid}/fd"):
            copy = ctypes.CDLL(None).syscall(pidfd_getfd, process.fileno(), int(number), 0)
            if copy < 0:
                continue
            with open(copy, "rb"), contextlib.suppress(OSError), socket.fromfd(copy, socket.AF_INET, 0) as link:
                if link.getpeername()[0] == parent.address:
                    return link.shutdown(socket.SHUT_RDWR)
    raise AssertionError(f"{child} has no link to {parent}")


def layout(ranks_per_host=1):
    size = len(NODES) * ranks_per_host
    return sorted(f"rank {rank} size {size} host {NODES[rank // ranks_per_host]} shared {ranks_per_host} "
                  f"left {(rank - 1) % size}" for rank in range(size))


@pytest.mark.parametrize("mpi, fan_out", [("ompi4", 1), ("ompi5", 2), ("mpich5", 2)])
def test_mpi_over_ssh(hosts, mpi_program, mpi, fan_out):
    result = hosts.head.run([*RUN, mpi_program("mpi_probe", mpi), "layout"], env={"MUSTER_FAN_OUT": fan_out})
    assert sorted(result.lines) == layout(), result
    assert GROWN in result.stderr and TAKEN_OVER not in result.stderr, result


def test_a_small_job_has_no_tree(hosts):
    assert GROWN not in hosts.head.run([*RUN, "true"], env={"MUSTER_FAN_OUT": None}).stderr


@pytest.mark.parametrize("name", ["MUSTER_FAN_OUT", "MUSTER_PMIX_STORE"])
def test_a_bad_setting_is_refused(hosts, name):
    result = hosts.head.run(["muster", "run", "-n", "1", "true"], env={name: "some"}, check=False)
    assert result.returncode == 2 and f"{name} is 'some'; give " in result.stderr, result


@pytest.mark.parametrize("mpi", ["ompi4", "ompi5"])
@pytest.mark.parametrize("store", ["shared", "lean"])
def test_the_stores_of_large_worlds(hosts, mpi_program, store, mpi):
    command = ["muster", "run", "-H", "node1:2,node2:2,node3", "-n", "3", mpi_program("mpi_probe", mpi)]
    placed, spawned = (hosts.head.run([*command, *part], env={"MUSTER_PMIX_STORE": store})
                       for part in (["layout"], ["spawn", "2"]))
    assert sorted(placed.lines) == ["rank 0 size 3 host node1 shared 2 left 2",
                                    "rank 1 size 3 host node1 shared 2 left 0",
                                    "rank 2 size 3 host node2 shared 1 left 1"], placed
    assert len(spawned.lines) == 5 and all(line.endswith(" sees 5") for line in spawned.lines), spawned
    assert placed.stderr == spawned.stderr == ""


def test_a_submitted_job_gets_common_files_once_and_calls_mpirun(hosts, pool, mpi_program):
    mesh = os.urandom(5_000_000)
    write_away(hosts, "mesh", mesh)
    for node in range(12):
        write_away(hosts, f"in.{node}", f"own {node}\n")
    write_away(hosts, "job.sh", "#!/bin/sh\necho $(cat in.*) $(md5sum <mesh) >sum.$_CONDOR_PROCNO\n"
                                f"mpirun {mpi_program('mpi_probe')} layout\n")
    write_away(hosts, "job.sub", "universe = parallel\nexecutable = job.sh\nmachine_count = 12\noutput = out\n"
                                 "environment = MUSTER_FAN_OUT=2\nshould_transfer_files = yes\n"
                                 "transfer_input_files = in.$(Node), mesh\nqueue\n")
    before = bytes_sent(hosts.head)
    hosts.head.run(["muster", "submit", "--wait", "job.sub"], env=pool, cwd="away")
    assert 2 * len(mesh) < bytes_sent(hosts.head) - before < 3 * len(mesh)
    folder = hosts.head.path(hosts.work / "away")
    for node in range(12):
        assert (folder / f"sum.{node}").read_text() == f"own {node} {hashlib.md5(mesh).hexdigest()} -\n"
    assert sorted((folder / "out").read_text().splitlines()) == layout(2)


def test_output_is_whole(hosts, mpi_program):
    lines = mpi_program("lines", None, ["-O2"])
    result = hosts.head.run(f"{' '.join(RUN)} {lines} write 50000 | {lines} check 6")
    assert result.stdout == "30000000 300000\n" and GROWN in result.stderr, result


def test_hosts_that_cannot_reach_each_other_are_served_directly(hosts, mpi_program):
    with hosts.firewall(["node1", "node2", "node3"]):
        result = hosts.head.run([*RUN, mpi_program("mpi_probe"), "attributes"], env={"MUSTER_FAN_OUT": 1})
    assert sorted(result.lines) == [f"rank {rank} of 6 program 0 universe 6" for rank in range(6)], result
    assert sorted(re.findall(r"(\w+) has no link to its relay (\w+)", result.stderr)) == [
        ("node2", "node1"), ("node3", "node2")]


def test_a_link_that_breaks_in_a_transfer_loses_nothing(hosts):
    mesh, gate = os.urandom(1_000_003) * 30, hosts.work / "transfer.gate"
    write_away(hosts, "mesh", mesh)
    job = start_staged(hosts, "mesh", f"{AWAIT_GATE.format(gate)}; md5sum <mesh")
    await_arrival(hosts["node3"], "mesh")
    break_link(hosts["node3"], hosts["node1"])
    wait_until(lambda: "node3 has no link to its relay node1" in job.stderr, lambda: job.stderr)
    gate.touch()
    assert job.wait(check=True).lines == [f"{hashlib.md5(mesh).hexdigest()}  -"] * 6


def test_a_relay_that_dies_in_a_transfer_is_named(hosts):
    os.truncate(write_away(hosts, "huge", ""), 1 << 30)
    job = start_staged(hosts, "huge", "true")
    await_arrival(hosts["node3"], "huge")
    os.kill(agent_on(hosts["node1"]), signal.SIGKILL)
    result = job.wait()
    assert result.returncode == 125 and re.findall(r"lost (\w+)", result.stderr) == ["node1"], result


def test_a_relay_that_is_cut_off_delays_neither_output_nor_the_end_below_it(hosts):
    gate = hosts.work / "cut.gate"
    job = hosts.head.start([*RUN, "sh", "-c", f"echo ready; {AWAIT_GATE.format(gate)}; hostname; exec sleep 600"])
    wait_until(lambda: job.stdout.count("ready") == 6, lambda: job.stderr)
    hosts.cut("node1")
    try:
        gate.touch()
        wait_until(lambda: set(NODES[1:]) <= set(job.stdout.split()), lambda: job.stdout)
        job.send_signal(signal.SIGTERM)
        result = job.wait()
    finally:
        hosts.mend("node1")
    assert re.findall(r"(\w+) does not answer", result.stderr) == ["node1"], result
