import re
import subprocess

from harness import REPOSITORY, skip
from harness.cluster import can_make_hosts


def test_every_launcher_gets_a_time():
    if not can_make_hosts():
        skip("the benchmark needs root and network namespaces")
    command = [REPOSITORY / "tests/benchmark/run", "--runs", "1", "--mpi", "ompi4", "--only", "^m", "localx2",
               "2x2"]
    table = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert re.findall(r"(?m)^(\S.*?) +ompi4(?: +[\d.]+ +[\d.]+x){2}$", table) == [
        "mpirun 4, tuned", "muster run",
        "mpirun 4 over ssh, tuned", "muster run, cold over ssh", "muster run, on a pool", "muster submit --wait"]


def figures(name, *arguments):
    if not can_make_hosts():
        skip("the benchmark needs root and network namespaces")
    table = subprocess.run([REPOSITORY / "tests/benchmark" / name, *arguments], check=True, stdout=subprocess.PIPE,
                           text=True).stdout
    return {label: float(value) for label, value in (line.rsplit(maxsplit=1) for line in table.splitlines())}


def test_ranks_of_a_large_world_share_what_pmix_knows():
    rows = figures("big-job", "--ranks", "6000", "--real-ranks", "2")
    assert rows["6,000 ranks, Open MPI 4: rank, MB"] + 5 < rows["6,000 ranks, Open MPI 4, hash store: rank, MB"]


def test_scale_and_output_run():
    assert len(figures("scale", "2")) == 8
    assert figures("output", "--megabytes", "1", "--runs", "1")["output on 4 hosts, Muster: lines torn"] == 0
