"""The service files under a real systemd, and jobs in version 2 cgroups."""

import contextlib
import re

import pytest

from harness import wait_until
from harness.virtual import VirtualMachine

JOBS = "/sys/fs/cgroup/system.slice/muster-jobs.service"


@pytest.fixture(scope="module")
def machine(prefix, tmp_path_factory):
    with contextlib.closing(VirtualMachine(prefix, tmp_path_factory.mktemp("machine"))) as machine:
        machine.run("""mkdir /var/lib/muster
                       printf '[[hosts]]\\nnames = "guest"\\n' >/var/lib/muster/pool.toml
                       systemctl start muster-scheduler
                       until muster status; do sleep 0.2; done
                       systemctl start muster-node
                       until muster status | grep -q idle; do sleep 0.2; done""")
        yield machine


def submit(machine, script, *commands):
    lines = "\n".join(["executable = $job", "output = $job.out", *commands, "queue"])
    return machine.run(f"job=$(mktemp -p .); chmod +x $job; cat >$job <<'END'\n#!/bin/sh\n{script}\nEND\n"
                       f"muster submit - --terse <<END\n{lines}\nEND", "alice").strip()


def output_of(machine, job):
    return wait_until(lambda: machine.run(f"muster logs {job} 2>/dev/null || true", "alice"))


def test_status_and_doctor_say_that_cgroups_are_in_force(machine):
    for command in ("muster status | cat", "muster doctor | cat"):
        assert "by cgroup v2 (cpuset, memory) and sampling" in machine.run(command, "alice")


def test_a_job_cannot_leave_its_cpus(machine):
    job = submit(machine, "taskset 3 sh -c 'echo $(nproc) $(id -un) $(cat /proc/self/cgroup)'")
    machine.run(f"muster wait {job}", "alice")
    assert re.fullmatch(r"1 alice 0::/system.slice/muster-jobs.service/muster-job-\d+\n", output_of(machine, job))


def test_the_kernel_stops_what_no_sample_sees_and_the_job_is_held(machine):
    job = submit(machine, "dd if=/dev/zero of=/dev/shm/fill bs=8M count=50", "request_memory = 20M")
    assert "the job used 86 MB of memory, over the 20 MB" in machine.run(f"muster wait {job}", "alice", code=125)
    machine.run("rm /dev/shm/fill")


def test_jobs_outlive_a_restart_and_die_with_their_agent_and_keeper(machine):
    job = submit(machine, "setsid sleep 901 &\necho $! $PPID $(cut -d- -f4 /proc/self/cgroup)\nwait")
    sleeper, agent, keeper = output_of(machine, job).split()
    machine.run("systemctl restart muster-node muster-scheduler\n"
                "until muster status | grep -q busy; do sleep 0.2; done")
    assert sleeper in machine.run(f"cat {JOBS}/muster-job-{keeper}/cgroup.procs").split()
    machine.run(f"kill -STOP {keeper} {agent}; kill -KILL {keeper} {agent}")
    wait_until(lambda: sleeper not in machine.run("pidof sleep").split())


def test_a_users_pool_takes_the_cgroup_that_systemd_delegated_to_it(machine):
    own = "MUSTER_POOL=/home/alice/pool"
    machine.run(f"systemd-run --unit=own --uid=alice -p Delegate=yes -p Type=forking -p GuessMainPID=no -E {own} "
                "muster pool up --simulate a:1,b:1")
    cgroups = machine.run(f"{own} muster run -N 2 cat /proc/self/cgroup", "alice").split()
    assert len(set(cgroups)) == 2
    assert all(line.startswith("0::/system.slice/own.service/muster-job-") for line in cgroups)
