"""Real applications give across hosts what they give under mpirun."""

import itertools
import re

import pytest

from harness import need_program

MELT = """\
lattice fcc 0.8
region box block 0 6 0 6 0 6
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 2.0 1234 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
thermo_style custom step temp pe
thermo 25
run 50
"""

ARGON = """\
[ defaults ]
1 2 no 1.0 1.0
[ atomtypes ]
AR 18 39.948 0.0 A 0.34 0.99
[ moleculetype ]
AR 1
[ atoms ]
1 AR 1 AR AR 1 0.0
[ system ]
argon
[ molecules ]
AR 1000
"""


@pytest.fixture(scope="module")
def hosts(module_cluster):
    return module_cluster(2)


def under_both(hosts, command):
    """What a shell command that holds MPIRUN prints, with Open MPI's and with Muster's."""
    theirs = f"{need_program('mpirun.openmpi')} --bind-to none --mca mpi_yield_when_idle 1 -x OMP_NUM_THREADS=1"
    return [hosts.head.run(command.replace("MPIRUN", f"{launcher} -H node1:2,node2:2 -np 4")).stdout
            for launcher in (theirs, "muster-mpirun")]


def test_lammps(hosts):
    hosts.write("melt.in", MELT)
    theirs, ours = (re.findall(r"(?m)^ +\d+ +[\d.]+ +-[\d.]+ *$|on 4 procs", printed)
                    for printed in under_both(hosts, f"MPIRUN {need_program('lmp')} -log none <melt.in"))
    assert len(ours) == 4 and ours == theirs


def test_gromacs(hosts):
    atoms = [f"{n:5}AR      AR{n:5}" + "".join(f"{0.4 * step:8.3f}" for step in place)
             for n, place in enumerate(itertools.product(range(10), repeat=3), 1)]
    hosts.write("conf.gro", "\n".join(["argon", "1000", *atoms, "4 4 4", ""]))
    hosts.write("topol.top", ARGON)
    hosts.write("grompp.mdp", "nsteps = 20\ngen-vel = yes\ngen-temp = 100\ngen-seed = 7\n")
    hosts.head.run([need_program("gmx"), "grompp"])
    theirs, ours = under_both(hosts, f"MPIRUN {need_program('gmx_mpi')} mdrun -reprod -ntomp 1 -pin off && "
                                     "grep 'MPI processes' md.log && cat confout.gro")
    assert "Using 4 MPI processes" in ours and ours == theirs


def test_hpc_challenge(hosts):
    # HPL's input is positional: two title lines, then the first word of each line.
    settings = "HPL.out 8 1 200 1 40 0 1 2 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 200 0 40"
    hosts.write("hpccinf.txt", "\n".join(["-", "-", *settings.split(), ""]))
    verdicts = "^(Success|CommWorldProcs|HPL_RnormI|PTRANS_residual|MPIRandomAccess_Errors)="
    theirs, ours = under_both(hosts, f"rm -f hpccoutf.txt; MPIRUN {need_program('hpcc')}; "
                                     f"grep -E '{verdicts}' hpccoutf.txt")
    assert {"Success=1", "CommWorldProcs=4"} <= set(ours.split()) and ours == theirs


def test_mpi4py_futures_spawn_their_workers(hosts):
    pytest.importorskip("mpi4py")
    hosts.write("squares.py", """\
from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor

def square(number):
    return number * number, MPI.COMM_WORLD.size

if __name__ == "__main__":
    with MPIPoolExecutor() as workers:
        print(list(workers.map(square, range(3))))
""")
    result = hosts.head.run(["muster-mpirun", "-H", "node1:2,node2:2", "-np", "1", "/usr/bin/python3", "squares.py"])
    assert result.lines == ["[(0, 3), (1, 3), (4, 3)]"]
