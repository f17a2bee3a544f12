"""What `muster run` and mpirun get from a pool."""

import json
from collections import Counter

from harness import wait_until
from pools import GATED, Pool, kill


def pool_with(host, **hosts):
    """Simulated hosts, each with its lines of settings."""
    tables = [f'[[hosts]]\nnames = "{name}"\nsimulate = true\n{settings}\n' for name, settings in hosts.items()]
    host.write("pool.toml", "".join(tables))
    pool = Pool(host)
    pool("pool", "up", "--config", "pool.toml")
    return pool


def assert_ranks(pool, cases):
    """The ranks on each host, in the dry run and in the run."""
    for line, expected in cases.items():
        verb, *options = line.split()
        plan = json.loads(pool(verb, "--dry-run", "--json", *options, "hostname").stdout)
        assert Counter(rank["host"] for rank in plan["ranks"]) == expected, line
        assert Counter(pool(verb, *options, "hostname").lines) == expected, line


def test_uneven_hosts(local):
    pool = pool_with(local, a="cpus = 2", b="cpus = 4")
    assert_ranks(pool, {
        "run": {"a": 2, "b": 4},
        "run -n 3": {"b": 3},
        "run -n 6 --map-by node": {"a": 2, "b": 4},
        "run -n 5 --map-by node": {"a": 2, "b": 3},
        "run -N 2 -n 5": {"a": 2, "b": 3},
        "run --ppn 3": {"b": 3},
        "run -N 1 -n 5 --oversubscribe": {"b": 5},
    })
    assert "room for 6" in pool.fails(2, "run", "-n", "7", "true")
    assert "cannot fit" in pool.fails(2, "run", "--ppn", "5", "true")


def test_static_slots(local):
    pool = pool_with(local, a="cpus = 4\nslots = 4", b="cpus = 4\nslots = 2")
    assert_ranks(pool, {
        "run": {"a": 4, "b": 4},
        "run -n 8": {"a": 4, "b": 4},
        "run -N 2 --ppn 2": {"a": 2, "b": 2},
        "mpirun -np 5 -H a:2,b:3": {"a": 2, "b": 3},
    })
    assert "a static slot has" in pool.fails(2, "submit", pool.job_file("true", "request_cpus = 3"))


def test_hosts_that_would_refuse_are_left_out(local):
    pool = pool_with(local, a="cpus = 4\ngpus = 1", b='cpus = 4\ngpus = 2\nstart = "RequestGPUs > 0"')
    assert_ranks(pool, {
        "run": {"a": 4},
        "run -n 4 --map-by node": {"a": 4},
        "run --gpus-per-rank 1": {"a": 1, "b": 2},
        "run -H a:1,b:2 --gpus-per-rank 1": {"a": 1, "b": 2},
    })
    assert "start rule" in pool.fails(2, "run", "-H", "b", "true")


def test_a_start_rule_limits_what_a_host_lends(local):
    pool = pool_with(local, a='cpus = 8\nstart = "RequestCpus <= 3"')
    assert_ranks(pool, {"run": {"a": 3}})


def test_a_run_stays_within_one_group(local):
    pool = pool_with(local, a='cpus = 1\ngroup = "x"', b='cpus = 1\ngroup = "x"', c='cpus = 3\ngroup = "y"')
    assert_ranks(pool, {"run": {"c": 3}, "run -N 2": {"a": 1, "b": 1}})
    assert "a and c are in different host groups" in pool.fails(2, "run", "-H", "a,c", "true")


def test_a_dry_run_reserves_nothing_and_says_what_it_cannot_know(local):
    pool = pool_with(local, a="cpus = 1")
    shown = pool("run", "--dry-run", "--bind-to", "core", "true")
    assert "cores chosen at launch" in shown.stdout and "would wait" not in shown.stderr
    assert "no GPU" in pool.fails(2, "run", "--dry-run", "--gpus-per-rank", "1", "true")
    assert pool.submit(GATED) == "1"
    pool.await_lines("started")
    assert "the run would wait" in pool("run", "--dry-run", "true").stderr
    assert pool.values("queue", "ClusterId") == ["1"]
    pool.open_gate()


def test_a_drained_host_is_not_called_busy(local):
    pool = pool_with(local, a="cpus = 1", b="cpus = 1")
    pool("host", "drain", "a", "-reason", "new disk")
    message = pool.fails(125, "mpirun", "-H", "b,a", "true")
    assert "a is drained (new disk)" in message and "busy" not in message


def test_a_pool_without_its_scheduler_is_not_passed_by(local):
    pool = pool_with(local, a="cpus = 1", b="cpus = 1")
    kill(local, "muster-scheduler")
    for line in ("run -n 2", "mpirun -H a,B"):
        assert "`muster pool up` starts it" in pool.fails(125, *line.split(), "true")
    assert "nothing is reserved" in pool("mpirun", "-H", "localhost", "true").stderr
    assert pool("mpirun", "-n", "1", "true").stderr == ""


def test_the_pool_that_submit_starts_refuses_nothing(local):
    pool = Pool(local)
    pool.submit(GATED)
    pool.await_lines("started")
    ranks = int(pool.values("status", "TotalCpus")[0]) + 1
    assert len(pool("mpirun", "-np", str(ranks), "-H", f"localhost:{ranks}", "hostname").lines) == ranks
    assert pool("run", "-n", "1", "--gpus-per-rank", "1", "true").stderr == ""
    run = local.start(["muster", "run", "-H", f"localhost:{ranks}", "hostname"])
    wait_until(lambda: "muster why" in run.stderr, "the reason for waiting")
    pool.open_gate()
    assert len(run.wait(check=True).lines) == ranks
