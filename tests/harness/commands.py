"""A command that a test has started, and what it gave."""

import fcntl
import os
import select
import shlex
import subprocess
import tempfile
import time
from dataclasses import dataclass

PIPE = subprocess.PIPE


@dataclass
class Result:
    command: str
    returncode: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        return self.stdout.splitlines()

    def __str__(self):
        return (f"{self.command}\nexit code: {self.returncode}\n"
                f"stdout:\n{self.stdout[-4000:]}\nstderr:\n{self.stderr[-4000:]}")


def _encode(data):
    return data if isinstance(data, bytes) else os.fsencode(data)


def _stream_file(content=b""):
    file = tempfile.TemporaryFile(buffering=0)
    file.write(content)
    file.seek(0)
    fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
    os.fchmod(file.fileno(), 0o666)  # Another account may open it again as /dev/stdout.
    return file


def _text_of(file):
    return os.fsdecode(os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0))


class Running:
    """Output goes to files, so it can be read at any time and never blocks. For a pipe, write `COMMAND | cat`."""

    def __init__(self, entry, command, env, input):
        self.command = shlex.join(command)
        self._stdout, self._stderr = _stream_file(), _stream_file()
        stdin = PIPE if input == PIPE else subprocess.DEVNULL if input is None else _stream_file(_encode(input))
        self._child = subprocess.Popen(entry + command, env=env, stdin=stdin, stdout=self._stdout, stderr=self._stderr,
                                       bufsize=0, cwd="/", start_new_session=True, umask=0o022)
        self.pid = self._child.pid

    @property
    def stdout(self):
        return _text_of(self._stdout)

    @property
    def stderr(self):
        return _text_of(self._stderr)

    @property
    def running(self):
        return self._child.poll() is None

    def send_signal(self, signal):
        self._child.send_signal(signal)

    def send(self, data):
        self._child.stdin.write(_encode(data))

    def close_input(self):
        self._child.stdin.close()

    def await_exit(self, timeout=60):
        """Returns the monotonic time of its exit, which `wait` learns only some milliseconds later."""
        with open(os.pidfd_open(self.pid), "rb") as process:
            assert select.select([process], [], [], timeout)[0], f"still running after {timeout} s: {self._result()}"
        return time.monotonic()

    def wait(self, timeout=60, check=False):
        """A command that a signal ended has that signal's negative as its returncode."""
        __tracebackhide__ = True
        try:
            self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s: {self._result()}") from None
        if check and self._child.returncode != 0:
            raise AssertionError(self._result())
        return self._result()

    def _result(self):
        return Result(self.command, self._child.returncode, self.stdout, self.stderr)
