"""An emulated machine with no network, for what namespaces cannot give: its own cgroup tree, and a real systemd."""

import re
import shlex
import shutil
import subprocess

from .support import REPOSITORY, call, need_program, peer

PROGRAMS = ["/lib/systemd/systemd", "/bin/systemctl", "/bin/systemd-run", "/bin/busybox", "/bin/bash",
            "/usr/bin/setpriv"]
END = "\x04"
FILES = {
    "etc/os-release": "ID=debian\n",
    "etc/passwd": "root:x:0:0::/:/bin/sh\nalice:x:1000:1000::/home/alice:/bin/sh\n",
    "etc/group": "root:x:0:\nalice:x:1000:\n",
    "etc/hostname": "guest\n",
    "etc/hosts": "127.0.0.1 localhost guest\n",
    "etc/systemd/system/sysinit.target": "[Unit]\n",
    "etc/systemd/system/basic.target": "[Unit]\n",
    "etc/systemd/system/default.target": "[Unit]\nWants=shell.service\n",
    "etc/systemd/system/shell.service":
        "[Service]\nExecStart=sh -c 'exec <>/dev/ttyS1 >&0; stty raw -echo; echo; sh /dev/ttyS1'\n",
    "init": "#!/bin/busybox sh\n/bin/busybox --install -s /bin\nchown alice /home/alice\nchmod 1777 /tmp\n"
            "exec /lib/systemd/systemd\n",
}


def copy_with_libraries(files, root):
    listing = subprocess.run(["ldd", *files], capture_output=True, text=True).stdout
    for file in {*map(str, files), *re.findall(r"(/\S+) \(0x", listing)}:
        (root / file[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file[1:])


class VirtualMachine:
    """Two CPUs, busybox, the account alice, and Muster with its service files."""

    def __init__(self, prefix, folder):
        emulator, kernel = need_program("qemu-system-x86_64"), peer("kernel/vmlinuz")
        root = folder / "root"
        for name in ("proc", "sys", "dev", "run", "tmp", "home/alice", "var/lib"):
            (root / name).mkdir(parents=True)
        for name, text in FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        (root / "init").chmod(0o755)
        ours = [file for part in ("bin", "libexec") for file in (prefix / part).rglob("*") if file.is_file()]
        copy_with_libraries([*PROGRAMS, *ours], root)
        (root / "bin/muster").symlink_to(prefix / "bin/muster")
        for unit in (REPOSITORY / "scripts/systemd").iterdir():
            shutil.copy(unit, root / "etc/systemd/system")
        call("sh", "-c", 'cd "$0" && chmod -R a+rX . && find . | busybox cpio -o -H newc >../initrd', root)
        self.console = folder / "console"
        self._emulator = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", emulator, "-nodefaults", "-display", "none",
             "-no-reboot", "-smp", "2", "-m", "1024", "-kernel", kernel, "-initrd", folder / "initrd",
             "-append", "console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests",
             "-serial", f"file:{self.console}", "-serial", "stdio"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._read_line()

    def run(self, script, user="root", code=0):
        """Returns what it printed, on both streams."""
        self._emulator.stdin.write(f"(cd ~{user}; HOME=$PWD setpriv --reuid {user} --regid {user} --clear-groups "
                                   f"sh -ec {shlex.quote(script)}) </dev/null 2>&1; echo {END}$?\n")
        self._emulator.stdin.flush()
        said = ""
        while END not in said:
            said += self._read_line()
        said, status = said.split(END)
        assert int(status) == code, f"{script} exited with {status}{said}\n{self.console.read_text()}"
        return said

    def close(self):
        self._emulator.kill()
        self._emulator.communicate()

    def _read_line(self):
        line = self._emulator.stdout.readline()
        assert line, f"the machine stopped:\n{self.console.read_text()}"
        return line
