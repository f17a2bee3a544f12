"""Muster brings itself to SSH hosts that lack it and its libraries."""

import re

from harness.programs import copy_muster

HIDE_LIBRARIES = """
for library in $(ldd "$0" | grep -Eo '/[^ ]*lib(pmix|protobuf-lite|fmt|hwloc|event|munge)[^ ]*'); do
  mount --bind /dev/null $library
done
"""


def test_hosts_that_lack_muster_get_the_bundle_once(cluster, prefix, mpi_program):
    hosts = cluster(2, private=["only-here"])
    muster = copy_muster(prefix, hosts.head, hosts.work / "only-here") / "bin/muster"
    for node in hosts.nodes:
        node.run(["sh", "-ec", HIDE_LIBRARIES, prefix / "libexec/muster/muster-agent"], user="root")

    result = hosts.head.run([muster, "run", "-H", "node1,node2", mpi_program("mpihello", "ompi5")])
    assert sorted(re.findall(r"(node\d), rank (\d) out of 2", result.stdout)) == [("node1", "0"), ("node2", "1")]
    [unpacked] = (hosts.alice.home / ".cache/muster/unpacked").iterdir()
    first = unpacked.stat()
    assert first.st_mode & 0o077 == 0

    # The wrapper is in the bundle too.
    again = hosts.head.run([muster, "run", "-H", "node1,node2", "mpirun", "hostname"])
    assert sorted(again.lines) == ["node1", "node2"]
    assert unpacked.stat().st_ino == first.st_ino
    hosts.assert_clean()
