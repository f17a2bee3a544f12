"""Waiting, skipping, and finding what tests need."""

import os
import re
import shutil
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
PEERS = Path(os.environ.get("MUSTER_PEERS", "/var/tmp/muster-peers"))
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"

skip = pytest.skip


def wait_until(condition, what=None, timeout=30):
    """Returns the first true value of condition(). `what`, text or a function, says what was awaited."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what or condition}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


def first_commands(page):
    """The first indented block of a page in docs, as a script that stops at an error."""
    return "set -e\n" + textwrap.dedent(re.search(r"\n\n((?:    .*\n)+)", (REPOSITORY / "docs" / page).read_text())[1])


def need_program(name):
    return shutil.which(name, path=SYSTEM_PATH) or skip(f"{name} is not installed: run scripts/install-deps --peers")


def peer(relative):
    path = PEERS / relative
    return path if path.exists() else skip(f"{path} is missing: run scripts/install-deps --peers")


def public_folder():
    """A new folder that every account can read, outside the /tmp that each host has to itself."""
    folder = Path(tempfile.mkdtemp(prefix="muster-test-", dir="/var/tmp"))
    folder.chmod(0o755)
    return folder


def call(*command, input=None, env=None):
    """Runs one of the harness's own commands."""
    done = subprocess.run([str(word) for word in command], input=input or "", text=True, capture_output=True,
                          env={**os.environ, "PATH": f"{SYSTEM_PATH}:{os.environ['PATH']}", **(env or {})}, umask=0o022)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(done.args)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout
