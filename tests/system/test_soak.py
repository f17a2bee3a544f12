import os
import subprocess

from harness import REPOSITORY, peer


def test_a_short_soak(prefix, cluster):
    cluster(0), peer("ompi5"), peer("mpich5")
    soak = subprocess.run([REPOSITORY / "tests/soak", "--launches=20", "--faults=20", "--cuts=0"], text=True,
                          capture_output=True, env={**os.environ, "MUSTER_PREFIX": str(prefix)})
    assert soak.returncode == 0, soak.stderr
    assert "launch_with_fault: 20 passed\nlaunch: 20 passed\n" in soak.stdout
