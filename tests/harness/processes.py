"""Finds and ends the processes of test hosts. Run as a program, it is the janitor of one cluster."""

import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path
from typing import NamedTuple


class Process(NamedTuple):
    pid: int
    parent: int
    uid: int
    name: str
    arguments: list


def network_of(pid):
    try:
        return os.readlink(f"/proc/{pid}/ns/net")
    except OSError:
        return None


def live_processes(networks=None):
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        if networks is not None and network_of(pid) not in networks:
            continue
        with contextlib.suppress(OSError):
            lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
            status = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
            arguments = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).rstrip("\0").split("\0")
            if status["State"][0] not in "ZX":
                uid = int(status["Uid"].split()[0])
                found.append(Process(pid, int(status["PPid"]), uid, status["Name"], arguments))
    return found


def kill_all(list_processes):
    while processes := list_processes():
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)


def clean_up_at_end_of_input(folder):
    """Each line of input is the pid of a host's first process."""
    held = []  # While a namespace is open, its number cannot pass to someone else's.
    for line in sys.stdin:
        held.append(os.open(f"/proc/{int(line)}/ns/net", os.O_RDONLY))
    networks = {os.readlink(f"/proc/self/fd/{fd}") for fd in held} - {network_of("self")}
    kill_all(lambda: live_processes(networks))
    shutil.rmtree(folder)


if __name__ == "__main__":
    clean_up_at_end_of_input(sys.argv[1])
