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
