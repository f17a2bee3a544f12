"""`muster mpirun` puts ranks where the real launchers do, given the same command line."""

import json
import re

import pytest

from harness.programs import mpi_tool

WHERE = ["sh", "-c", 'echo "rank ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} $(hostname) $0"']

FILES = {
    "bare": "node1\nnode2\n",
    "repeated": "node2\nnode2\nnode1\n",
    "slots": "# two hosts\nnode1 slots=2\n\nnode2 slots=3 max-slots=3\n",
    "colons": "node1:2\nnode2:1\n",
    "turns": "node1\nnode2\nnode1\n",
    "ranks": "rank 0=node2 slot=0\nrank 1=node1 slot=0\n",
}

# Open MPI 5 differs from 4 on the rest, and Muster follows 4.
EITHER_OPEN_MPI = [
    "-H node1,node2,node1 A",
    "-hostfile bare A",
    "-machinefile repeated A",
    "--hostfile slots -np 4 A",
    "--hostfile slots -np 4 --map-by node A",
    "--hostfile slots -np 4 --rank-by node A",
    "--hostfile slots -np 3 -N 2 A",
    "--hostfile slots --map-by ppr:1:node A",
    "-H node1:1,node2:3 --oversubscribe -n 7 --map-by node A",
    "-H node1:2,node2:2 -n 1 A : -n 2 B",
    "-H node1:2,node2:2 --map-by node -n 1 A : -n 2 B",
]
OPEN_MPI_4 = [
    "-H node1:1,node2:3 --oversubscribe -n 7 A",
    "-H node1:1,node2:3 -n 4 --map-by node A",
    "--hostfile slots -np 4 --map-by node --rank-by slot A",
    "--hostfile slots -pernode A",
    "--hostfile turns -n 3 --map-by seq A",
    "-H node2 -n 1 A : -H node1:2 -n 2 B",
    "--rankfile ranks A",
]
HYDRA = [
    "-f bare A",
    "-f bare -n 5 A",
    "-f colons -n 7 A",
    "-f turns -n 5 A",
    "-f repeated -ppn 3 A",
    "-hosts node1:3,node2 A",
    "-hosts node1:3,node2 -ppn 2 -n 5 A",
    "-hosts node1:2,node2 -n 1 A : -n 4 B",
    "-hosts node1:2,node2 A : B",
]


@pytest.fixture(scope="module")
def hosts(module_cluster):
    made = module_cluster(2)
    for name, text in FILES.items():
        made.write(name, text)
    return made


def placement(host, launcher, line):
    """Each rank's number, host and program. A and B in `line` stand for programs."""
    arguments = [part for word in line.split() for part in ([*WHERE, word] if word in ("A", "B") else [word])]
    return sorted(said for said in host.run([*launcher, *arguments]).lines if said.startswith("rank "))


@pytest.mark.parametrize("mpi, line", [*(("ompi4", line) for line in EITHER_OPEN_MPI + OPEN_MPI_4),
                                       *(("ompi5", line) for line in EITHER_OPEN_MPI),
                                       *(("mpich4", line) for line in HYDRA)])
def test_ranks_land_on_the_same_hosts(hosts, mpi, line):
    expected = placement(hosts.head, [mpi_tool("mpirun", mpi)], line)
    assert len(expected) > 1
    assert placement(hosts.head, ["muster", "mpirun"], line) == expected


def test_too_few_slots_stop_both(hosts):
    arguments = ["--hostfile", "slots", "-np", "6", "true"]
    assert hosts.head.run([mpi_tool("mpirun", "ompi4"), *arguments], check=False).returncode != 0
    result = hosts.head.run(["muster", "mpirun", *arguments], check=False)
    assert result.returncode == 2
    assert "6 ranks cannot fit in 5 slots (node1:2 + node2:3)" in result.stderr


# hwloc makes this host up for each launcher. Its CPUs are numbered in the order in which the launchers draw them.
TWO_SOCKETS = {"HWLOC_SYNTHETIC": "package:2 numa:1 l3:1 core:4 pu:2"}


def planned_cpus(host, line):
    plan = host.run(["muster", "mpirun", "--dry-run", "--json", *line.split(), "true"], env=TWO_SOCKETS)
    return {rank["rank"]: rank["cpus"] for rank in json.loads(plan.stdout)["ranks"]}


def marked(picture, mark):
    return [cpu for cpu, sign in enumerate(re.sub(r"[][/]", "", picture)) if sign == mark]


@pytest.mark.parametrize("line", [
    "-n 2 --bind-to core",
    "-n 5 --map-by core --bind-to core",
    "-n 5 --map-by socket --bind-to core",
    "-n 3 --map-by socket --bind-to socket",
    "-n 3 --map-by numa --bind-to numa",
    "-n 3 --map-by slot --bind-to socket",
    "-n 6 --map-by core --bind-to socket",
    "-n 5 --map-by socket --rank-by core --bind-to core",
    "-n 6 --map-by core --rank-by socket --bind-to core",
    "-n 3 --map-by hwthread --bind-to hwthread",
    "-n 3 --map-by socket:PE=2",
    "-n 2 --map-by slot:PE=3",
    "-n 3 --map-by slot:PE=3 --use-hwthread-cpus",
    "--map-by ppr:2:socket --bind-to core",
    "--map-by ppr:1:socket:PE=2",
])
def test_open_mpi_binds_the_same_cpus(local, line):
    line = f"-H {local.name}:8 {line}"
    # It draws bindings only for a host that it takes to be real, and ends with an error once it has drawn them.
    shown = local.run([mpi_tool("mpirun", "ompi4"), "--do-not-launch", "--display-map", *line.split(), "true"],
                      env={**TWO_SOCKETS, "HWLOC_THISSYSTEM": "1"}, check=False)
    drawn = re.findall(r"Process rank: (\d+) Bound: .*:(\[[][B./]+\])", shown.stdout)
    assert drawn, shown
    assert planned_cpus(local, line) == {int(rank): marked(picture, "B") for rank, picture in drawn}


@pytest.mark.parametrize("line", [
    "-ppn 3 -bind-to core",
    "-ppn 3 -bind-to core:2",
    "-ppn 3 -bind-to hwthread",
    "-ppn 3 -bind-to socket",
    "-ppn 3 -bind-to core -map-by socket",
    "-ppn 10 -bind-to core",
])
def test_hydra_binds_the_same_cpus(local, line):
    shown = local.run([mpi_tool("mpirun", "mpich4"), *line.split(), "true"], check=False,
                      env={**TWO_SOCKETS, "HYDRA_TOPO_DEBUG": "1"})
    drawn = re.findall(r"process (\d+) binding: ([01]+)", shown.stdout)
    assert drawn, shown
    assert planned_cpus(local, line) == {int(rank): marked(picture, "1") for rank, picture in drawn}
