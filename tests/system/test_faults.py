"""Every way in which a job can fail, through every starter."""

import os
import re
import signal
import time

import pytest

from harness import wait_until
from harness.processes import kill_all
from harness.starters import ATTACHED, RANK_FAULTS, STARTERS, Site, parent_of, status_of, wait_until_gone

WORLDS = [(starter, mpi) for starter in STARTERS for mpi in ("ompi4", "ompi5", "mpich5")] + [("local", "mpich4")]
# Each library once at least, where the library matters less than the starter.
MIXED_WORLDS = list(zip(STARTERS, ("mpich4", "ompi5", "mpich5", "ompi4", "ompi5")))
SAY_READY = "echo ready $MUSTER_RANK $(hostname) $$"
AWAIT_GATE = "until test -e {gate}; do sleep 0.1; done"
DETACH = "setsid sleep 600 & (trap '' TERM; setsid sleep 600 >/dev/null 2>&1 &)"
LONGER_THAN_SILENCE_LIMIT = 13

each_starter = pytest.mark.parametrize("starter", STARTERS)
each_mixed_world = pytest.mark.parametrize("starter, mpi", MIXED_WORLDS)


@pytest.fixture(scope="module")
def shared_site(module_cluster):
    site = Site(module_cluster(2))
    yield site
    site.close()


@pytest.fixture
def site(shared_site):
    yield shared_site
    shared_site.assert_clean()


@pytest.fixture
def faulty(mpi_program):
    return lambda mpi="ompi4", fault="none": [mpi_program("mpi_fault", mpi), fault, 3, "{gate}"]


def shell(*commands):
    return ["sh", "-c", "\n".join(commands), "{gate}"]


def with_detached_children(command):
    return ["sh", "-c", f'{DETACH}; exec "$@"', "sh", *command]


def await_message(job, text):
    """A submitted job's messages are in its log."""
    wait_until(lambda: text in job.stderr + job.log, lambda: f"{text!r} from {job}\nlog:\n{job.log}", timeout=60)


def assert_lost(job, ranks, text):
    """A submitted job goes back to the queue, and others end."""
    await_message(job, text)
    wait_until_gone([rank.pid for rank in ranks])
    assert "exited with" not in job.process.stderr or job.starter == "in-job", job
    if job.starter == "submit":
        job.remove()
    assert job.wait() == 125, job


@pytest.mark.parametrize("fault", RANK_FAULTS)
@pytest.mark.parametrize("starter, mpi", WORLDS)
def test_a_failed_rank_ends_the_job_and_is_named(site, faulty, starter, mpi, fault):
    job = site.start(starter, faulty(mpi, fault)).open_gate()
    code, cause = RANK_FAULTS[fault]
    assert job.wait() == code, job
    host = re.search(r"last words on (\S+)", job.stderr)[1]
    report = job.process.stderr[job.process.stderr.rindex("muster: "):]
    assert f"rank 3 on {host} {cause}; its standard error ended with:\n  | " in report, job
    assert "  | last words" in report and report.count("\n") <= 7, job
    assert "SIGTERM" not in report and "done" not in job.stdout, job


def test_the_report_is_short_and_keeps_the_last_lines(site):
    job = site.start("ssh", shell("test $MUSTER_RANK = 2 || exec sleep 600", r"seq 9 >&2; printf 'a\033b' >&2; exit 5"))
    assert job.wait() == 5
    assert job.stderr.endswith("a\033b\nmuster: rank 2 on node2 exited with code 5; its standard error ended with:\n"
                               "  | 6\n  | 7\n  | 8\n  | 9\n  | a?b\n")


def test_a_rank_that_dies_of_a_peer_that_we_ended_is_not_blamed(site):
    """Rank 2 crashes the moment that rank 0 is told to end."""
    for attempt in range(5):
        site.hosts.head.run(f"mkfifo line{attempt}")
        job = site.start("pool", shell(f"case $MUSTER_RANK in 0) exec 3>line{attempt}; {SAY_READY}; exec sleep 600;;",
                                       f"2) exec 3<line{attempt}; {SAY_READY}; read x <&3; kill -SEGV $$;;",
                                       f"*) {SAY_READY}; {AWAIT_GATE}; exit 4;; esac"))
        job.ready_ranks()
        assert job.open_gate().wait() == 4, job


@each_starter
@pytest.mark.parametrize("program, code, cause", [("./absent", 127, "absent"), ("/etc/passwd", 126, "chmod +x")])
def test_a_program_that_cannot_start(site, starter, program, code, cause):
    job = site.start(starter, [program])
    assert job.wait() == code, job
    assert starter == "submit" or cause in job.stderr and "could not start" in job.stderr, job


def test_ranks_that_ignore_sigterm_are_killed(site):
    script = shell("trap 'echo told' TERM", SAY_READY, f"test $MUSTER_RANK != 3 || {{ {AWAIT_GATE}; exit 3; }}",
                   "while :; do sleep 1; done")
    jobs = [site.start(starter, script) for starter in STARTERS]
    for job in jobs:
        job.ready_ranks()
        job.open_gate()
    for job in jobs:
        assert job.wait() == 3, job
        assert job.stdout.count("told") == 3 and "SIGKILL" not in job.stderr, job


@pytest.mark.parametrize("mpi", ["mpich4", "mpich5"])
def test_separate_worlds_of_one_are_reported(site, mpi_program, mpi):
    job = site.start("ssh", ["env", "-i", mpi_program("mpi_fault", mpi), "none", 0, "/"], ranks=2)
    assert job.wait() == 0, job
    assert job.stdout.count("done 0") == 2
    assert re.search(r"the program links libmpi\S+, yet no rank joined the job's world", job.stderr), job


def test_a_time_limit_says_where_each_rank_stood(site, faulty):
    late = {starter: site.start(starter, faulty(fault="late"), timeout=8) for starter in STARTERS}
    for starter, job in late.items():
        assert job.wait() == 124, job
        host = re.search(r"late on (\S+)", job.stdout)[1]
        assert "time limit of 8 s\n" in job.stderr and "  waiting in MPI_Init: rank" in job.stderr, job
        assert f"  not yet at MPI_Init: rank 3 on {host}\n" in job.stderr, job


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("starter", [*ATTACHED, "in-job"])
def test_a_signal_ends_the_job_everywhere(site, faulty, starter, number):
    job = site.start(starter, with_detached_children(faulty()))
    job.ready_ranks()
    os.kill(job.leader(), number)
    assert job.wait() == 128 + number, job
    assert f"muster: the job was ended by {number.name}" in job.stderr and "was killed" not in job.stderr, job


@pytest.mark.parametrize("starter", ["submit", "in-job"])
def test_removing_a_job_ends_it_everywhere(site, faulty, starter):
    job = site.start(starter, with_detached_children(faulty("mpich5")))
    job.ready_ranks()
    job.remove()
    assert job.wait() == 125, job


@each_starter
def test_user_signals_reach_the_ranks_and_they_suspend_and_resume(site, faulty, starter):
    job = site.start(starter, faulty())
    pids, leader = [rank.pid for rank in job.ready_ranks()], job.leader()
    for name in ("USR1", "USR2"):
        os.kill(leader, signal.Signals[f"SIG{name}"])
        job.await_output(f"got {name}", 4)
    os.kill(leader, signal.SIGTSTP)
    wait_until(lambda: all(status_of(pid)[0] == "T" for pid in [leader, *pids]), "all to be suspended")
    os.kill(leader, signal.SIGCONT)
    assert job.open_gate().wait() == 0, job


@pytest.mark.parametrize("victim", ["agent", "keeper"])
@each_mixed_world
def test_a_killed_agent_ends_the_job_and_its_host_is_named(site, faulty, starter, mpi, victim):
    job = site.start(starter, with_detached_children(faulty(mpi)))
    ranks = job.ready_ranks()
    agent = parent_of(ranks[3].pid)
    os.kill(agent if victim == "agent" else parent_of(agent), signal.SIGKILL)
    assert_lost(job, ranks, f"{ranks[3].host}: its agent was")


def test_losing_the_agent_of_a_script_clears_the_world_that_it_launched(site, faulty):
    job = site.start("in-job", with_detached_children(faulty("mpich5")))
    ranks = job.ready_ranks()
    os.kill(parent_of(parent_of(parent_of(ranks[3].pid))), signal.SIGKILL)
    await_message(job, f"lost {ranks[3].host}: its agent was killed")
    wait_until_gone([rank.pid for rank in ranks])
    job.remove()
    job.wait()


@pytest.mark.parametrize("suspended", [False, True])
@each_mixed_world
def test_a_killed_launcher_leaves_nothing(site, faulty, starter, mpi, suspended):
    job = site.start(starter, with_detached_children(faulty(mpi)))
    pids, leader = [rank.pid for rank in job.ready_ranks()], job.leader()
    if suspended:
        os.kill(leader, signal.SIGTSTP)
        wait_until(lambda: all(status_of(pid)[0] == "T" for pid in pids), "the ranks to be suspended")
    os.kill(leader, signal.SIGKILL)
    wait_until_gone(pids)
    if starter == "submit":
        job.remove()
    assert job.wait() != 0, job


@pytest.mark.parametrize("child", [DETACH, "sleep 600 &", "setsid yes >&2 &"])
def test_children_that_hold_the_output_do_not_hang_the_job(site, child):
    starters = ["ssh"] if "yes" in child else STARTERS
    for job in [site.start(starter, shell(child, "echo ended"), ranks=2) for starter in starters]:
        assert (job.wait(), job.stdout) == (0, "ended\n" * 2)


@pytest.mark.parametrize("kind", ["long", "read-only"])
@each_mixed_world
def test_an_awkward_tmpdir_does_no_harm(site, faulty, starter, mpi, kind):
    name = f"{starter}/{'/'.join(['t' * 200] * 4)}" if kind == "long" else "read-only"
    folder = site.hosts.alice.make_folder(site.hosts.work / "tmp" / name, 0o755 if kind == "long" else 0o555)
    job = site.start(starter, faulty(mpi), ranks=2, env={"TMPDIR": folder}).open_gate()
    assert (job.wait(), job.stderr) == (0, ""), job
    assert not list(folder.iterdir())


def test_slowness_ends_nothing(cluster, faulty):
    """Late ranks, suspended launchers, a stuck reader, a loaded host and a brief drop, all in one wait."""
    site = Site(cluster(2))
    hosts = site.hosts
    late = [site.start(starter, faulty(mpi, "late")) for starter, mpi in zip(STARTERS, ["ompi4", "ompi5"] * 3)]
    chatty = shell(SAY_READY, "until test -e {gate}; do seq 20000; sleep 0.5; done")
    suspended = [site.start(starter, chatty, ranks=2) for starter in STARTERS]
    talking = site.start("ssh", faulty())
    stuck = hosts.head.start("set -o pipefail; muster run -H node1,node2 seq 2000000 | "
                             "{ until test -e read; do sleep 0.1; done; wc -l; }")
    for job in [talking, *suspended]:
        job.ready_ranks()
    leaders = [job.leader() for job in suspended]
    for leader in leaders:
        os.kill(leader, signal.SIGSTOP)
    load = hosts["node2"].start("for i in $(seq $((4 * $(nproc)))); do timeout 4 sha1sum /dev/zero & done; wait")
    hosts.cut("node2")
    time.sleep(3)
    hosts.mend("node2")
    time.sleep(LONGER_THAN_SILENCE_LIMIT - 3)
    load.wait()
    for leader in leaders:
        os.kill(leader, signal.SIGCONT)
    for job in late:
        host = job.await_output(r"late on (\S+)")[0]
        await_message(job, f"after 10 s, other ranks still wait in MPI_Init for rank 3 on {host}")
    hosts.write("read", "")
    for job in [job.open_gate() for job in (*late, *suspended, talking)]:
        assert job.wait() == 0 and "evicted" not in job.log, job
    assert stuck.wait(check=True).stdout == "4000000\n"
    site.close()


def test_a_cut_link_and_a_dead_host_are_named_and_both_sides_end(cluster, faulty):
    cut, dead = Site(cluster(2)), Site(cluster(2))
    silent, chatty = shell(SAY_READY, "sleep 600"), shell(SAY_READY, "while sleep 0.2; do echo more; done")
    commands = [("ssh", faulty()), ("ssh", chatty), ("pool", silent), ("submit", chatty), ("in-job", silent)]
    jobs = [cut.start(*command) for command in commands] + [dead.start(starter, silent) for starter in ("ssh", "pool")]
    interrupted = [cut.start(starter, silent) for starter in ("ssh", "pool")]
    ranks = {job: job.ready_ranks() for job in jobs + interrupted}
    for site in (cut, dead):
        site.hosts.cut("node2")
    kill_all(dead.hosts["node2"].processes)

    for job, number in zip(interrupted, (signal.SIGINT, signal.SIGTERM)):
        job.process.send_signal(number)
    for job, number in zip(interrupted, (signal.SIGINT, signal.SIGTERM)):
        assert job.wait() == 128 + number and "node2 does not answer" in job.stderr, job
    for job in jobs:
        await_message(job, "lost node2: ")
        wait_until_gone([rank.pid for rank in ranks[job]])
        if job.starter not in ATTACHED and job.process.running:
            job.remove()
        assert job.wait() == 125, job
    cut.hosts.mend("node2")  # Only now can its sshd learn that its callers have gone.
    cut.assert_clean()
