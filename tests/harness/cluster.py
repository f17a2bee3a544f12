"""Hosts in namespaces, joined by a switch that leads nowhere else."""

import contextlib
import functools
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from . import processes
from .host import Account, Host, assert_clean
from .support import SYSTEM_PATH, call, need_program, public_folder, skip, wait_until

SSHD_SETTINGS = ["PasswordAuthentication no", "KbdInteractiveAuthentication no", "UsePAM no", "UseDNS no",
                 "MaxStartups 200", "PidFile none", "StrictModes no", "Subsystem sftp internal-sftp"]

# Mounting sysfs afresh shows the host's own interfaces, and hides the machine's cgroups.
HOST_SETUP = """
mount -t sysfs sysfs /sys
for folder in /dev/shm /tmp; do mount -t tmpfs tmpfs $folder; done
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/sshd /run/etc/upper /run/etc/work
cp "$1"/etc/* /run/etc/upper
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work overlay /etc
hostname "$2"
shift 2
for folder; do mount -t tmpfs tmpfs "$folder"; done
"""


@functools.cache
def can_make_hosts():
    probe = ["unshare", "--net", "--mount", "true"]
    return os.geteuid() == 0 and subprocess.run(probe, capture_output=True).returncode == 0


def make_key(path, kind="ed25519", passphrase=""):
    """Returns the public key, as "KIND BASE64"."""
    call("ssh-keygen", "-q", "-t", kind, *(["-b", "2048"] if kind == "rsa" else []), "-N", passphrase, "-f", path)
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


class Namespaces:
    """New namespaces, set up by a script and then held open by a process."""

    def __init__(self, janitor, script="", arguments=()):
        self.holder = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", "--ipc", "sh", "-ec", f"{script}\necho ready; exec cat", "sh",
             *map(str, arguments)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            cwd="/", env={"PATH": SYSTEM_PATH}, start_new_session=True, umask=0o022)
        self.pid = self.holder.pid
        if (said := self.holder.stdout.readline()) != "ready\n":
            raise RuntimeError(f"cannot set up a test host: {said}")
        print(self.pid, file=janitor.stdin, flush=True)
        self.entry = ["/usr/bin/nsenter", f"--target={self.pid}", "--net", "--uts", "--mount", "--ipc"]

    def ip(self, *commands):
        call(*self.entry, "ip", "-batch", "-", input="\n".join(commands) + "\n")


class ClusterHost(Host):
    def __init__(self, cluster, name, address, namespaces):
        super().__init__(name, address, cluster.work, cluster.accounts, cluster.prefix)
        self.namespaces, self.pid = namespaces, namespaces.pid
        self.sshd_log = cluster.folder / f"{name}.sshd.log"
        self._host_key = cluster.host_key_file
        self.sshd = None

    def path(self, path):
        return Path(f"/proc/{self.pid}/root") / str(path).lstrip("/")

    def processes(self):
        own = {self.pid, self.sshd and self.sshd.pid}
        return [process for process in processes.live_processes({processes.network_of(self.pid)})
                if process.pid not in own]

    def add_bridge(self, name, address):
        """A network that reaches no other host, as Docker and libvirt make."""
        self.namespaces.ip(f"link add {name} type bridge",
                           f"link add {name}a master {name} type veth peer name {name}b",
                           f"addr add {address} dev {name}", *(f"link set {name}{end} up" for end in ("", "a", "b")))

    def set_shell(self, user, shell):
        passwd = self.path("/etc/passwd")
        passwd.write_text(re.sub(rf"(?m)^({user}:.*:).*$", rf"\g<1>{shell}", passwd.read_text()))

    def configure_sshd(self, *lines):
        """Restarts sshd with these settings, which override the usual ones."""
        self._start_sshd(lines)
        self._wait_for_sshd()

    def stop_sshd(self):
        if self.sshd:
            self.sshd.send_signal(signal.SIGKILL)
            self.sshd.wait()

    def _start_sshd(self, lines=()):
        self.stop_sshd()
        if not any(line.startswith("HostKey ") for line in lines):
            lines = [*lines, f"HostKey {self._host_key}"]
        self.path("/run/sshd_config").write_text("\n".join([*lines, *SSHD_SETTINGS, ""]))
        self.sshd_log.write_text("")
        self.sshd = self.start([need_program("sshd"), "-D", "-f", "/run/sshd_config", "-E", self.sshd_log],
                               user="root", cwd="/")

    def _wait_for_sshd(self):
        wait_until(lambda: "listening" in self.sshd_log.read_text() or not self.sshd.running, f"sshd on {self.name}")
        assert self.sshd.running, self.sshd.stderr + self.sshd_log.read_text()

    def _become(self, account):
        return self.namespaces.entry + [f"--setuid={account.uid}", f"--setgid={account.gid}"]


class Cluster:
    def __init__(self, prefix, node_count, private=()):
        if not can_make_hosts():
            skip("test hosts need root and network namespaces")
        need_program("sshd"), need_program("ip")
        self.prefix, self.folder = prefix, public_folder()
        self._janitor = subprocess.Popen([sys.executable, "-IS", processes.__file__, self.folder], text=True,
                                         stdin=subprocess.PIPE, start_new_session=True)
        self.hosts = []
        self._network_count = 0
        addresses = {"head": "10.77.255.1"}
        addresses.update({f"node{n}": f"10.77.{n // 250}.{n % 250 + 1}" for n in range(1, node_count + 1)})
        try:
            self._make_accounts(addresses)
            self._write_etc(addresses)
            self._start_hosts(addresses, private)
        except BaseException:
            self.close()
            raise
        self.head, *self.nodes = self.hosts

    def __getitem__(self, host):
        return {each.name: each for each in self.hosts}[str(host)]

    def write(self, name, content, mode=None):
        return self.head.write(name, content, mode)

    def cut(self, host):
        self._switch.ip(f"link set {host}-0 nomaster")

    def mend(self, host):
        self._switch.ip(f"link set {host}-0 master switch0")

    @contextlib.contextmanager
    def firewall(self, hosts):
        def isolate(state):
            self._switch.ip(*(f"link set {host}-0 type bridge_slave isolated {state}" for host in hosts))

        isolate("on")
        try:
            yield
        finally:
            isolate("off")

    def add_network(self, subnet, hosts=None):
        members = [self[host] for host in hosts or self.hosts]
        addresses = {host.name: f"{subnet}.{self.hosts.index(host) + 1}" for host in members}
        self._connect(addresses, 24)
        return addresses

    def processes(self):
        return [process for host in self.hosts for process in host.processes()]

    def litter(self):
        return [entry for host in self.hosts for entry in host.litter()]

    def assert_clean(self):
        assert_clean(self)

    def close(self):
        self._janitor.stdin.close()
        self._janitor.wait()

    def _make_accounts(self, addresses):
        self.host_key_file = self.folder / "host_key"
        self.host_key = make_key(self.host_key_file)
        known_hosts = "".join(f"{name},{address} {self.host_key}\n" for name, address in addresses.items())
        (self.folder / "home").mkdir()
        (self.folder / "home").chmod(0o755)
        self.accounts = {}
        for name, uid in (("root", 0), ("alice", 61001), ("bob", 61002)):
            account = self.accounts[name] = Account(name, uid, uid, self.folder / "home" / name)
            ssh = account.make_folder(account.home / ".ssh", 0o700)
            account.write(ssh / "authorized_keys", make_key(ssh / "id_ed25519") + "\n")
            account.write(ssh / "known_hosts", known_hosts)
            for key in ssh.glob("id_*"):
                os.chown(key, uid, uid)
        self.alice, self.bob = self.accounts["alice"], self.accounts["bob"]
        self.work = self.alice.make_folder(self.folder / "work", 0o777)

    def _write_etc(self, addresses):
        def others(file):
            return [line for line in Path(file).read_text().splitlines() if line.split(":")[0] not in self.accounts]

        ours = self.accounts.values()
        files = {
            "passwd": [f"{a.name}:*:{a.uid}:{a.gid}::{a.home}:/bin/bash" for a in ours] + others("/etc/passwd"),
            "group": [f"{a.name}:x:{a.gid}:" for a in ours] + others("/etc/group"),
            "hosts": ["127.0.0.1 localhost"] + [f"{address} {name}" for name, address in addresses.items()],
            # Without a line of its own, root gets a locked one from systemd's name service.
            "shadow": [f"{a.name}:*:::::::" for a in ours],
            "resolv.conf": [],
        }
        for name, lines in files.items():
            self.accounts["root"].write(self.folder / "etc" / name, "\n".join([*lines, ""]))

    def _start_hosts(self, addresses, private):
        """A relative private folder is inside the work folder."""
        folders = [self.work / folder for folder in private]
        for folder in folders:
            if folder.is_relative_to(self.folder):
                self.alice.make_folder(folder)
        self._switch = Namespaces(self._janitor)
        for name, address in addresses.items():
            namespaces = Namespaces(self._janitor, HOST_SETUP, [self.folder, name, *folders])
            self.hosts.append(ClusterHost(self, name, address, namespaces))
        self._connect(addresses, 16)
        for host in self.hosts:
            host._start_sshd()
        for host in self.hosts:
            host._wait_for_sshd()

    def _connect(self, addresses, prefix_length):
        number = self._network_count
        self._network_count += 1
        commands = [f"link add switch{number} up type bridge"]
        for name in addresses:
            commands.append(f"link add {name}-{number} up master switch{number} type veth "
                            f"peer name eth{number} netns {self[name].pid}")
        self._switch.ip(*commands)
        for name, address in addresses.items():
            self[name].namespaces.ip("link set lo up", f"link set eth{number} addrgenmode none",
                                     f"addr add {address}/{prefix_length} dev eth{number}", f"link set eth{number} up")
