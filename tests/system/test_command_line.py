"""Help, man pages, completion, and what is shown on a terminal."""

import re
import shlex
import unicodedata

import pytest

from harness import PIPE, need_program, wait_until
from pools import GATED, Pool, gang

COLOUR = re.compile(r"\033\[[\d;]*m")


@pytest.fixture(scope="module")
def pool(module_cluster):
    """Job 1 has ended, 2 runs, 3 waits and 4 is held."""
    pool = Pool(module_cluster(0).head)
    pool("pool", "up", "--simulate", "node1:2,node2:2,a-host-with-a-long-name:2")
    pool("wait", pool.submit("true", *gang(3)))
    for lines in ([], [], ["hold = true"]):
        pool.submit(GATED, *gang(3, "request_cpus = 2", f"arguments = {'größe 日本語 ' * 10}", *lines))
    pool.await_lines("started", 3)
    pool("host", "drain", "node2", "-reason", "a reason that takes up a good deal of room")
    yield pool
    pool("pool", "down")


def terminal(command, columns=80):
    return ["script", "-qec", f"stty cols {columns} rows 24; {command}", "/dev/null"]


def shown(pool, command, columns=80, **env):
    return pool.host.run(terminal(command, columns), env={"TERM": "xterm", **env}).stdout.replace("\r", "")


def cells(line):
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in line)


def commands(pool, *above):
    listing = pool(*above, "--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"(?m)^  (\w+)", listing):
        yield [*above, name]
        if name in ("pool", "host"):
            yield from commands(pool, name)


def test_every_command_has_help_and_a_man_page(pool, prefix):
    found = list(commands(pool))
    assert ["run"] in found and ["host", "forget"] in found
    for words in found:
        text = pool("help", *words).stdout
        assert text == pool(*words, "--help").stdout
        assert text.startswith(f"Usage: muster {' '.join(words)}") and re.search(r"\nExamples?:\n  # ", text)
        assert max(map(len, text.splitlines())) <= 80 and "\033" not in text
        page = pool.host.run([need_program("groff"), "-man", "-ww", "-Tutf8", "-P-cbu", "-rLL=500n",
                              prefix / f"share/man/man1/muster-{'-'.join(words)}.1"])
        assert page.stderr == ""
        for line in re.findall(r"(?m)^  (-\S+|muster.*)", text.partition("\n\n")[2]):
            assert " ".join(line.split()) in " ".join(page.stdout.split())
        # Each is more than a description: something reads its command line.
        if words[0] != "exec":
            assert "--no-such" in pool.fails(2, *words, "--no-such")
    assert pool.host.run("muster-mpirun --help").stdout == pool("help", "mpirun").stdout


@pytest.mark.parametrize("typed, said", [
    ("sumbit x", "there is no command 'sumbit'; did you mean `muster submit`?"),
    ("ls", "did you mean `muster queue`?"),
    ("drain node1", "did you mean `muster host drain`?"),
    ("pool dwon", "there is no command 'pool dwon'; did you mean `muster pool down`?"),
    ("help histroy", "did you mean `muster history`?"),
    ("xyzzy", "`muster --help` lists them"),
    ("queue -constriant x", "there is no option -constriant; did you mean -constraint?"),
    ("pool up --sim a", "did you mean --simulate?"),
    ("run --oversub x", "did you mean --oversubscribe?"),
    ("edit 7", "NAME=VALUE is missing\n  usage: muster edit JOB NAME=VALUE...\n  `muster help edit` has examples\n"),
    ("host", "Usage: muster host COMMAND"),
])
def test_mistakes_get_a_suggestion(pool, typed, said):
    assert said in pool.fails(2, *typed.split())


@pytest.mark.parametrize("columns", [60, 80, 160])
def test_screens_fit_the_window(pool, columns):
    screen = COLOUR.sub("", shown(pool, "muster queue; muster history; muster history 1; muster status; "
                                        "muster why 3; muster top --once; muster help; muster help queue", columns))
    assert [line for line in screen.splitlines() if cells(line) > columns and "muster " not in line] == []
    assert re.search(r"(?m)^3\.0 .*idle .* hosts are down", screen)
    assert ("OWNER" in screen) == (columns > 60)


def test_a_pipe_gets_whole_tables(pool):
    assert "a reason that takes up a good deal of room" in shown(pool, "muster status | cat", 60)
    assert re.search(r"(?m)^4\.0 +alice +held +\S+ +6 ", pool("queue").stdout)


def test_colour_is_for_terminals_that_want_it(pool):
    assert "\033[32mrunning\033[0m" in shown(pool, "muster queue")
    everything = "muster queue; muster status; muster why 3; muster top --once; muster run --help"
    assert "\033" not in shown(pool, everything, NO_COLOR="1") + shown(pool, everything, TERM="dumb")
    assert "\033" not in shown(pool, f"({everything}) | cat") + shown(pool, "muster queue -af:h Owner")


def test_a_tiny_window_keeps_the_state_and_the_reason(pool):
    assert "3.0  idle     alice...  hosts are dow..." in shown(pool, "muster queue", 40, NO_COLOR="1").splitlines()


def test_the_timeline_has_each_step_in_order(local, mpi_program):
    said = local.run(["muster", "run", "-v", "-n", "2", "--oversubscribe", mpi_program("mpihello")]).stderr
    times, steps = zip(*re.findall(r"(?m)^muster: +([\d.]+) ms  (.*)", said))
    assert steps == ("1 host ready", "2 ranks started", "all ranks in MPI_Init", "ending the job",
                     "nothing left on any host")
    assert list(times) == sorted(times, key=float)


def test_top_gives_the_terminal_back(pool):
    top = pool.host.start(terminal("stty -g; muster top; stty -g"), env={"TERM": "xterm"}, input=PIPE)
    wait_until(lambda: "q quits" in top.stdout, lambda: top.stdout)
    top.send("q")
    before, picture, after = re.split(r"\033\[\?1049[hl]", top.wait(check=True).stdout)
    assert before == after and "3 jobs: 1 running, 1 idle, 1 held" in picture


@pytest.mark.parametrize("line, offers", [
    ("h", ["history", "hold", "host", "help"]),
    ("help pool re", ["reload"]),
    ("submit --d", ["--dry-run"]),
    ("submit --to ", ["htcondor", "slurm"]),
    ("submit --to=s", ["--to=slurm"]),
    ("submit --wait ", [":files"]),
    ("rm 2 ", ["2", "3", "4"]),
    ("why 3.", ["3.0"]),
    ("why 3 ", []),
    ("release ", ["4"]),
    ("history ", ["1"]),
    ("exec 2 n", ["node1", "node2"]),
    ("run -H node1:2,a", ["node1:2,a-host-with-a-long-name"]),
    ("run -n 2 ", [":programs"]),
    ("run ./app --h", [":files"]),
    ("run ./app : --hostf", ["--hostfile"]),
    ("mpirun --hostf", ["--hostfile"]),
    ("queue --con", ["--constraint"]),
    ("mpirun --mca a b -hostfile ", [":files"]),
])
def test_what_is_offered(pool, line, offers):
    assert [offer.split("\t")[0] for offer in pool("__complete", *line.split(" ")).lines] == offers


SHELLS = {
    "bash": ("--norc", "source {share}/bash-completion/completions/muster"),
    "zsh": ("-f", "fpath=({share}/zsh/vendor-completions $fpath); autoload compinit; compinit -Du"),
    "fish": ("--no-config", "source {share}/fish/vendor_completions.d/muster.fish"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_real_shell(pool, prefix, shell):
    option, setup = SHELLS[shell]
    pool.host.write("my job.sub", "")
    pool.host.run("mkdir -p ~/.local/share/fish/generated_completions")  # Or fish would first read every man page.
    session = pool.host.start(terminal(f"{need_program(shell)} {option} -i"), env={"TERM": "xterm"}, input=PIPE)
    session.send(setup.format(share=shlex.quote(str(prefix / "share"))) + "\n")
    # Each line is completed, and then goes back to its start to be written to a file.
    for line in ("muster rele\t\t", "muster-mpirun -H node1:2,a-\t", "muster submit my\\ j\t"):
        session.send(f"{line}\x01echo >>{shell}.lines \n")
    session.send("exit\n")
    session.wait(check=True)
    assert pool.read(f"{shell}.lines").splitlines() == [
        "muster release 4", "muster-mpirun -H node1:2,a-host-with-a-long-name", "muster submit my job.sub"]
