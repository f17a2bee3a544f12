"""Real Slurm on a cluster's hosts: slurmctld on the head, and slurmd on each node. It ends with the cluster."""

import os
from pathlib import Path

from .support import call, need_program, wait_until

# No cgroups and no binding, since the nodes' CPUs are made up. The epilog makes Slurm refill freed CPUs at once.
# The rest of the tuning follows SchedMD's High Throughput guide, but for `defer`, which trades latency away.
SETTINGS = """
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthType=auth/munge
StateSaveLocation={folder}
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmdSpoolDir={folder}/%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
PluginDir={plugins}:{folder}
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=2,bf_continue,bf_max_job_test=100
PriorityType=priority/basic
SlurmctldDebug=error
SlurmdDebug=error
MaxJobCount=100000
Epilog=/bin/true
MessageTimeout=30
NodeName=node[1-{nodes}] CPUs={cpus} RealMemory=4096
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def disable_cgroups(folder, plugins):
    """slurmd 22.05 needs a cgroup plugin even when nothing uses it, so it gets one that does nothing."""
    major, minor, micro = map(int, call(need_program("slurmd"), "-V").split()[1].split("."))
    symbols = call("nm", "-D", "--defined-only", "--just-symbols", plugins / "cgroup_v1.so").split()
    source = ['const char plugin_name[] = "none", plugin_type[] = "cgroup/none";',
              f"const unsigned plugin_version = {major << 16 | minor << 8 | micro};",
              *(f"long {name}(void) {{ return 0; }}" for name in symbols if name.startswith("cgroup_p_"))]
    call("cc", "-shared", "-fPIC", "-x", "c", "-o", folder / "cgroup_none.so", "-", input="\n".join(source))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/none\n")


def start_slurm(hosts, cpus, more_settings=""):
    controller, node_daemon, munged = map(need_program, ("slurmctld", "slurmd", "munged"))
    root = hosts.accounts["root"]
    folder = root.make_folder(hosts.folder / "slurm")
    plugins = next(Path("/usr/lib").glob("*/slurm-wlm"))
    usual = SETTINGS.format(folder=folder, plugins=plugins, nodes=len(hosts.nodes), cpus=cpus)
    settings = root.write(folder / "slurm.conf", f"{usual}{more_settings}\n")
    key = root.write(folder / "munge.key", os.urandom(128), 0o600)
    disable_cgroups(folder, plugins)
    for host in hosts.hosts:
        host.env["SLURM_CONF"] = settings
        root.make_folder(host.path("/run/munge"))
        host.run([munged, "--force", "--num-threads=10", f"--key-file={key}", "--log-file=/run/munge/log",
                  "--seed-file=/run/munge/seed"], user="root")
    daemons = [hosts.head.start([controller, "-D", "-c"], user="root")]
    wait_until(lambda: hosts.head.run(["scontrol", "ping"], check=False).returncode == 0, lambda: daemons[0].stderr)
    for node in hosts.nodes:
        root.make_folder(folder / node.name)
        daemons.append(node.start([node_daemon, "-D"], user="root"))
    wait_until(lambda: hosts.head.run(["sinfo", "-h", "-o", "%D %t"]).lines == [f"{len(hosts.nodes)} idle"],
               lambda: "Slurm's nodes:\n" + "\n".join(daemon.stderr for daemon in daemons))
    return hosts
