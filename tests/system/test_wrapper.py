"""Scripts that call mpirun inside a job: Muster's wrapper, and the real ones."""

import re

import pytest

from harness import need_program, peer


@pytest.fixture(scope="module")
def pool(module_cluster):
    hosts = module_cluster(2)
    hosts.head.run(["muster", "pool", "up", "-H", "node1:2,node2:2"])
    yield hosts
    hosts.head.run(["muster", "pool", "down"])
    hosts.assert_clean()


def submit(hosts, script, universe="parallel\nmachine_count = 2", check=True, cpus=2):
    """Runs a script as a job. The result has all nodes' output, and `wait`'s report as errors."""
    hosts.write("job.sh", "#!/bin/bash\n" + script + "\n", mode=0o755)
    hosts.write("job.sub", f"universe = {universe}\nexecutable = job.sh\nrequest_cpus = {cpus}\n"
                           "output = job.out\nerror = job.err\nqueue\n")
    return hosts.head.run("muster submit --wait job.sub >wait.out 2>&1; code=$?; "
                          "cat job.out; cat job.err wait.out >&2; exit $code", check=check)


def greetings(result):
    found = re.findall(r"processor (\w+), rank (\d+) out of (\d+)", result.stdout)
    return sorted((int(rank), host, int(size)) for host, rank, size in found)


WHOLE_WORLD = [(0, "node1", 4), (1, "node1", 4), (2, "node2", 4), (3, "node2", 4)]


@pytest.mark.parametrize("mpi", ["ompi4", "ompi5", "mpich5"])
def test_every_node_calls_and_one_world_runs(pool, mpi_program, mpi):
    assert greetings(submit(pool, f"mpirun {mpi_program('mpihello', mpi)}")) == WHOLE_WORLD


def test_calls_in_turn_are_new_worlds_and_every_node_gets_their_codes(pool, mpi_program):
    hello = mpi_program("mpihello")
    result = submit(pool, f"mpirun -n 1 {hello}\nmpiexec -n 2 sh -c 'exit 7' 2>/dev/null\n"
                          f"echo node $MUSTER_NODE got $?\nmpirun -n 2 -ppn 1 {hello}")
    assert greetings(result) == [(0, "node1", 1), (0, "node1", 2), (1, "node2", 2)]
    assert sorted(line for line in result.lines if "got" in line) == ["node 0 got 7", "node 1 got 7"]


def test_a_slot_outlives_its_script(pool, mpi_program):
    result = submit(pool, f'[ "$_CONDOR_PROCNO" = 0 ] || exit 0\nmpirun {mpi_program("mpihello")}')
    assert greetings(result) == WHOLE_WORLD


def test_the_launch_waits_for_a_node_that_is_unpacking(pool):
    result = submit(pool, """cd "$_CONDOR_SCRATCH_DIR"
        [ $MUSTER_NODE = 0 ] || timeout 1.6 gzip </dev/urandom >/dev/null
        echo "unpacked on $(hostname)" >data
        mpirun -N 1 cat "$PWD/data" data""")
    assert sorted(result.lines) == ["unpacked on node1"] * 2 + ["unpacked on node2"] * 2


def test_nodes_that_only_sleep_neither_block_the_launch_nor_the_end(pool, mpi_program):
    result = submit(pool, f'[ $MUSTER_NODE = 0 ] || while sleep 0.2; do :; done\nmpirun {mpi_program("mpihello")}')
    assert greetings(result) == WHOLE_WORLD
    assert "ended rank 1 on node2: node 0 was done" in result.stderr


def test_a_finished_nodes_leftover_is_not_the_work_of_one_that_sleeps(pool):
    leftover = "timeout 600 sh -c 'while sleep 0.2; do head -c 1M /dev/zero; done' >/dev/null 2>&1 &"
    result = submit(pool, f"[ $MUSTER_NODE = 0 ] || exec sleep 600\n{leftover}", cpus=1,
                    universe='parallel\nmachine_count = 2\n+MusterPlacement = "pack"')
    assert "ended rank 1 on node1" in result.stderr


def test_different_calls_fail_the_job_and_are_both_shown(pool):
    result = submit(pool, "mpirun -n 2 echo from $MUSTER_NODE", check=False)
    assert (result.returncode, result.stdout) == (125, "")
    assert "node 0: mpirun -n 2 echo from 0\n  node 1: mpirun -n 2 echo from 1" in result.stderr


def test_calls_from_different_folders_are_different_calls(pool):
    result = submit(pool, "mkdir -p d$MUSTER_NODE; cd d$MUSTER_NODE; mpirun -n 1 true", check=False)
    assert (result.returncode, "node 1: cd ./d1; mpirun -n 1 true" in result.stderr) == (125, True), result


def test_a_call_that_has_lost_the_jobs_variables_is_refused(pool):
    result = submit(pool, "env -i PATH=$PATH mpirun -n 1 echo ran", check=False)
    assert (result.returncode, result.stdout, "environment was cleared" in result.stderr) == (2, "", True), result


def test_calls_in_a_pipeline_do_not_wait_for_each_other(pool):
    assert submit(pool, "mpirun -n 1 seq 3000000 | mpirun -n 1 wc -l", universe="vanilla").lines == ["3000000"]


def test_a_call_passes_on_raised_limits_and_signals(pool):
    result = submit(pool, """ulimit -Ss 65536
        mpirun -n 1 sh -c 'trap "ulimit -s; exit 0" USR1; touch trap.set; while :; do sleep 0.05; done' &
        until [ -e trap.set ]; do sleep 0.05; done
        [ $MUSTER_NODE = 1 ] || until [ -e signalled ]; do sleep 0.05; done
        kill -USR1 $!; touch signalled; wait $!""")
    assert result.lines == ["65536"]


def test_spawned_ranks_use_their_own_hosts_shared_memory(pool, mpi_program):
    result = pool.head.run(f"muster-mpirun -H node1:1,node2:2 -n 1 {mpi_program('mpi_probe')} spawn 2")
    assert (len(result.lines), result.stderr) == (3, "")


def test_the_users_mca_file_steers_open_mpis_dialect_alone(local):
    local.run('mkdir ~/.openmpi && echo "mca_base_env_list = X=filed" >~/.openmpi/mca-params.conf')
    show = ["sh", "-c", "echo ${X:-unset}"]
    assert [local.run(["muster-mpirun", *options, "-n", "1", *show]).stdout.strip()
            for options in ([], ["-x", "X=given"], ["-genvall"])] == ["filed", "given", "unset"]
    assert local.run("muster-mpirun --app <(echo -np 1 printenv X)").lines == ["filed"]


def test_a_call_that_node_0_never_makes(pool):
    result = submit(pool, "[ $MUSTER_NODE = 0 ] || mpirun true", check=False)
    assert result.returncode == 125
    assert "node 1 called mpirun, and node 0 ended without doing so" in result.stderr


def test_a_refused_call_fails_on_every_node(pool):
    result = submit(pool, "mpirun -n 5 true\necho got $?\nmpirun -H head true\necho got $?")
    assert result.lines == ["got 2"] * 4
    assert result.stderr.count("5 ranks") == 1


def test_overlapping_calls_take_disjoint_cpus(pool):
    # Each waits for all four, so the job ends only if they really run side by side.
    result = submit(pool, """rm -f met.$MUSTER_NODE.*
        for i in 1 2 3 4; do
          mpirun -n 1 sh -c "echo \\$(hostname) \\$MUSTER_CPU_LIST; touch met.$MUSTER_JOB.$i
                             until [ \\$(ls met.$MUSTER_JOB.* | wc -l) = 4 ]; do sleep 0.02; done" &
        done
        wait""")
    assert len(set(result.lines)) == 4


def test_overlapping_calls_that_do_not_fit_wait(pool):
    result = submit(pool, """for i in 1 2 3; do
          mpirun sh -c 'mkdir lock.$MUSTER_RANK && sleep 0.1 && rmdir lock.$MUSTER_RANK && echo ran' &
        done
        wait""")
    assert result.lines == ["ran"] * 12


def test_host_options_narrow_the_reservation(pool):
    result = submit(pool, """mpirun -H node2 hostname
        mpirun -n 2 -hostfile "$MUSTER_HOSTFILE" --map-by node hostname | sort | xargs -r""")
    assert result.lines == ["node2", "node2", "node1 node2"]


def test_thread_counts_are_worked_out_for_the_call(pool):
    result = submit(pool, """[ $MUSTER_NODE = 0 ] || exit 0
        printenv OMP_NUM_THREADS
        mpirun -n 2 --map-by slot printenv OMP_NUM_THREADS
        OMP_NUM_THREADS=3 mpirun -n 1 printenv OMP_NUM_THREADS""")
    assert result.lines == ["2", "1", "1", "3"]


def test_spawn_inside_a_call(pool, mpi_program):
    result = submit(pool, f"mpirun -n 1 {mpi_program('mpi_probe')} spawn 3")
    assert sorted(line.split()[5] for line in result.lines) == ["node1", "node1", "node2", "node2"]


def test_a_vanilla_job_can_call_mpirun(pool, mpi_program):
    result = submit(pool, f"mpirun {mpi_program('mpihello')}", universe="vanilla")
    assert [(rank, size) for rank, _, size in greetings(result)] == [(0, 2), (1, 2)]


def test_a_script_under_run_gets_the_wrapper_too(cluster, mpi_program):
    hosts = cluster(2)
    command = ["muster", "run", "-H", "node1:2,node2:2", "sh", "-c", f"mpirun {mpi_program('mpihello')}"]
    assert greetings(hosts.head.run(command)) == WHOLE_WORLD
    hosts.assert_clean()


def test_exported_functions_pass_through_the_wrapper(local):
    result = local.run("module() { echo loaded $1; }; export -f module; muster-mpirun -n 1 bash -c 'module gcc'")
    assert result.lines == ["loaded gcc"]


def real_launcher(mpi):
    return {"ompi4": lambda: need_program("mpirun.openmpi"), "ompi5": lambda: peer("ompi5/bin/mpirun"),
            "mpich4": lambda: need_program("mpirun.mpich"), "mpich5": lambda: peer("mpich5/bin/mpirun")}[mpi]()


@pytest.mark.parametrize("mpi", ["ompi4", "ompi5", "mpich4", "mpich5"])
def test_a_real_mpirun_on_node_0_lands_in_the_slots(pool, mpi_program, mpi):
    # A rank that sshd had started would have no muster-agent above it.
    pool.write("where", """#!/bin/sh
        pid=$$
        while [ $pid -gt 1 ] && [ "$(cat /proc/$pid/comm)" != muster-agent ]; do pid=$(ps -o ppid= $pid | xargs); done
        [ $pid -gt 1 ] && echo "inside $(hostname)"
        """, mode=0o755)
    hello = f"{real_launcher(mpi)} -n 4 {mpi_program('mpihello', mpi)}" if mpi != "mpich4" else ""
    result = submit(pool, f"[ $MUSTER_NODE = 0 ] || exit 0\n{real_launcher(mpi)} -n 4 ./where\n{hello}")
    assert sorted(line for line in result.lines if "inside" in line) == ["inside node1"] * 2 + ["inside node2"] * 2
    assert greetings(result) == (WHOLE_WORLD if hello else [])


@pytest.mark.parametrize("mpi", ["ompi4", "ompi5", "mpich4", "mpich5"])
def test_a_real_mpirun_on_every_node_stops_the_job(pool, mpi):
    result = submit(pool, f"{real_launcher(mpi)} -n 4 sleep 30", check=False)
    assert result.returncode == 125
    assert "node 1 started a real mpirun, so every node would run a world of its own" in result.stderr


def test_a_script_that_needs_htcondors_ssh_helpers_is_told_what_to_use(pool):
    script = "# condor_ssh is below.\nSSHD_SH=$(condor_config_val libexec)/sshd.sh\n. $SSHD_SH"
    result = submit(pool, script, check=False)
    assert result.returncode == 2
    assert "line 3 of" in result.stderr and "HTCondor's sshd.sh" in result.stderr and "plain `mpirun" in result.stderr


def test_a_real_mpirun_on_every_node_is_stopped_with_the_jobs_own_host_file_too(pool):
    result = submit(pool, f'{real_launcher("ompi4")} -hostfile "$MUSTER_HOSTFILE" sleep 30', check=False)
    assert "node 1 started a real mpirun" in result.stderr


def test_a_node_that_calls_after_the_launch_is_named(pool):
    pool.head.run("mkfifo launched")
    result = submit(pool, "[ $MUSTER_NODE = 0 ] || read <launched\nmpirun -n 1 sh -c 'echo >launched'")
    assert "node 1 called mpirun after node 0's call had launched" in result.stderr


def submit_starter(hosts, text, **options):
    hosts.write("starter.sub", "universe = parallel\nexecutable = mpirun\nmachine_count = 2\nrequest_cpus = 2\n"
                               f"output = starter.out\n{text}\n")
    return hosts.head.run("umask 077; muster submit --wait starter.sub >/dev/null && sort starter.out", **options)


def test_fewer_ranks_than_cpus_use_every_reserved_host(pool):
    pool.write("show", "#!/bin/sh\necho $(hostname) $OMP_NUM_THREADS\n", mode=0o755)
    assert sorted(submit(pool, "mpirun -np $_CONDOR_NPROCS ./show").lines) == ["node1 2", "node2 2"]
    assert submit_starter(pool, "arguments = -np 2 show\nqueue").lines == ["node1 2", "node2 2"]
    assert submit_starter(pool, "arguments = -genvall -np 2 show\nqueue").lines == ["node1 2", "node2 2"]
    assert submit_starter(pool, "arguments = -np 2 --map-by slot show\nqueue").lines == ["node1 1", "node1 1"]


def test_a_default_host_file_yields_to_the_reservation(pool):
    hosts = pool.write("elsewhere", "head\n")
    text = f"arguments = -np 2 hostname\nenvironment = OMPI_MCA_orte_default_hostfile={hosts}\nqueue"
    assert submit_starter(pool, text).lines == ["node1", "node2"]


def test_a_job_has_its_submitters_umask(pool):
    assert submit_starter(pool, 'arguments = "-n 1 sh -c umask"\nqueue').lines == ["0077"]
    assert (pool.work / "starter.out").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("text, message", [
    ("arguments = echo $(Item)\nqueue in (x, y)", "proc 1 has another executable or other arguments"),
    ("arguments = -np 5 echo\nqueue", "asks for 5 ranks, and the job reserves 4 CPUs"),
])
def test_a_starter_that_cannot_work_is_refused_at_submit(pool, text, message):
    result = submit_starter(pool, text, check=False)
    assert result.returncode == 2 and message in result.stderr
