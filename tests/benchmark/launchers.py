"""The rows of the benchmark. To add one, yield another Launcher."""

import contextlib
from dataclasses import dataclass, field
from typing import Callable

from harness import wait_until
from harness.programs import mpi_tool
from harness.slurm import start_slurm

# The fastest settings found for the peers. Muster runs with its defaults.
TUNED_MPI = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader,tcp",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
    "UCX_MEM_MMAP_HOOK_MODE": "none",  # Or each rank spins for 350 ms while UCX patches libc.
}
TUNED_SSH = "KexAlgorithms curve25519-sha256\n"
PEER_NAMES = {"ompi4": "mpirun 4", "ompi5": "mpirun 5", "mpich5": "Hydra 5"}


@dataclass
class Shape:
    """With no nodes, the ranks run on the head alone."""

    nodes: int
    ranks_per_host: int

    def __str__(self):
        return f"{self.nodes} x {self.ranks_per_host}" if self.nodes else f"this machine alone x {self.ranks_per_host}"

    @property
    def names(self):
        return [f"node{n + 1}" for n in range(self.nodes)] or ["head"]

    @property
    def host_of_each_rank(self):
        return [name for name in self.names for _ in range(self.ranks_per_host)]

    @property
    def ranks(self):
        return len(self.host_of_each_rank)

    @property
    def slots(self):
        return ",".join(f"{name}:{self.ranks_per_host}" for name in self.names)


@dataclass
class Launcher:
    label: str
    mpi: str
    command: Callable  # From a program's path to the command that launches it.
    peer: str = ""  # A short name, if Muster is to be compared with it.
    user: str = "alice"
    env: dict = field(default_factory=dict)
    output_file: str = ""  # Where the ranks' output goes, if not to standard output.
    hello_only: bool = False  # Programs as short as /bin/true can wedge PRRTE's daemons.


def ending_in_program(*words):
    return lambda program: [*words, program]


def peers(hosts, shape, mpi):
    # bob's ssh is tuned, and alice's is not.
    hosts.bob.write(hosts.bob.home / ".ssh/config", TUNED_SSH)
    label = PEER_NAMES[mpi] + (" over ssh" if shape.nodes else "")
    words = [mpi_tool("mpirun", mpi), "-n", shape.ranks, "--bind-to", "none", "--host", shape.slots]
    exports = [word for name in TUNED_MPI for word in ("-x", name)] if mpi.startswith("ompi") else []
    hello_only = mpi == "ompi5" and shape.nodes > 0
    yield Launcher(f"{label}, tuned", mpi, ending_in_program(*words, *exports), PEER_NAMES[mpi], "bob", TUNED_MPI,
                   hello_only=hello_only)
    yield Launcher(f"{label}, as installed", mpi, ending_in_program(*words), hello_only=hello_only)


def warm_prrte(hosts, shape, mpi):
    """PRRTE's daemons, started before the clock. They end with the hosts."""
    if not shape.nodes or not mpi.startswith("ompi"):
        return
    uri = hosts.work / f"dvm-{mpi}"
    daemons = hosts.head.start([mpi_tool("prte", "ompi5"), "--host", shape.slots, "--report-uri", uri], user="bob")
    wait_until(lambda: "DVM ready" in daemons.stdout + daemons.stderr)
    # prun's -x loses variables, its library path would give Open MPI 4 programs version 5, and they need telling
    # that it is a launcher.
    settings = [f"{name}={value}" for name, value in {**TUNED_MPI, "OMPI_MCA_schizo": "^orte"}.items()]
    words = [mpi_tool("prun", "ompi5"), "--dvm-uri", f"file:{uri}", "-n", shape.ranks, "--bind-to", "none",
             "env", "-u", "LD_LIBRARY_PATH", *settings]
    yield Launcher("PRRTE, warm and tuned", mpi, ending_in_program(*words), "PRRTE", "bob", hello_only=True)


def srun(hosts, shape, mpi):
    if not shape.nodes:
        return
    words = ["srun", "--mpi=" + ("pmix" if mpi.startswith("ompi") else "pmi2"), "-N", shape.nodes, "-n", shape.ranks,
             "--ntasks-per-node", shape.ranks_per_host]
    # Open MPI 5's PMIx lacks munge, which Slurm's offers first.
    yield Launcher("srun, tuned", mpi, ending_in_program(*words), "srun", "bob",
                   {**TUNED_MPI, "PMIX_MCA_psec": "native"})


def muster(hosts, shape, mpi):
    no_pool = {"MUSTER_POOL": hosts.work / "no-pool"}
    if not shape.nodes:
        yield Launcher("muster run", mpi, ending_in_program("muster", "run", "-n", shape.ranks), env=no_pool)
        return
    yield Launcher("muster run, cold over ssh", mpi, ending_in_program("muster", "run", "-H", shape.slots), env=no_pool)
    yield Launcher("muster run, on a pool", mpi,
                   ending_in_program("muster", "run", "-N", shape.nodes, "--ppn", shape.ranks_per_host))
    hosts.write("job.sub", "universe = parallel\nexecutable = mpirun\narguments = $(program)\noutput = job.out\n"
                           f"machine_count = {shape.nodes}\nrequest_cpus = {shape.ranks_per_host}\nqueue\n")
    yield Launcher("muster submit --wait", mpi,
                   lambda program: ["muster", "submit", "job.sub", f"program={program}", "--wait"],
                   output_file="job.out")


@contextlib.contextmanager
def services(hosts, shape, with_slurm):
    """What runs before the clock starts."""
    hosts.head.env["MUSTER_POOL"] = hosts.work / "pool"
    if shape.nodes:
        hosts.head.run(["muster", "pool", "up", "-H", shape.slots])
    if shape.nodes and with_slurm:
        start_slurm(hosts, shape.ranks_per_host)
    yield
    if shape.nodes:
        hosts.head.run(["muster", "pool", "down"])
