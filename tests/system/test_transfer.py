"""Jobs on hosts that do not see the folder that they were submitted from."""

import hashlib
import os
import re
import shutil
import signal

import pytest

from harness import wait_until
from pools import gang

AWAY = "away"


class Site:
    """A pool, and a folder of the submit host's own in which each test gets a subfolder."""

    def __init__(self, hosts):
        self.hosts, self.head, self._count = hosts, hosts.head, 0

    def enter(self, parent=AWAY):
        self._count += 1
        self.name = self.hosts.work / parent / f"job {self._count} é"
        self.folder = self.hosts.alice.make_folder(self.head.path(self.name))
        return self

    def write(self, name, content, mode=None):
        return self.hosts.alice.write(self.folder / name, content, mode)

    def read(self, name):
        return (self.folder / name).read_text()

    def files(self):
        found = {str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if not path.is_dir()}
        return found - {"job.sh", "job.sub", "out", "err"}

    def muster(self, *arguments, **options):
        __tracebackhide__ = True
        return self.head.run(["muster", *arguments], cwd=self.name, **options)

    def describe(self, script, *lines):
        self.write("job.sh", f"#!/bin/sh\n{script}\n")
        self.write("job.sub", "\n".join(["executable = job.sh", "output = out", "error = err", *lines, "queue", ""]))

    def run(self, script, *lines, code=0):
        __tracebackhide__ = True
        self.describe(script, *lines)
        result = self.muster("submit", "--wait", "job.sub", check=False)
        assert result.returncode == code, result
        return result

    def scratch(self):
        return [entry for entry in self.hosts.litter() if "muster-scratch" in entry]

    def kept(self, message):
        """The folder that a hold reason names, which is then the test's to remove."""
        host, path = re.search(r"kept in (\w+):([^\s,;]+)", message).groups()
        return self.hosts[host].path(path)


@pytest.fixture(scope="module")
def pool_site(module_cluster):
    hosts = module_cluster(2, private=(AWAY,))
    hosts.head.run("muster pool up -H node1:2,node2:2")
    return Site(hosts)


@pytest.fixture
def site(pool_site):
    yield pool_site.enter()
    wait_until(lambda: not pool_site.scratch(), lambda: f"these to go: {pool_site.scratch()}")


def test_a_shared_folder_is_used_in_place_unless_told_otherwise(site):
    site.enter("shared")
    site.run("pwd", *gang(2))
    assert site.read("out").splitlines() == [str(site.name)] * 2
    site.run('test "$PWD" = "$_CONDOR_SCRATCH_DIR" -a "$PWD" = "$_CONDOR_JOB_IWD"', "should_transfer_files = YES")
    assert not site.files()


def test_a_folder_of_the_same_name_is_not_taken_for_the_same_folder(site):
    for node in site.hosts.nodes:
        site.hosts.alice.make_folder(node.path(site.name))
    site.run("echo done > result")
    assert site.files() == {"result"}
    assert "job.sh" in site.run("true", "should_transfer_files = NO", code=127).stderr


def test_another_machine_is_asked_for_a_mark(cluster):
    hosts = cluster(1, private=[AWAY])
    hosts.write("boot_id", "00000000-0000-0000-0000-000000000001\n")
    hosts["node1"].run("mount --bind boot_id /proc/sys/kernel/random/boot_id", user="root")
    for parent, in_place in (("shared", True), (AWAY, False)):
        site = Site(hosts).enter(parent)
        hosts.alice.make_folder(hosts["node1"].path(site.name))
        assert (site.muster("run", "--stage", "-H", "node1", "pwd").lines == [str(site.name)]) == in_place
        assert not site.files()


def test_inputs_arrive_as_in_htcondor(site):
    for name in ("whole/deep/a", "contents/b", "contents/inner/c", "far/d", "node0", "node1"):
        site.write(name, name)
    site.write("whole/tool", "", mode=0o750)
    site.write("secret", "", mode=0o400)
    (site.folder / "whole/empty").mkdir()
    (site.folder / "whole/to_file").symlink_to("../far/d")
    (site.folder / "whole/to_folder").symlink_to("deep")
    listing = "find . -mindepth 1 ! -name '.*' -printf '%P %y %m\\n'"
    site.run(listing, *gang(2, "transfer_input_files = whole, contents/, far/d, secret, node$(Node)",
                            "output = out$(Node)"))
    assert set(site.read("out1").splitlines()) == {
        "job.sh f 755", "whole d 755", "whole/deep d 755", "whole/deep/a f 644", "whole/empty d 755",
        "whole/tool f 750", "whole/to_file f 644", "whole/to_folder l 777", "b f 644", "inner d 755", "inner/c f 644",
        "d f 644", "secret f 400", "node1 f 644"}
    site.run("cat far/d; mkdir made; touch made/e", "transfer_input_files = far/d", "preserve_relative_paths = true",
             "transfer_output_files = made/e")
    assert site.read("out") == "far/d" and "made/e" in site.files()


def test_the_executable_gets_its_x_bit_or_stays_at_home(site):
    site.write("plain", "#!/bin/sh\necho $0\n", mode=0o644)
    site.run("", "executable = plain", "should_transfer_files = YES")
    assert "muster-scratch" in site.read("out")
    site.run("", "executable = /bin/sh", "arguments = \"-c 'readlink /proc/$$/exe'\"", "transfer_executable = false")
    assert site.read("out").strip() == os.path.realpath("/bin/sh")


def test_new_and_changed_files_come_back_and_nothing_else(site):
    site.write("same", "1")
    site.write("changed", "1")
    before = (site.folder / "same").stat().st_ino
    site.run("printf 2 > changed; touch new $TMPDIR/t; chmod 700 new; mkdir sub; touch sub/x; ln -s /etc/passwd link",
             "transfer_input_files = same, changed")
    assert site.files() == {"same", "changed", "new"} and site.read("changed") == "2"
    assert (site.folder / "same").stat().st_ino == before and (site.folder / "new").stat().st_mode & 0o777 == 0o700


def test_named_outputs_and_remaps(site):
    make = "mkdir -p d/e flat; touch a b c 'x;y' junk d/e/f flat/g unnamed"
    site.run(make, "transfer_output_files = a, b, c, x;y, junk, d, flat/",
             r'transfer_output_remaps = "a = made/a2; b = into/; x\;y = z; junk = /dev/null; d = dd"')
    assert site.files() == {"made/a2", "into/b", "c", "z", "dd/e/f", "g"}
    site.enter().run(make, 'transfer_output_files = ""')
    assert not site.files()


def test_different_files_of_one_name_are_all_kept(site):
    result = site.run("echo $((MUSTER_NODE / 2)) > result; echo same > common; echo mine > out; echo said", *gang(4))
    assert site.files() == {"result", "result.node2", "common", "out.node0"}
    assert [site.read(name) for name in ("result", "result.node2", "out")] == ["0\n", "1\n", "said\n" * 4]
    assert "result.node2" in result.stderr


def test_outputs_come_back_from_every_node_after_a_failure(site):
    meet = site.hosts.work / "met"
    script = (f"touch from$MUSTER_NODE; test $MUSTER_NODE = 0 && touch {meet} && exec sleep 60\n"
              f"until test -e {meet}; do sleep 0.02; done; exit 7")
    result = site.run(script, *gang(2, "transfer_output_files = from0, from1, never"), code=7)
    assert site.files() == {"from0", "from1"} and "made no never" in result.stderr
    site.enter().run("touch result; exit 3", "when_to_transfer_output = ON_SUCCESS", code=3)
    assert not site.files()


@pytest.mark.parametrize("obstacle, reason", [
    ("link", "a link leads out of"), ("read-only", "Permission denied"), ("misspelt", "made no resluts")])
def test_undeliverable_outputs_hold_the_job_and_are_kept(site, obstacle, reason):
    outside = site.hosts.alice.make_folder(site.folder.parent / "outside")
    if obstacle == "link":
        (site.folder / "results").symlink_to("../outside")
    elif obstacle == "read-only":
        site.hosts.alice.make_folder(site.folder / "results", 0o555)
    wanted = "resluts" if obstacle == "misspelt" else "results"
    result = site.run("mkdir results; echo precious > results/r; touch fine",
                      f"transfer_output_files = {wanted}, fine", code=125)
    held = site.muster("queue", "-af", "JobStatus", "HoldReason").stdout
    site.muster("rm", "-constraint", "true")
    assert held.startswith("5 ") and reason in held and reason in result.stderr
    assert (site.kept(held) / "node0/results/r").read_text() == "precious\n"
    assert "fine" in site.files() and not list(outside.iterdir())
    shutil.rmtree(site.kept(held))


def test_a_returned_file_replaces_a_link_and_not_its_target(site):
    target = site.write("../target", "untouched")
    (site.folder / "result").symlink_to("../target")
    site.run("echo new > result; touch ../up", "transfer_output_files = result, ../up")
    assert (target.read_text(), site.read("result"), site.files()) == ("untouched", "new\n", {"result", "up"})


def test_an_input_is_not_written_through_a_link_that_came_before_it(site):
    original = site.hosts.write("elsewhere/x", "original")
    site.write("b/data/x", "other")
    site.hosts.alice.make_folder(site.folder / "a").joinpath("data").symlink_to(original.parent)
    site.run("cat data/x", "transfer_input_files = a/, b/")
    assert (original.read_text(), site.read("out")) == ("original", "other")


def test_an_input_that_has_gone_holds_the_job_before_anything_runs(site):
    site.write("data", "")
    site.describe("echo ran", "transfer_input_files = data", "hold = true")
    job = site.muster("submit", "--terse", "job.sub").stdout.strip()
    (site.folder / "data").unlink()
    site.muster("release", job)
    assert re.search("inputs to node.*data: No such file", site.muster("wait", job, check=False).stderr)
    site.write("data", "")
    site.muster("release", job)
    site.muster("wait", job)
    assert site.read("out") == "ran\n"


@pytest.mark.parametrize("when, steps", [("ON_EXIT", ["step"]), ("ON_EXIT_OR_EVICT", ["step", "step"])])
def test_what_a_stopped_attempt_leaves_to_the_next(site, when, steps):
    mark = site.hosts.work / when
    site.describe(f"echo step >> state; test -e {mark} && exit; touch {mark}; exec sleep 60",
                  f"when_to_transfer_output = {when}")
    job = site.muster("submit", "--terse", "job.sub").stdout.strip()
    wait_until(mark.exists, "the first attempt")
    site.muster("hold", job)
    site.muster("release", job)
    site.muster("wait", job)
    assert site.read("state").split() == steps and site.files() == {"state"}


def test_inputs_that_do_not_fit_hold_the_job(cluster):
    hosts = cluster(1, private=[AWAY])
    hosts["node1"].run("mount -o remount,size=1m /tmp", user="root")
    site = Site(hosts).enter()
    site.muster("pool", "up", "-H", "node1")
    site.write("data", bytes(8 << 20))
    assert "No space left" in site.run("true", "transfer_input_files = data", code=125).stderr
    assert site.muster("queue", "-af", "HoldReasonCode").lines == ["13"] and not site.scratch()


def test_a_job_can_be_removed_while_its_inputs_travel(site):
    os.truncate(site.write("endless", ""), 4 << 30)
    site.describe("true", "transfer_input_files = endless")
    job = site.muster("submit", "--terse", "job.sub").stdout.strip()
    wait_until(site.scratch, "the transfer")
    site.muster("rm", job)
    assert "removed" in site.muster("wait", job, check=False).stderr


def test_thousands_of_small_files_go_there_and_back(site):
    for number in range(2000):
        site.write(f"in/{number % 7}/{number}", str(number) * (number % 50))
    site.run("mv in back", "transfer_input_files = in", "transfer_output_files = back")
    site.head.run("diff -r in back", cwd=site.name)


def test_each_job_of_a_sweep_resumes_from_its_own_state(site):
    marks = site.hosts.alice.make_folder(site.hosts.work / "sweep-marks")
    site.describe(f"test -e {marks}/$1 && exec cp state resumed.$1; echo $1 >state; touch {marks}/$1; exec sleep 60",
                  "when_to_transfer_output = ON_EXIT_OR_EVICT", "arguments = $(Process)", "queue")
    job = site.muster("submit", "--terse", "job.sub").stdout.strip()
    wait_until(lambda: len(list(marks.iterdir())) == 2, "the first attempts")
    for verb in ("hold", "release", "wait"):
        site.muster(verb, job)
    assert [site.read(f"resumed.{number}") for number in (0, 1)] == ["0\n", "1\n"]


def test_an_unchanged_input_does_not_undo_a_change_to_its_original(site):
    before = site.write("results/notes", "old").stat().st_ino
    site.run("echo made >results/r", "transfer_input_files = results", "transfer_output_files = results")
    assert ((site.folder / "results/notes").stat().st_ino, site.read("results/r")) == (before, "made\n")


def test_what_does_not_come_back_is_noted(site):
    said = site.run("mkdir results; touch results/r", 'transfer_output_remaps = "misspelt = x"').stderr
    assert "wrote into results/" in said and "remaps names misspelt" in said


def test_outputs_come_back_after_a_time_limit_and_after_ctrl_c(site):
    site.run("touch so_far; exec sleep 60", "allowed_execute_duration = 2", code=124)
    site.write("tool", "#!/bin/sh\ntouch partial; echo ready; exec sleep 60\n")
    run = site.head.start(["muster", "run", "--stage", "-H", "node1:1", "./tool"], cwd=site.name)
    wait_until(lambda: "ready" in run.stdout, "the program")
    run.send_signal(signal.SIGINT)
    assert run.wait().returncode == 130 and site.files() == {"so_far", "tool", "partial"}


def test_a_second_ctrl_c_leaves_the_outputs_on_their_host(site):
    site.write("tool", "#!/bin/sh\ntrap 'echo stays' TERM INT\n"
                       "touch partial; echo ready; while :; do sleep 0.1; done\n")
    run = site.head.start(["muster", "run", "--stage", "-H", "node1:1", "./tool"], cwd=site.name)
    for word in ("ready", "stays"):
        wait_until(lambda: word in run.stdout, word)
        run.send_signal(signal.SIGINT)
    kept = site.kept(run.wait().stderr)
    assert (kept / "node0/partial").exists()
    wait_until(lambda: not any("tool" in " ".join(each.arguments) for each in site.hosts.processes()))
    shutil.rmtree(kept)


def hosts_of(output):
    return sorted(re.findall(r"size (\d+) host (\w+)", output))


def test_an_mpi_program_travels_with_a_starter_or_is_started_by_a_script(site, mpi_program):
    site.write("bin/probe", mpi_program("mpi_probe").read_bytes(), mode=0o755)
    world = [("4", "node1")] * 2 + [("4", "node2")] * 2
    site.run("", *gang(4, "executable = mpirun", "arguments = bin/probe layout"))
    assert hosts_of(site.read("out")) == world
    site.run('mpirun "$PWD/probe" layout', *gang(4, "transfer_input_files = bin/probe"))
    assert hosts_of(site.read("out")) == world


def test_each_host_decides_for_itself(cluster, mpi_program):
    site = Site(cluster(1, private=[AWAY])).enter()
    site.muster("pool", "up", "-H", "head:1,node1:1")
    site.write("probe", mpi_program("mpi_probe").read_bytes(), mode=0o755)
    for first in ("head", "node1"):
        site.write("job.sh", '#!/bin/sh\npwd > where; mpirun "$PWD/probe" layout\n')
        site.write("job.sub", "\n".join([*gang(1), "executable = job.sh", "transfer_input_files = probe",
                                         "output = out", f'requirements = Machine == "{first}"', "queue",
                                         f'requirements = Machine != "{first}"', "queue"]))
        site.muster("submit", "--wait", "job.sub")
        assert hosts_of(site.read("out")) == [("2", "head"), ("2", "node1")]
        assert site.read("where") == f"{site.name}\n"
        assert "muster-scratch" in site.read(f"where.node{int(first == 'head')}")


def received_bytes(host):
    return int(host.path("/sys/class/net/eth0/statistics/rx_bytes").read_text())


def test_500_mb_cross_the_network_once_per_host_in_bounded_memory(site):
    block, digest = os.urandom(1_000_003), hashlib.md5()
    with site.write("big", "").open("wb") as file:
        for _ in range(500):
            file.write(block)
            digest.update(block)
    before = [received_bytes(node) for node in site.hosts.nodes]
    site.describe("md5sum big; grep VmHWM /proc/$PPID/status; touch $0.done; "
                  f"until test -e {site.hosts.work}/measured; do sleep 0.05; done",
                  *gang(3, "transfer_input_files = big", "transfer_output_files = job.sh.done"))
    submit = site.head.start(["script", "-qec", "muster submit --wait job.sub", "/dev/null"], cwd=site.name)
    wait_until(lambda: (site.folder / "out").exists() and site.read("out").count("VmHWM") == 3, "the job", timeout=120)
    leaders = [open(f"/proc/{one.pid}/status").read() for one in site.head.processes() if one.name == "muster-leader"]
    site.hosts.write("measured", "")
    shown = submit.wait(check=True).stdout
    (site.folder / "big").unlink()
    assert site.read("out").count(digest.hexdigest()) == 3
    assert all(500e6 < received_bytes(node) - was < 600e6 for node, was in zip(site.hosts.nodes, before))
    peaks_kb = re.findall(r"VmHWM:\s*(\d+)", site.read("out") + "".join(leaders))
    assert len(peaks_kb) > 3 and max(map(int, peaks_kb)) < 64_000
    assert re.search(r"sending inputs \[#* *\] +\d+% +\d+/1000 MB", shown)


def test_run_stages_the_program_and_named_files(site, mpi_program):
    site.write("bin/tool", '#!/bin/sh\ncat "$@" more/m; mkdir -p made; hostname > made/$MUSTER_RANK\n')
    site.write("data/a", "a\n")
    site.write("../b", "b\n")
    site.write("more/m", "m\n")
    before = site.files()
    assert site.muster("run", "-H", "node1", "bin/tool", check=False).returncode == 127
    result = site.muster("run", "--stage=more", "-H", "node1,node2", "bin/tool", "data/a", "../b")
    assert sorted(result.lines) == list("aabbmm")
    assert site.files() - before == {"made/0", "made/1"} and site.read("made/1") == "node2\n"
    assert "cannot stage" in site.muster("run", "--stage-files", "nothing", "-H", "node1", "true", check=False).stderr

    # The folder is shared here, and the program is not.
    probe = site.name / "probe"
    site.write("probe", mpi_program("mpi_probe").read_bytes(), mode=0o755)
    result = site.head.run(["muster", "run", "--stage", "-H", "head,node1", probe, "layout"])
    assert hosts_of(result.stdout) == [("2", "head"), ("2", "node1")]


def test_spawned_ranks_start_from_their_own_hosts_copy(site, mpi_program):
    site.write("probe", mpi_program("mpi_probe").read_bytes(), mode=0o755)
    result = site.muster("run", "--stage", "-H", "node1:2,node2:2", "-n", "1", "./probe", "spawn", "3")
    assert sorted(re.findall(r"on (\w+) sees 4", result.stdout)) == ["node1", "node1", "node2", "node2"]
