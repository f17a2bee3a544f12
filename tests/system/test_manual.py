"""The commands and files that the README, the docs and `--help` show all work.

The pages on HTCondor and Slurm have tests of their own, and test_admin.py follows the steps of the one on pools.
"""

import re
import textwrap

import pytest

from harness import REPOSITORY
from pools import GATED, Pool, gang

PAGES = [page for page in sorted((REPOSITORY / "docs").glob("*.md"))
         if page.stem not in ("htcondor", "slurm", "pool", "performance", "architecture")]
PROGRAM = '#!/bin/sh\nmkdir -p results\necho "rank $MUSTER_RANK of $MUSTER_SIZE"\n'


@pytest.fixture(scope="module")
def pool(module_cluster, mpi_program):
    hosts = module_cluster(4)
    for name in ("app", "solver", "hybrid", "manager", "worker"):
        hosts.write(name, PROGRAM)
    for name, source in {"hellompi.sub": "hellompi.sub", "job.sub": "hellompi.sub", "sweep.sub": "sweep.sub"}.items():
        hosts.write(name, (REPOSITORY / "examples" / source).read_text())
    hosts.write("hosts", "node1:4\nnode2:4\n")
    hosts.head.run(f"cp {mpi_program('mpihello')} mpihello; mkdir tables; touch mesh.dat; tar cf input.tar tables")
    hosts.write("pool.toml", '[[hosts]]\nnames = "node[1-4]"\ncpus = 16\n')
    pool = Pool(hosts.head)
    pool("pool", "up", "--config", "pool.toml")
    yield pool
    pool("pool", "down")


def commands_in(text):
    """But for synopses, diagrams and messages."""
    found = re.findall(r"(?m)^ *((?:job=\$\(|eval \"\$\()?muster(?:-mpirun)? [a-z-].*)", text)
    return [line for line in found if "[OPTION" not in line and "-->" not in line]


def job_for(pool, line):
    """One in a state that the command is for."""
    if re.search("history|logs|wait", line):
        job = pool.submit("true", "output = out")
        pool("wait", job)
    elif re.search("exec|hold", line):
        pool.host.run("rm -f started")
        job = pool.submit(GATED, *gang(2))
        pool.await_lines("started", 2)
    else:
        job = pool.submit("true", *gang(2, "hold = true"))
    return job


def follow(pool, line, **options):
    __tracebackhide__ = True
    if re.match(r"muster (?!run|status)\w+( -f)? 7\b", line):
        line = re.sub(r"\b[78]\b", lambda _: job_for(pool, line), line)
    result = pool.host.run(line, **options)
    if re.match(r"muster(-mpirun| run)", line) and "--dry-run" not in line:
        size = len(result.lines)
        assert size > 0 and sorted(result.lines) == sorted(f"rank {rank} of {size}" for rank in range(size)), result


def test_the_readme(pool):
    own_pool = {"MUSTER_POOL": pool.host.work / "readme-pool"}
    commands = commands_in((REPOSITORY / "README.md").read_text())
    assert any("submit" in line for line in commands)
    for line in commands:
        follow(pool, line, env=own_pool)
    pool("pool", "down", env=own_pool)


def test_commands_in_the_docs(pool):
    commands = [line for page in PAGES for line in commands_in(page.read_text())]
    assert len(commands) > 15
    for line in commands:
        follow(pool, line)


def test_files_in_the_docs(pool):
    def blocks(start):
        pattern = rf"(?m)^    {start}.*\n(?:    .*\n)+"
        return [textwrap.dedent(block) for page in PAGES for block in re.findall(pattern, page.read_text())]

    [script] = blocks("#!/bin/sh")
    pool("wait", pool.submit(script, *gang(2, "output = script.out")))
    assert sorted(pool.read("script.out").splitlines()) == ["rank 0 of 2", "rank 1 of 2"]
    submit_files = blocks("universe")
    assert submit_files
    for text in submit_files:
        pool("submit", "--wait", pool.host.write("shown.sub", text))

    settings = re.search(r"```toml\n(.*?)```", (REPOSITORY / "docs/pool.md").read_text(), re.DOTALL)[1]
    pool.host.write("shown.toml", settings.replace("[[hosts]]", "[[hosts]]\nsimulate = true"))
    hosts = pool.host.run("trap 'muster pool down' EXIT; muster pool up --config shown.toml && muster status",
                          env={"MUSTER_POOL": pool.host.work / "shown-pool"})
    assert re.search(r"(?m)^gpu1 .* 0/4/4$", hosts.stdout)


def test_examples_in_help(pool):
    verbs = re.findall(r"(?m)^  (\w+)  ", pool("help").stdout)
    for verb in [*(verb for verb in verbs if verb not in ("pool", "host")), "host drain", "host resume", "host forget"]:
        for line in commands_in(pool("help", *verb.split()).stdout.partition("\nExample")[2]):
            follow(pool, line)
    own_pool = {"MUSTER_POOL": pool.host.work / "help-pool"}
    for verb in ("init", "up", "down"):
        for line in commands_in(pool("help", "pool", verb).stdout.partition("\nExample")[2]):
            follow(pool, line, env=own_pool)
