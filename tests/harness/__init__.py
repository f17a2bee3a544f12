"""Real hosts for tests of whole programs. Run them with `/usr/bin/python3 -m pytest tests/system`.

    def test_hello(cluster, mpi_program):
        hosts = cluster(2)                          # head, node1 and node2
        hello = mpi_program("mpihello", "ompi4")
        result = hosts.head.run(["muster", "run", "-H", "node1,node2", hello])
        assert len(result.lines) == 2
        hosts.assert_clean()

Fixtures (tests/conftest.py)
    cluster(N, private=[FOLDER...])   New hosts, for this test. Each has its own network, hostname, /etc, /dev/shm,
                                      /tmp, /run, sshd, and an empty copy of each `private` folder. Needs root.
    module_cluster(N)                 The same, kept for the whole file: for tests that change nothing on the hosts.
    local                             One Host: this machine alone, with a private home and MUSTER_POOL. Needs no root.
    mpi_program(NAME, MPI="ompi4")    The path of examples/NAME.c or tests/programs/NAME.c (or .f90), compiled once
                                      with ompi4, ompi5, mpich4 or mpich5, or with plain cc if MPI is None.
    prefix                            Where Muster is installed. Its bin is first on PATH, except in ssh logins.

A Cluster has
    head, nodes, hosts, ["node1"]     Its Hosts.
    work, write(NAME, TEXT, mode=)    The shared folder where commands start, and a way to put alice's files there.
    alice, bob                        Accounts (name, uid, home), each with an ssh key and known_hosts for every host.
    cut(HOST), mend(HOST)             Take a host's cable out of the switch, and put it back.
    with firewall(HOSTS):             The switch drops all that these hosts send to each other.
    add_network("10.88.0", HOSTS)     A second network. Returns each host's address on it, by name.
    processes(), litter()             Those of every host. assert_clean() waits until both are empty.

A Host has
    name, address, work, write(...)
    run(COMMAND, check=True, user="alice", env={}, cwd=, input=, timeout=60)
                                      COMMAND is a list, or text for bash. `user` may be "bob" or "root". None in `env`
                                      unsets. Returns a Result: returncode, stdout, stderr, lines.
    start(COMMAND, ...)               The same in the background: pid, stdout, stderr, running, send_signal(), wait().
                                      With input=PIPE, also send() and close_input().
    processes(), litter()             Live processes that tests caused (pid, uid, name, arguments), and files in
                                      /dev/shm and /tmp. A pid means the same on every host and to the test.
    path("/tmp/x")                    Where the test finds one of the host's own files.
    add_bridge("docker0", "172.17.0.1/16"), configure_sshd(LINE...), set_shell(USER, SHELL), assert_clean()

starters.py launches one program through each of Muster's starters. virtual.py boots a machine with systemd.

From this package: wait_until(CONDITION), skip(WHY), need_program(NAME), peer("ompi5/bin/mpirun"), MPIS, REPOSITORY.

Environment
    MUSTER_BUILD    The build folder to install from (./build).
    MUSTER_PREFIX   A world-readable tree to test as it is, instead; a partly built build folder will do.
    MUSTER_PEERS    Where scripts/install-deps --peers put other MPIs and HTCondor (/var/tmp/muster-peers).
    CI=true         A test that would skip fails.

The accounts and namespaces exist only inside the hosts, and have no names outside, so runs do not meet. A janitor
process removes them even if the tests are killed.
"""

from .cluster import Cluster
from .commands import PIPE, Result, Running
from .host import Account, Host
from .programs import MPIS
from .support import REPOSITORY, need_program, peer, skip, wait_until

__all__ = ["Account", "Cluster", "Host", "MPIS", "PIPE", "REPOSITORY", "Result", "Running", "need_program", "peer",
           "skip", "wait_until"]
