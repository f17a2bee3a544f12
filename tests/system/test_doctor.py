"""`muster doctor` finds each fault that is put in its way, and none on sound hosts."""

from harness import need_program


def findings(result, weight):
    return [line.removeprefix(weight).strip() for line in result.lines if line.startswith(weight)]


def test_this_machine(local):
    result = local.run(["muster", "doctor"])
    assert result.lines[-1].startswith("0 problems")
    assert any("libmpi.so.40" in line for line in findings(result, "ok"))


def test_a_pool_that_is_not_running_is_a_problem(local):
    local.run(["muster", "pool", "init", "-H", "a"])
    assert "muster pool up" in findings(local.run(["muster", "doctor"], check=False), "problem")[0]


def test_a_sound_pool(cluster, mpi_program):
    hosts = cluster(2)
    hosts.head.run(["muster", "pool", "up", "-H", "node1,node2"])
    result = hosts.head.run(["muster", "doctor", mpi_program("mpihello", "mpich5")])
    assert result.lines[-1] == "0 problems, 0 warnings"
    assert {"node1, node2: a rank starts", "each host reaches the next by TCP"} <= set(findings(result, "ok"))
    assert "libmpi.so.12" in result.stdout
    hosts.head.run(["muster", "pool", "down"])
    assert list(hosts.work.glob(".muster*")) == []


def test_faults_are_named_with_their_hosts(cluster, mpi_program):
    hosts = cluster(3, private=["own"])
    hosts["node3"].run("mount -o remount,size=64m /dev/shm", user="root")
    hosts["node2"].run([need_program("ip"), "route", "add", "prohibit", hosts["node3"].address], user="root")
    hosts["node1"].run("echo another build >own/libmpi.so.40")
    result = hosts.head.run(["muster", "doctor", "-H", f"node1,node2,node3,absent,{hosts['node1'].address}",
                             mpi_program("mpihello")], cwd=hosts.work / "own", check=False,
                            env={"LD_LIBRARY_PATH": hosts.work / "own"})
    assert result.returncode == 1
    problems, warnings = "\n".join(findings(result, "problem")), "\n".join(findings(result, "warning"))
    for problem in ["absent", "the hosts differ in their MPI library", "node2 cannot reach node3"]:
        assert problem in problems, result.stdout
    for warning in ["node3: /dev/shm has under", "own is not shared", "are one host"]:
        assert warning in warnings, result.stdout


def test_a_program_that_a_host_lacks(cluster):
    hosts = cluster(1, private=["own"])
    hosts.head.run("cp /bin/true own/app")
    result = hosts.head.run(["muster", "doctor", "-H", "head,node1", "own/app"], check=False)
    assert findings(result, "problem") == [
        "node1: own/app is not there, or not executable; copy it, or use run --stage"]
