import re
import subprocess

from harness import REPOSITORY, skip
from harness.cluster import can_make_hosts


def figures(*arguments):
    if not can_make_hosts():
        skip("the benchmark needs root and network namespaces")
    table = subprocess.run([REPOSITORY / "tests/benchmark/run", "--runs", "1", "--mpi", "ompi4", *arguments],
                           check=True, stdout=subprocess.PIPE, text=True).stdout
    return [(label, float(value)) for label, value in re.findall(r"(?m)^ *(\S.*?)  +([\d.]+) \S+", table)]


def test_every_launcher_gets_a_time():
    labels = [label for label, _ in figures("launch", "--only", "^m(uster|pirun.*tuned)", "--shape", "2x2")]
    launchers = ["mpirun 4 over ssh, tuned", "muster run, cold over ssh", "muster run, on a pool",
                 "muster submit --wait"]
    assert labels[:5] == [*launchers, "floor: the ranks' CPU / cores"] and sorted(labels[5:]) == launchers


def test_ranks_of_a_large_world_share_what_pmix_knows():
    rows = dict(figures("many-ranks", "--shrink", "10"))
    assert rows["10,000 ranks, Open MPI 4: rank's memory"] + 5 < rows[
        "10,000 ranks, Open MPI 4, hash store: rank's memory"]


def test_many_hosts_and_output_run():
    labels = [label for label, _ in figures("many-hosts", "output", "--shrink", "100")]
    assert (sum(label.startswith("2 hosts") for label in labels), labels.count("muster run")) == (8, 2)
