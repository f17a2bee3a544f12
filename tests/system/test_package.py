"""The .deb, installed on a test host that has a /usr and a package database of its own."""

import re

from harness import need_program
from harness.programs import BUILD
from harness.support import SYSTEM_PATH, call

INSTALL = """
for folder in /usr /var/lib/dpkg; do
  mkdir -p /run/layers$folder/upper /run/layers$folder/work
  mount -t overlay -o lowerdir=$folder,upperdir=/run/layers$folder/upper,workdir=/run/layers$folder/work overlay $folder
done
dpkg --no-triggers --log=/dev/null --path-include='*' --install "$0"/muster_*.deb
"""

FIRST_JOB = """
cp /usr/share/doc/muster/examples/* . && mpicc.openmpi mpihello.c -o mpihello
muster pool up --simulate node1:2,node2:4
muster submit --wait hellompi.sub
muster submit --wait script.sub
muster pool down
"""


def test_an_ordinary_user_runs_the_first_job(cluster, session_folder):
    host = cluster(0).head
    host.env["PATH"] = SYSTEM_PATH
    package = session_folder / "package"
    call("sh", "-c", 'umask 077; cpack --config "$0" -B "$1"', BUILD / "CPackConfig.cmake", package)
    host.run(["sh", "-ec", INSTALL, package], user="root")

    host.run(["bash", "-ec", FIRST_JOB])
    assert sorted(host.run("cat hellompi.out").lines) == [
        f"Hello world from processor node{rank + 1}, rank {rank} out of 2 processors" for rank in range(2)]

    depends = host.run(["dpkg-query", "-Wf", "${Depends}", "muster"]).stdout
    assert "libpmix" in depends and "libssh2" in depends and not re.search("-dev|openmpi", depends)
    page = host.run(f"zcat /usr/share/man/man1/muster-submit.1.gz | {need_program('groff')} -man -Tutf8 -P-cbu")
    assert "--dry-run" in page.stdout
    assert "ExecStart=muster pool join" in host.run("cat /usr/lib/systemd/system/muster-node.service").stdout
