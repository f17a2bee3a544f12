"""Another account, and stray bytes, on the ports and files of a running job."""

import re
from pathlib import Path

import pytest

from harness import PIPE, wait_until
from harness.starters import STARTERS, Site

PYTHON = ["/usr/bin/python3", "-IS", "-c"]

# Stands in for the PMIx server, and keeps the greeting that a real rank sends it.
RECORD = """
import os, re, socket, subprocess, sys
server = socket.create_server(("127.0.0.1", 0))
ours = {name: re.sub(r":\\d+$", f":{server.getsockname()[1]}", value) if "_URI" in name else value
        for name, value in os.environ.items()}
rank = subprocess.Popen(sys.argv[1:], env=ours)
open("greeting", "wb").write(server.accept()[0].recv(65536))
rank.kill()
"""

# Prints how many bytes the server answers that greeting with.
GREET = """
import socket, sys
caller = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
caller.sendall(open("greeting", "rb").read())
try:
    print(len(caller.recv(4)))
except ConnectionResetError:
    print(0)
"""

# Leaves connections open on each port: silent ones, and ones that have sent rubbish or half of something real.
STRAY = """
import contextlib, random, socket, struct, sys
pmix = lambda size: struct.pack("=iIII", -1, 0xffffffff, size, 0)
noise = random.Random(1).randbytes
kinds = [b"", b"x", b"GET / HTTP/1.0\\r\\n\\r\\n", b"MSTR\\0\\0\\0\\1" + noise(9), b"\\x16\\x03\\x01\\x3f\\xff",
         noise(9000), pmix(100), pmix(2**32 - 1), pmix(0),
         pmix(64) + noise(64), pmix(64) + bytes(64), pmix(64) + b"x" * 64]
held = []
for port in sys.argv[1:]:
    for kind in kinds * 3:
        with contextlib.suppress(ConnectionError):
            held.append(socket.create_connection(("127.0.0.1", int(port))))
            held[-1].sendall(kind)
print(len(held), flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def site(module_cluster):
    site = Site(module_cluster(2))
    yield site
    site.close()


def before_init(*command):
    """Ranks that wait for the gate with their PMIx server ready."""
    return ["sh", "-c", 'echo ready $MUSTER_RANK $(hostname) $$; until test -e {gate}; do sleep 0.05; done; exec "$@"',
            "sh", *command]


def environment_of(pid):
    return dict(entry.split("=", 1) for entry in Path(f"/proc/{pid}/environ").read_text().split("\0") if entry)


def our_ports(host):
    listening = host.run(["ss", "-Hltnp"], user="root").lines
    return [line.split()[3].rpartition(":")[2] for line in listening if '"muster' in line]


@pytest.mark.parametrize("starter", ["ssh", "pool"])
def test_the_pmix_port_ignores_another_account_whatever_it_declares(site, mpi_program, starter):
    job = site.start(starter, before_init("sleep", 600), ranks=2)
    rank = job.ready_ranks()[0]
    host, environment = site.hosts[rank.host], environment_of(rank.pid)
    host.run([*PYTHON, RECORD, mpi_program("mpihello")], env=environment)
    port = re.search(r":(\d+)$", environment["PMIX_SERVER_URI2"])[1]
    assert host.run([*PYTHON, GREET, port], user="bob").stdout == "0\n"
    assert host.run([*PYTHON, GREET, port]).stdout == "4\n"
    job.process.send_signal(15)
    job.wait()


@pytest.mark.parametrize("starter", STARTERS)
def test_another_account_can_neither_read_a_job_nor_launch_in_it(site, starter):
    job = site.start(starter, before_init("true"), ranks=2, env={"TOKEN": "s3cret"})
    rank = job.ready_ranks()[1]
    host, environment = site.hosts[rank.host], environment_of(rank.pid)
    assert environment["TOKEN"] == "s3cret"
    call = host.run("muster mpirun -n 1 touch intruded", user="bob", check=False,
                    env={"MUSTER_SOCKET": environment["MUSTER_SOCKET"]})
    assert call.returncode == 125 and not (host.work / "intruded").exists(), call
    for each in site.hosts.hosts:
        assert each.run("find /dev/shm /tmp -mindepth 1 -readable -o -writable", user="bob", check=False).stdout == ""
        assert "s3cret" not in str(each.processes())
    pool = site.pool_env["MUSTER_POOL"]
    assert site.hosts.head.run(["grep", "-rl", "s3cret", pool], user="bob", check=False).stdout == ""
    assert job.open_gate().wait() == 0, job


@pytest.mark.parametrize("user", ["bob", "alice"])
def test_stray_bytes_on_every_port_stall_nothing(site, mpi_program, user):
    jobs = [site.start(starter, before_init(mpi_program("mpihello")), ranks=2) for starter in STARTERS]
    for job in jobs:
        job.ready_ranks()
    strays = [host.start([*PYTHON, STRAY, *our_ports(host)], user=user, input=PIPE) for host in site.hosts.hosts]
    for stray in strays:
        assert int(wait_until(lambda: stray.stdout, "the stray calls")) > 0
    jobs.append(site.start("pool", [mpi_program("mpihello")], ranks=2))
    for job in jobs:
        assert job.open_gate().wait() == 0, job
        assert job.stdout.count("out of 2") == 2 and job.stderr == "", job
    for stray in strays:
        stray.close_input()
        stray.wait(check=True)
    site.assert_clean()
