"""The submit files in examples/ that no other test runs."""

import pytest

from harness import REPOSITORY
from pools import Pool


@pytest.fixture(scope="module")
def pool(module_cluster, mpi_program):
    hosts = module_cluster(2, private=("own",))
    for source in (REPOSITORY / "examples").iterdir():
        hosts.write(source.name, source.read_text(), mode=source.stat().st_mode & 0o777)
    hosts.head.run(["cp", mpi_program("mpihello"), "mpihello"])
    hosts.write("pool.toml", '[[hosts]]\nnames = "node[1-2]"\ncpus = 2\ngpus = ["GPU-a", "GPU-b"]\n')
    pool = Pool(hosts.head)
    pool("pool", "up", "--config", "pool.toml")
    yield pool
    pool("pool", "down")


def hellos(ranks_per_host):
    return [f"Hello world from processor node{rank // ranks_per_host + 1}, rank {rank} out of {2 * ranks_per_host} "
            "processors" for rank in range(2 * ranks_per_host)]


@pytest.mark.parametrize("name, printed", [
    ("script", [*hellos(2), "preparing node 0", "preparing node 1"]),
    ("sweep", ["temperature 280 seed 1", "temperature 300 seed 2", "temperature 320 seed 3"]),
    ("threaded", ["2", "2"]),
    ("gpus", ["GPU-a", "GPU-a"]),
])
def test_example(pool, name, printed):
    pool("submit", "--wait", f"{name}.sub")
    assert sorted(pool.host.run(f"cat {name}*.out").lines) == printed


def test_hosts_that_share_no_folder(pool, mpi_program):
    pool.host.run(f"cp transfer.sub numbers.txt {mpi_program('sum')} own")
    pool("submit", "--wait", "transfer.sub", cwd="own")
    assert sorted(pool.host.run("cat transfer.out total.txt", cwd="own").lines) == [
        "55", "rank 0 has 25", "rank 1 has 30"]
    assert pool.host.run("ssh node1 ls $PWD/own").stdout == ""
