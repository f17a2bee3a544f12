"""What is promised of the ranks' output."""

import hashlib
import random
import re
import signal
from pathlib import Path

import pytest

from harness import PIPE, wait_until
from harness.starters import STARTERS, Site

RUN = "muster run -H node1:2,node2:2"
# Each rank's lines are its number, a serial number, and filling to a length. They are cut as a C library cuts them.
LINES = """#!/usr/bin/python3 -IS
import os, sys, time
rank, count, length, pause = os.environ["MUSTER_RANK"], int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
text = "".join(f"{rank} {n} ".ljust(length - 1, rank) + "\\n" for n in range(count)).encode()
for start in range(0, len(text), 4096):
    os.write(1, text[start:start + 4096])
    pause and time.sleep(pause)
"""


@pytest.fixture(scope="module")
def shared_site(module_cluster):
    site = Site(module_cluster(2))
    site.hosts.write("lines", LINES)
    yield site
    site.close()


@pytest.fixture
def site(shared_site):
    yield shared_site
    shared_site.assert_clean()


@pytest.fixture
def head(site):
    return site.hosts.head


def assert_whole_and_in_order(text, count, length):
    lines = text.splitlines()
    assert len(lines) == 4 * count
    for rank in "0123":
        in_order = [line for line in lines if line[0] == rank] == [f"{rank} {n} ".ljust(length - 1, rank)
                                                                   for n in range(count)]
        assert in_order, f"rank {rank}"


def peak_memory_kb(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.parametrize("count, length", [(30000, 100), (4, 1 << 20)])
@pytest.mark.parametrize("starter", STARTERS)
def test_lines_arrive_whole_and_in_order(site, starter, count, length):
    job = site.start(starter, ["./lines", count, length, 0])
    assert job.wait() == 0, job
    assert_whole_and_in_order(job.stdout, count, length)


def test_lines_that_a_slow_buffer_cuts_stay_whole_in_a_pipe(head):
    result = head.run(f"set -o pipefail; {RUN} ./lines 50 100 2.3 | cat", input=PIPE)
    assert_whole_and_in_order(result.stdout, 50, 100)


def test_lines_written_in_halves_stay_whole(head):
    script = 'for n in $(seq 15); do printf "$MUSTER_RANK "; sleep 0.2; echo $MUSTER_RANK; done'
    assert sorted(head.run([*RUN.split(), "sh", "-c", script]).lines) == sorted([f"{n} {n}" for n in range(4)] * 15)


def test_binary_data_passes_unchanged_both_ways(head):
    data = random.Random(1).randbytes(5_000_000)
    result = head.run(f"set -o pipefail; cat | {RUN} --stdin 3 cat | sha256sum", input=data)
    assert result.stdout.split()[0] == hashlib.sha256(data).hexdigest()


@pytest.mark.parametrize("before", ["", "$(seq 3000)"], ids=["alone", "after-much-text"])
def test_a_prompt_shows_before_its_answer(head, before):
    head.write("ask", f'#!/bin/sh\nprintf %s "{before} name? " >question\ncat question; read x; echo "hello $x"\n')
    job = head.start([*RUN.split(), "sh", "-c", "test $MUSTER_RANK != 0 || ./ask"], input=PIPE)
    wait_until(lambda: job.stdout.endswith("name? "), "the prompt")
    job.send("you\n")
    assert job.wait(check=True).stdout.endswith("name? hello you\n")


def test_a_progress_bar_shows_and_does_not_keep_others_quiet(site):
    job = site.start("ssh", ["sh", "-c", r"""case $MUSTER_RANK in
        0) while printf '\r50%%'; do sleep 0.02; done;;
        3) until test -e {gate}; do sleep 0.05; done; echo news;;
        esac"""])
    job.await_output("\r50%")
    job.open_gate().await_output("%\nnews\n")
    job.process.send_signal(signal.SIGTERM)
    assert job.wait() == 143


def test_a_terminal_gets_each_line_of_a_buffering_program(head):
    job = head.start(["script", "-qec", f"{RUN} perl -e 'print qq(line\\n); sleep 1 until -e q(seen)'", "/dev/null"],
                     input=PIPE)
    wait_until(lambda: job.stdout.count("line") == 4, "four lines")
    head.write("seen", "")
    job.wait(check=True)


@pytest.mark.parametrize("writer", ["exec yes", "while :; do echo x; done"])
def test_a_stuck_reader_stops_the_ranks_and_grows_no_memory(site, head, writer):
    idle = site.start("ssh", ["bash", "-c", "echo ready; until test -e {gate}; do sleep 0.1; done"], ranks=2)
    idle.await_output("ready")
    job = head.start(f"exec {RUN} sh -c '{writer}' > >(exec sleep 600)")

    def ranks_wait():
        ranks = [process.pid for node in site.hosts.nodes for process in node.processes()
                 if process.name in ("yes", "sh")]
        return len(ranks) == 4 and all("pipe_w" in Path(f"/proc/{pid}/wchan").read_text() for pid in ranks)

    def bytes_written():
        return [Path(f"/proc/{process.pid}/io").read_text().split()[3] for node in site.hosts.nodes
                for process in node.processes() if process.name in ("yes", "sh")]

    wait_until(lambda: ranks_wait() and bytes_written() == (head.run("sleep 0.3") and bytes_written()), "a standstill")
    assert sum(map(int, bytes_written())) < 16 << 20
    assert peak_memory_kb(job.pid) - peak_memory_kb(idle.leader()) < 64 << 10
    assert idle.open_gate().wait() == 0
    job.send_signal(signal.SIGTERM)
    assert job.wait().returncode == 143
    assert "the last of the output was dropped" in job.stderr and "ended by SIGTERM" in job.stderr
    head.run(["kill", *(process.pid for process in head.processes() if process.name == "sleep")])


def test_a_slow_reader_gets_what_a_ranks_filter_still_held(head):
    result = head.run(f"{RUN} bash -c 'exec > >(cat); seq 300000' | {{ sleep 2; wc -l; }}")
    assert result.stdout == "1200000\n"


def test_a_slow_reader_does_not_use_up_the_time_limit(site, head):
    result = head.run(f"set -o pipefail; {RUN} --timeout 4 seq 100000 | {{ sleep 5; wc -l; }}", env=site.pool_env)
    assert result.stdout == "400000\n"


def test_head_ends_the_job_without_a_word(head):
    result = head.run(f"set -o pipefail; {RUN} yes | head -n 2", check=False)
    assert (result.returncode, result.stdout, result.stderr) == (141, "y\ny\n", "")


@pytest.mark.parametrize("where, name", [("seq 3 >/dev/full", "standard output"),
                                         ("-o small/out seq 99999", "small/out")])
def test_a_full_disk_is_an_error(head, where, name):
    head.run("mkdir -p small && mount -t tmpfs -o size=16k tmpfs small", user="root")
    result = head.run(f"{RUN} {where}", check=False)
    assert result.returncode == 125
    assert re.fullmatch(f"muster: cannot write to .*{name}: [Nn]o space left on device\n", result.stderr), result


def test_a_full_disk_holds_a_submitted_job(site, head):
    head.write("full.sub", "executable = /usr/bin/seq\narguments = 3\noutput = /dev/full\nqueue\n")
    result = head.run("muster submit --wait --terse full.sub", env=site.pool_env, check=False)
    assert result.returncode == 125 and "cannot write to /dev/full" in result.stderr, result
    head.run(["muster", "rm", result.stdout.strip()], env=site.pool_env)


def test_labels_and_a_file_for_each_rank(head):
    speak = "sh -c 'echo out; printf err$MUSTER_RANK >&2'"
    result = head.run(f"{RUN} --label {speak}")
    assert sorted(result.lines) == [f"{rank}: out" for rank in range(4)]
    assert sorted(result.stderr.splitlines()) == [f"{rank}: err{rank}" for rank in range(4)]
    assert head.run(f"{RUN} -o logs/all -e logs/%r.err {speak}").stdout == ""
    assert {path.name: path.read_text() for path in (head.work / "logs").iterdir()} == {
        "all": "out\n" * 4, **{f"{rank}.err": f"err{rank}" for rank in range(4)}}
