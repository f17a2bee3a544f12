"""Muster brings itself to SSH hosts that lack it and its libraries."""

import re

from harness.programs import copy_muster

HIDE_LIBRARIES = """
for library in $(ldd "$0" | grep -Eo '/[^ ]*lib(pmix|protobuf-lite|fmt|hwloc|event|munge)[^ ]*'); do
  mount --bind /dev/null $library
done
for plugins in /usr/lib/*/pmix2/lib/pmix /usr/lib/*/pmix2/share /usr/lib/*/hwloc; do
  [ ! -d $plugins ] || mount -t tmpfs tmpfs $plugins
done
"""


def test_hosts_that_lack_muster_get_the_bundle_once(cluster, prefix, mpi_program):
    hosts = cluster(2, private=["only-here"])
    muster = copy_muster(prefix, hosts.head, hosts.work / "only-here") / "bin/muster"
    for node in hosts.nodes:
        node.run(["sh", "-ec", HIDE_LIBRARIES, prefix / "libexec/muster/muster-agent"], user="root")

    # Two launches at once, on hosts that share a home, make and unpack it side by side.
    launches = [hosts.head.start([muster, "run", "-H", "node1,node2", program])
                for program in [mpi_program("mpihello", mpi) for mpi in ("ompi5", "mpich5")]]
    for launch in launches:
        said = launch.wait(check=True).stdout
        assert sorted(re.findall(r"(node\d), rank (\d) out of 2", said)) == [("node1", "0"), ("node2", "1")]
    [bundle] = (hosts.alice.home / ".cache/muster/bundles").glob("*/*")
    assert bundle.stat().st_mode & 0o077 == 0
    [unpacked] = (hosts.alice.home / ".cache/muster/unpacked").iterdir()
    first = unpacked.stat()
    assert first.st_mode & 0o077 == 0

    # The wrapper is in the bundle too.
    again = hosts.head.run([muster, "run", "-H", "node1,node2", "mpirun", "hostname"])
    assert sorted(again.lines) == ["node1", "node2"]
    assert unpacked.stat().st_ino == first.st_ino
    hosts.assert_clean()
