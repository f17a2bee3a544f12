"""What tests do with a host, and the plain host that needs no root."""

import ctypes
import os
import pwd
import shutil
from dataclasses import dataclass
from pathlib import Path

from .commands import Running
from .processes import kill_all, live_processes
from .support import SYSTEM_PATH, public_folder, wait_until


@dataclass
class Account:
    name: str
    uid: int
    gid: int
    home: Path

    def make_folder(self, path, mode=0o755):
        if not path.exists():
            self.make_folder(path.parent)
            path.mkdir()
            self._own(path, mode)
        return path

    def write(self, path, content, mode=None):
        """A file that starts with #! is executable unless `mode` says otherwise."""
        data = content if isinstance(content, bytes) else os.fsencode(content)
        self.make_folder(path.parent)
        path.write_bytes(data)
        self._own(path, mode if mode is not None else 0o755 if data.startswith(b"#!") else 0o644)
        return path

    def _own(self, path, mode):
        os.chown(path, self.uid, self.gid)
        path.chmod(mode)


def assert_clean(place):
    wait_until(lambda: not place.processes() and not place.litter(),
               lambda: f"these to go: {place.processes()} {place.litter()}")


class Host:
    scratch_folders = ("/dev/shm", "/tmp")

    def __init__(self, name, address, work, accounts, prefix):
        self.name, self.address, self.work, self.accounts = name, address, work, accounts
        self.account = accounts["alice"]
        self.env = {"PATH": f"{prefix}/bin:{SYSTEM_PATH}", "LANG": "C.UTF-8"}

    def __repr__(self):
        return self.name

    def start(self, command, user="alice", env=None, cwd=None, input=None):
        account = self.accounts[user]
        words = ["bash", "-c", command] if isinstance(command, str) else [str(word) for word in command]
        cwd = self.work / (cwd or "")
        variables = {"HOME": account.home, "USER": account.name, "LOGNAME": account.name, "PWD": cwd,
                     **self.env, **(env or {})}
        entry = self._become(account) + ["/usr/bin/env", "--default-signal", "-C", str(cwd)]
        return Running(entry, words, {key: str(value) for key, value in variables.items() if value is not None}, input)

    def run(self, command, check=True, timeout=60, **options):
        __tracebackhide__ = True
        return self.start(command, **options).wait(timeout, check)

    def write(self, name, content, mode=None):
        return self.account.write(self.work / name, content, mode)

    def path(self, path):
        return Path(path)

    def litter(self):
        return [f"{self.name}:{folder}/{entry}" for folder in self.scratch_folders
                for entry in sorted(os.listdir(self.path(folder)))]

    def assert_clean(self):
        assert_clean(self)

    def processes(self):
        raise NotImplementedError

    def _become(self, account):
        raise NotImplementedError


class PlainHost(Host):
    """This machine, with no namespaces. Its processes are the test's new descendants, and its litter is in TMPDIR."""

    def __init__(self, prefix):
        self.folder = public_folder()
        entry = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        account = Account(entry.pw_name, entry.pw_uid, entry.pw_gid, self.folder / "home")
        account.make_folder(account.home)
        super().__init__(os.uname().nodename, "127.0.0.1", account.make_folder(self.folder / "work"),
                         {"alice": account}, prefix)
        self.env["TMPDIR"] = account.make_folder(self.folder / "tmp")
        self.scratch_folders = (self.env["TMPDIR"],)
        set_child_subreaper = 36
        ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)
        self._older = {process.pid for process in live_processes()}

    def processes(self):
        newer = [process for process in live_processes() if process.pid not in self._older]
        family = {os.getpid()}
        while children := {process.pid for process in newer if process.parent in family} - family:
            family |= children
        return [process for process in newer if process.pid in family]

    def close(self):
        kill_all(self.processes)
        shutil.rmtree(self.folder)

    def _become(self, account):
        if account.uid == os.geteuid():
            return []
        return ["/usr/bin/setpriv", f"--reuid={account.uid}", f"--regid={account.gid}", "--clear-groups"]
