"""A real HTCondor pool on a cluster's hosts, whose nodes serve the head's dedicated scheduler. It ends with them."""

import os

from .support import peer, wait_until

PREFIXES = {23: "condor-23", 25: "condor"}
DAEMON_ID = 61003

SETTINGS = """
RELEASE_DIR = {prefix}
LIBEXEC = {prefix}/libexec/condor
ETC = {folder}
LOCAL_DIR = {folder}/$(HOSTNAME)
LOCAL_CONFIG_DIR =
LOCAL_CONFIG_FILE = $(LOCAL_DIR)/config
CONDOR_IDS = {id}.{id}
CONDOR_HOST = head
NETWORK_INTERFACE = 10.77.*
ENABLE_IPV6 = false
UID_DOMAIN = test
TRUST_UID_DOMAIN = true
TRUST_DOMAIN = test
FILESYSTEM_DOMAIN = test
if version >= 23.10.0
  use security : recommended
else
  use security : recommended_v9_0
endif
SEC_DEFAULT_AUTHENTICATION_METHODS = FS, IDTOKENS
# The default would also cover /var/tmp, where the tests' files are.
MOUNT_UNDER_SCRATCH = /tmp
# Leave the real machine alone, and skip the probes at start-up.
BASE_CGROUP =
ENABLE_KERNEL_TUNING = false
DISCARD_SESSION_KEYRING_ON_STARTUP = false
ENABLE_URL_TRANSFERS = false
RunBenchmarks = false
BENCHMARKS_JOBLIST =
STARTD_CRON_JOBLIST =
STARTD_DETECT_GPUS =
DOCKER =
SINGULARITY =
JAVA =
PREEN =
MAIL = /bin/true
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
SCHEDD_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
JOB_DEFAULT_REQUESTDISK = 65536
"""

NODE_SETTINGS = """
DAEMON_LIST = MASTER STARTD
NUM_CPUS = {cpus}
MEMORY = 8192
DedicatedScheduler = "DedicatedScheduler@head"
RANK = Scheduler =?= $(DedicatedScheduler)
"""

# A host of another group: it shares no file system with the head, and takes only jobs that say +Far = true.
FAR_SLOTS = 5
FAR_SETTINGS = f"""
NUM_SLOTS_TYPE_1 = {FAR_SLOTS}
SLOT_TYPE_1 = cpus=2
FILESYSTEM_DOMAIN = far
START = TARGET.Far =?= true
"""


class CondorPool:
    def __init__(self, hosts, version=25, cpus=2, partitionable=False, settings="", far=None):
        self.hosts, self.head, self.work = hosts, hosts.head, hosts.work
        self.version, self.far = version, far
        self.prefix = peer(f"{PREFIXES[version]}/sbin/condor_master").parents[1]
        self._root = root = hosts.accounts["root"]
        self.folder = root.make_folder(hosts.folder / "condor")
        config = SETTINGS.format(prefix=self.prefix, folder=self.folder, id=DAEMON_ID) + settings + "\n"
        self._config = root.write(self.folder / "condor_config", config)
        for private in ("passwords.d", "tokens.d"):
            root.make_folder(self.folder / private, 0o700)
        root.write(self.folder / "passwords.d/POOL", os.urandom(32).hex(), 0o600)
        self._start(self.head, "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD\n")
        token = self.head.run(["condor_token_create", "-identity", "condor@test"], user="root").stdout
        root.write(self.folder / "tokens.d/pool", token, 0o600)
        self._await(1, "-collector")  # A node whose first report is lost makes its next after minutes.
        slots = "PartitionableSlot" if partitionable else "StaticSlots"
        near = [node for node in hosts.nodes if node is not far]
        for node in near:
            self._start(node, NODE_SETTINGS.format(cpus=cpus) + f"use feature : {slots}\n")
        far_slots = FAR_SLOTS if far else 0
        if far:
            self._start(far, NODE_SETTINGS.format(cpus=2 * FAR_SLOTS) + FAR_SETTINGS)
        self.slot_count = len(near) * cpus + far_slots
        self._await(len(near) * (1 if partitionable else cpus) + far_slots)
        self._await(1, "-schedd")

    def _start(self, host, settings):
        host.env.update(CONDOR_CONFIG=self._config, PATH=f"{self.prefix}/bin:{host.env['PATH']}")
        passwd = host.path("/etc/passwd")
        passwd.write_text(f"condor:*:{DAEMON_ID}:{DAEMON_ID}::/:/bin/false\n" + passwd.read_text())
        self._root.write(self.folder / host.name / "config", settings)
        for part in ("log", "spool", "execute"):
            os.chown(self._root.make_folder(self.folder / host.name / part), DAEMON_ID, DAEMON_ID)
        host.start([self.prefix / "sbin/condor_master", "-f"], user="root", cwd="/")

    def _await(self, count, *kind):
        command = ["condor_status", *kind, "-af", "Name"]
        wait_until(lambda: len(self.head.run(command, check=False).lines) >= count, f"{count} of {command}", 90)

    def claim_all_slots(self):
        """Returns a job after which others start at once. While claims arrive for some parallel jobs and others start,
        the schedd of HTCondor 23.9 crashes, and that of 25.14 can stall for 20 s."""
        return self.submit("claim", ["executable = /bin/true", f"machine_count = {self.slot_count}", "+Far = true",
                                     "requirements = true", "request_memory = 128", "request_disk = 65536"])

    def submit(self, name, commands, muster=None, queue="queue", env=None):
        """A parallel job of two nodes in a folder of its own, unless `commands` say otherwise."""
        if self.far and not muster:
            # The dedicated scheduler gives its idle claims to jobs that their hosts then refuse.
            commands = [f'requirements = Machine != "{self.far}"', *commands]
        text = ("universe = parallel\nmachine_count = 2\nlog = log\noutput = out\nerror = err\n"
                + "\n".join(commands) + f"\n{queue}\n")
        folder = self.hosts.write(f"{name}/job.sub", text).parent
        command = [muster, "submit", "--to", "htcondor", "--terse"] if muster else ["condor_submit", "-terse"]
        result = self.head.run([*command, "job.sub"], cwd=folder, env=env)
        return CondorJob(self, folder, result.stdout.split(".")[0].strip())


class CondorJob:
    def __init__(self, pool, folder, cluster):
        self.pool, self.folder, self.cluster = pool, folder, cluster

    def read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def describe(self):
        deaths = [line for line in (self.pool.folder / "head/log/MasterLog").read_text().splitlines() if "died" in line]
        return "\n".join([self.read("log"), self.read("err"), *deaths])

    def wait(self):
        """The job's exit code, as HTCondor logged it."""
        mark = "Job terminated.\n\t(1) Normal termination (return value "
        wait_until(lambda: mark in self.read("log"), self.describe, 150)
        return int(self.read("log").split(mark)[1].split(")")[0])
