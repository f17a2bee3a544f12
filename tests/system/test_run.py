"""`muster run` with every MPI library, on hosts reached over SSH."""

import json
import re

import pytest

from harness import MPIS, PIPE, need_program, wait_until

# MPICH 4.0 often hangs at the end of a job on several hosts, under any launcher.
SPANNING = ["ompi4", "ompi5", "mpich5"]
OPEN_MPI = ["ompi4", "ompi5"]
TWO_BY_TWO = ["muster", "run", "-H", "node1:2,node2:2"]


def layout(hosts_of_ranks):
    size = len(hosts_of_ranks)
    return sorted(f"rank {rank} size {size} host {host} shared {hosts_of_ranks.count(host)} left {(rank - 1) % size}"
                  for rank, host in enumerate(hosts_of_ranks))


@pytest.fixture
def hosts(module_cluster):
    made = module_cluster(3)
    yield made
    made.assert_clean()


@pytest.mark.parametrize("mpi", MPIS)
def test_one_world_on_this_machine(local, mpi_program, mpi):
    result = local.run(["muster", "run", "-n", "2", "--oversubscribe", mpi_program("mpi_probe", mpi), "layout"])
    assert sorted(result.lines) == layout([local.run(["hostname"]).lines[0]] * 2)
    assert result.stderr == ""


@pytest.mark.parametrize("mpi", SPANNING)
@pytest.mark.parametrize("map_by, placed", [("slot", "1122"), ("node", "1212")])
def test_one_world_across_hosts(hosts, mpi_program, mpi, map_by, placed):
    result = hosts.head.run([*TWO_BY_TWO, "--map-by", map_by, mpi_program("mpi_probe", mpi), "layout"])
    assert sorted(result.lines) == layout([f"node{digit}" for digit in placed])
    assert result.stderr == ""


def test_a_hosts_ranks_share_a_session_so_that_they_can_yield_to_each_other(local):
    lines = local.run("muster run -n 2 --oversubscribe sh -c 'ps -o pid=,pgid=,sid=,tty= $$'").lines
    (first, first_group, session, terminal), (second, second_group, same_session, _) = map(str.split, lines)
    assert (first_group, second_group, same_session, terminal) == (first, second, session, "?")


def test_this_host_beside_others(hosts, mpi_program):
    result = hosts.head.run(["muster", "run", "-H", "localhost,node1", mpi_program("mpi_probe"), "layout"])
    assert sorted(result.lines) == layout(["head", "node1"])


@pytest.mark.parametrize("mpi", SPANNING)
def test_several_programs_in_one_world(hosts, mpi_program, mpi):
    probe = [mpi_program("mpi_probe", mpi), "attributes"]
    result = hosts.head.run([*TWO_BY_TWO, "-n", "1", *probe, ":", "-n", "2", *probe])
    assert sorted(result.lines) == [f"rank {rank} of 3 program {min(rank, 1)} universe 4" for rank in range(3)]


def test_fortran(hosts, mpi_program):
    need_program("gfortran")
    result = hosts.head.run([*TWO_BY_TWO, mpi_program("fortran_sum")])
    assert sorted(result.lines) == [f"rank {rank} sum 6" for rank in range(4)]


def test_mpi4py(hosts):
    pytest.importorskip("mpi4py")
    code = "from mpi4py import MPI; w = MPI.COMM_WORLD; print(w.rank, *w.allgather(MPI.Get_processor_name()))"
    result = hosts.head.run([*TWO_BY_TWO, "/usr/bin/python3", "-c", code])
    assert sorted(result.lines) == [f"{rank} node1 node1 node2 node2" for rank in range(4)]


@pytest.mark.parametrize("mpi", SPANNING)
def test_ranks_behind_a_wrapper_script(hosts, mpi_program, mpi):
    hosts.write("wrap", '#!/bin/sh\necho "local $OMPI_COMM_WORLD_LOCAL_RANK $MPI_LOCALRANKID" >&2\n"$@"\n', mode=0o755)
    result = hosts.head.run([*TWO_BY_TWO, "./wrap", mpi_program("mpi_probe", mpi), "layout"])
    assert sorted(result.lines) == layout(["node1", "node1", "node2", "node2"])
    assert sorted(result.stderr.splitlines()) == ["local 0 0"] * 2 + ["local 1 1"] * 2


@pytest.mark.parametrize("mpi", SPANNING)
def test_spawn_fills_the_free_slots(hosts, mpi_program, mpi):
    command = [*TWO_BY_TWO, "-n", "1", mpi_program("mpi_probe", mpi), "spawn", "3"]
    result = hosts.head.run(command, env={"UCX_LOG_LEVEL": "error"})  # MPICH leaks a request, which UCX reports.
    assert sorted(result.lines) == ["child 0 of 3 on node1 sees 4", "child 1 of 3 on node2 sees 4",
                                    "child 2 of 3 on node2 sees 4", "parent 0 of 1 on node1 sees 4"]


@pytest.mark.parametrize("mpi", OPEN_MPI)
def test_spawn_past_the_allocation_is_refused(hosts, mpi_program, mpi):
    result = hosts.head.run([*TWO_BY_TWO, "-n", "2", mpi_program("mpi_probe", mpi), "spawn", "3"], check=False)
    assert result.returncode != 0
    assert "it asks for 3 ranks, and the job has 4 slots of which 2 are taken" in result.stderr


def test_spawn_of_a_missing_program(hosts, mpi_program):
    result = hosts.head.run([*TWO_BY_TWO, "-n", "1", mpi_program("mpi_probe"), "spawn", "1", "absent"], check=False)
    assert result.returncode == 127
    assert "spawned rank 0 on node1 could not start: cannot find absent" in result.stderr


@pytest.mark.parametrize("mpi", OPEN_MPI)
def test_connect_and_accept_by_name(hosts, mpi_program, mpi):
    result = hosts.head.run(["muster", "run", "-H", "node1,node2", mpi_program("mpi_probe", mpi), "connect"])
    assert sorted(result.lines) == ["client 1 of 2 on node2 sees 2", "server 0 of 2 on node1 sees 2"]


@pytest.mark.parametrize("mpi", SPANNING)
def test_published_names(hosts, mpi_program, mpi):
    result = hosts.head.run(["muster", "run", "-H", "node1,node2", mpi_program("mpi_probe", mpi), "names"])
    assert sorted(result.lines) == [f"rank {rank} found somewhere, unknown 0" for rank in range(2)]


@pytest.mark.parametrize("mpi", OPEN_MPI)
def test_on_demand_modex(hosts, mpi_program, mpi):
    env = {"OMPI_MCA_pmix_base_async_modex": "1", "OMPI_MCA_pmix_base_collect_data": "0"}
    result = hosts.head.run([*TWO_BY_TWO, mpi_program("mpi_probe", mpi), "layout"], env=env)
    assert sorted(result.lines) == layout(["node1", "node1", "node2", "node2"])


@pytest.mark.parametrize("mpi, part", [("ompi5", "session"), ("mpich5", "session-comm")])
def test_sessions(hosts, mpi_program, mpi, part):
    result = hosts.head.run([*TWO_BY_TWO, mpi_program("mpi_probe", mpi), part])
    assert sorted(result.lines) == [f"session rank {rank} of 4" for rank in range(4)]


def test_a_communicator_from_a_group_works_or_says_why_not(hosts, mpi_program):
    result = hosts.head.run([*TWO_BY_TWO, mpi_program("mpi_probe", "ompi5"), "session-comm"], check=False, timeout=20)
    if hosts.head.run([need_program("pkg-config"), "--atleast-version=5", "pmix"], check=False).returncode == 0:
        assert sorted(result.lines) == [f"session rank {rank} of 4" for rank in range(4)]
    else:
        assert result.returncode != 0
        assert "needs a Muster built against PMIx 5" in result.stderr


def test_arguments_environment_and_folder_arrive_whole(hosts):
    arguments = ["", "a b", "it's", '"$HOME"', "*", "new\nline", "\\", "-n", "é!", "`id`;"]
    value = "x=y\n'z' $PATH"
    folder = hosts.work / "a folder é"
    hosts.head.run(["mkdir", "-p", folder])
    code = "import json, os, sys; print(json.dumps([sys.argv[1:], os.environ['VALUE'], os.getcwd(), os.umask(0)]))"
    launch = ["sh", "-c", 'umask 027; exec "$@"', "sh", "muster", "run", "-H", "head,node1,node2"]
    result = hosts.head.run([*launch, "/usr/bin/python3", "-c", code, *arguments], env={"VALUE": value}, cwd=folder)
    assert [json.loads(line) for line in result.lines] == [[arguments, value, str(folder), 0o027]] * 3


def test_arguments_need_not_be_text(hosts):
    result = hosts.head.run(r"""muster run -H node1 sh -c 'printf %s "$1" | od -An -tx1' sh $'\xff\xfe'""")
    assert result.stdout.split() == ["ff", "fe"]


def test_rank_variables(hosts):
    names = "RANK SIZE LOCAL_RANK LOCAL_SIZE NODE".split()
    script = "echo " + " ".join(f"$MUSTER_{name}" for name in names) + ' $PMI_RANK $(cat "$MUSTER_HOSTFILE")'
    result = hosts.head.run(["muster", "run", "-H", "node1:2,node2", "sh", "-c", script])
    assert sorted(result.lines) == [f"{place} node1 slots=2 node2 slots=1"
                                    for place in ["0 3 0 2 0 0", "1 3 1 2 0 1", "2 3 0 1 1 2"]]


def test_standard_input_goes_to_rank_0(hosts):
    result = hosts.head.run("head -c 5000000 /dev/zero | muster run -H node1,node2 --label wc -c")
    assert sorted(result.lines) == ["0: 5000000", "1: 0"]


def test_standard_input_is_interactive(hosts):
    job = hosts.head.start(["muster", "run", "-H", "node1", "sh", "-c", "read word; echo got $word"], input=PIPE)
    job.send("this\n")
    wait_until(lambda: not job.running)
    assert job.stdout == "got this\n"


def test_a_folder_that_one_host_lacks(hosts):
    script = "mkdir /tmp/own && cd /tmp/own && muster run -H node1 {} pwd; code=$?; rmdir /tmp/own; exit $code"
    result = hosts.head.run(script.format(""))
    assert result.lines == [str(hosts.alice.home)]
    assert "node1: cannot enter /tmp/own" in result.stderr
    refused = hosts.head.run(["muster", "run", "-H", "node1", "--wdir", "/absent", "pwd"], check=False)
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "cannot enter the folder /absent" in refused.stderr


@pytest.mark.parametrize("text, mode, code, message", [
    (None, 0, 127, "No such file or directory"),
    ("#!/bin/sh\n", 0o644, 126, "chmod +x"),
    ("#!/bin/sh\r\ntrue\r\n", 0o755, 126, "its lines end as on Windows"),
    ("\ufeff#!/bin/sh\n", 0o755, 126, "byte-order mark"),
    ("#!/bin/absent\n", 0o755, 126, "its interpreter, /bin/absent, cannot be run"),
])
def test_a_program_that_cannot_start(hosts, text, mode, code, message):
    if text is not None:
        hosts.write("broken", text, mode=mode)
    result = hosts.head.run([*TWO_BY_TWO, "./broken" if text else "./absent"], check=False)
    assert result.returncode == code
    assert re.fullmatch(r"muster: rank [02] on node[12] could not start: .*\n", result.stderr)
    assert message in result.stderr


def test_a_script_with_no_interpreter_line_runs_as_in_a_shell(hosts):
    hosts.write("bare", 'echo "ran $1"\n', mode=0o755)
    assert hosts.head.run(["muster", "run", "-H", "node1", "bare", "here"]).lines == ["ran here"]


def test_names_for_one_machine_are_one_host(hosts, mpi_program):
    names = f"node1,{hosts['node1'].address},node2,localhost,{hosts.head.address}"
    result = hosts.head.run(["muster", "run", "-H", names, mpi_program("mpi_probe"), "layout"])
    assert sorted(result.lines) == layout(["node1", "node1", "node2", "head", "head"])


@pytest.mark.parametrize("names", [("twin.a", "twin.b"), ("twin", "twin")])
@pytest.mark.parametrize("mpi", SPANNING)
def test_hosts_that_look_alike_are_two(cluster, mpi_program, names, mpi):
    hosts = cluster(2)
    for node, name in zip(hosts.nodes, names):
        node.run(["hostname", name], user="root")
    result = hosts.head.run([*TWO_BY_TWO, mpi_program("mpi_probe", mpi), "layout"])
    assert [re.sub(r"host \S+ ", "", line) for line in sorted(result.lines)] == [
        f"rank {rank} size 4 shared 2 left {(rank - 1) % 4}" for rank in range(4)]


@pytest.mark.parametrize("mpi", SPANNING)
def test_several_interfaces_need_no_configuration(cluster, mpi_program, mpi):
    hosts = cluster(3)
    hosts.add_network("10.88.0", hosts.nodes[:2])
    for number, host in enumerate(hosts.hosts):
        host.add_bridge("docker0", "172.17.0.1/16")
        host.add_bridge("br0", f"10.1.0.{number + 1}/24")  # It looks like a shared network, and is not.
    result = hosts.head.run(["muster", "run", "-H", "node1,node2,node3", mpi_program("mpi_probe", mpi), "layout"])
    assert sorted(result.lines) == layout(["node1", "node2", "node3"])
    assert result.stderr == ""


def test_every_proved_network_is_used(cluster, mpi_program):
    hosts = cluster(2)
    hosts.add_network("10.88.0", hosts.nodes)
    hosts["node1"].add_bridge("docker0", "172.17.0.1/16")
    show = ["printenv", "OMPI_MCA_btl_tcp_if_include"]
    proved = hosts.head.run(["muster", "run", "-H", "node1,node2", *show]).lines
    assert [len(line.split(",")) for line in proved] == [2, 2] and "docker0" not in "".join(proved)
    chosen = hosts.head.run(["muster-mpirun", "-iface", "eth0", "-hosts", "node1,node2", "-n", "2", *show])
    assert chosen.lines == ["eth0"] * 2
    # Open MPI drops TCP if it has both a list to include and one to exclude.
    hosts.head.run('mkdir ~/.openmpi && echo "btl_tcp_if_exclude = eth0" >~/.openmpi/mca-params.conf')
    hosts.head.run(["muster", "run", "--iface", "eth0", "-H", "node1,node2", mpi_program("pingpong"), "8", "10"])


def test_tuning_adds_to_the_settings_of_the_site_and_yields_to_the_users(local, mpi_program):
    def setting(name, **env):
        command = ["muster", "run", "-n", "1", "sh", "-c", f'echo "${name}"', mpi_program("mpihello")]
        return local.run(command, env=env).stdout.strip()

    assert {"pt2pt", "ucx"} <= set(setting("OMPI_MCA_osc").lstrip("^").split(","))  # Debian's file excludes pt2pt.
    assert "psm2" in setting("OMPI_MCA_mtl")
    assert setting("OMPI_MCA_mtl", OMPI_MCA_mtl="^ofi") == "^ofi"
    assert setting("OMPI_MCA_mtl", OMPI_MCA_pml="cm") == ""
    local.run('mkdir ~/.openmpi && echo "btl = self,tcp" >~/.openmpi/mca-params.conf')
    assert setting("OMPI_MCA_btl") == ""


def test_dry_run_launches_nothing(hosts):
    result = hosts.head.run(["muster", "run", "--dry-run", "--json", "-H", "far:2,away", "touch", "ran"])
    assert [rank["host"] for rank in json.loads(result.stdout)["ranks"]] == ["far", "far", "away"]
    hosts.write("bare-names", "node1\nnode2\n")
    assert "node2" in hosts.head.run(["muster", "run", "--dry-run", "--hostfile", "bare-names", "touch", "ran"]).stdout
    assert not (hosts.work / "ran").exists()


def test_a_world_of_two_mpi_libraries_fails_at_once(hosts, mpi_program):
    programs = ["-n", "1", mpi_program("mpihello", "ompi4"), ":", "-n", "1", mpi_program("mpihello", "mpich5")]
    result = hosts.head.run(["muster", "run", "-H", "node1,node2", *programs], check=False)
    assert result.returncode == 125
    assert "build all of a world's programs with one MPI library" in result.stderr


def test_an_interface_that_a_host_lacks(hosts):
    result = hosts.head.run(["muster", "run", "--iface", "eth9", "-H", "node1", "true"], check=False)
    assert result.returncode == 125
    assert result.stderr == "muster: node1 has no working interface called eth9; it has eth0, lo\n"
