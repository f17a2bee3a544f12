"""Real HTCondor as the judge of Muster's ClassAds, submit language and user log."""

import json
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
QUIET_CONDOR = {"CONDOR_CONFIG": "/dev/null", "_CONDOR_NETWORK_INTERFACE": "127.0.0.1", "PATH": "/usr/bin:/bin"}


class Condor:
    """HTCondor's programs, which need no daemon for any of this."""

    def __init__(self, prefix):
        self.bin = prefix / "bin"

    def run(self, program, *arguments, environment=None, **options):
        return subprocess.run(
            [self.bin / program, *arguments],
            env={**QUIET_CONDOR, **(environment or {})},
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
            **options,
        )

    def ask(self, question, request):
        """Calls a function of ask_htcondor.py in HTCondor's own Python."""
        result = self.run("python", HERE / "ask_htcondor.py", question, input=json.dumps(request))
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)


@pytest.fixture(scope="session")
def condor():
    prefix = Path(os.environ.get("MUSTER_PEERS", "/var/tmp/muster-peers")) / "condor-python"
    if not (prefix / "bin/condor_submit").exists():
        pytest.skip(f"HTCondor is not installed in {prefix}; set MUSTER_PEERS")
    return Condor(prefix)


@pytest.fixture(scope="session")
def driver():
    build = Path(os.environ.get("MUSTER_BUILD", HERE.parent.parent / "build")).resolve()
    program = build / "tests/oracle/oracle_driver"
    if not program.exists():
        pytest.skip(f"{program} is not built; set MUSTER_BUILD")

    def run(*arguments, **options):
        result = subprocess.run([program, *arguments], capture_output=True, text=True, check=False, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
