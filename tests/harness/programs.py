"""Installs Muster, and compiles the programs that tests launch."""

import contextlib
import os
import shutil
from pathlib import Path

from .support import REPOSITORY, call, need_program, peer, public_folder

BUILD = Path(os.environ.get("MUSTER_BUILD", REPOSITORY / "build")).resolve()
MPIS = ("ompi4", "ompi5", "mpich4", "mpich5")
DEBIAN_SUFFIXES = {"ompi4": "openmpi", "mpich4": "mpich"}
# The wrappers from conda-forge would otherwise ask for its own compilers.
SYSTEM_COMPILERS = {"OMPI_CC": "gcc", "MPICH_CC": "gcc", "OMPI_FC": "gfortran", "MPICH_FC": "gfortran"}


def install_muster(folder):
    if ready := os.environ.get("MUSTER_PREFIX"):
        return Path(ready).resolve()
    prefix = folder / "prefix"
    try:
        call("cmake", "--install", BUILD, "--prefix", prefix)
    except RuntimeError as error:
        raise RuntimeError(f"{error}Build everything, or set MUSTER_PREFIX to a partly built folder.") from None
    return prefix


@contextlib.contextmanager
def installed_muster():
    """For programs other than pytest: the prefix, and a public folder that lasts as long."""
    folder = public_folder()
    try:
        yield install_muster(folder), folder
    finally:
        shutil.rmtree(folder)


def copy_muster(prefix, host, folder):
    """Installs it again in one of a host's private folders."""
    for part in ("bin", "libexec"):
        shutil.copytree(prefix / part, host.path(folder) / part, symlinks=True)
    return folder


def copy_examples(host, folder):
    """Makes a folder like the top of the source tree, where the manual's commands start."""
    for example in (REPOSITORY / "examples").iterdir():
        host.write(f"{folder}/examples/{example.name}", example.read_bytes())
    return host.work / folder


def mpi_tool(name, mpi):
    """The path of an MPI library's mpicc, mpifort or mpirun."""
    return need_program(f"{name}.{DEBIAN_SUFFIXES[mpi]}") if mpi in DEBIAN_SUFFIXES else peer(f"{mpi}/bin/{name}")


def find_source(name):
    for folder in ("examples", "tests/programs"):
        for suffix in ("", ".c", ".f90"):
            if (source := REPOSITORY / folder / f"{name}{suffix}").is_file():
                return source
    raise FileNotFoundError(f"no program called {name} in examples or tests/programs")


def compile_program(folder, name, mpi="ompi4", flags=()):
    source = find_source(name)
    program = folder / (mpi or "plain") / source.stem
    if not program.exists():
        compiler = mpi_tool("mpicc" if source.suffix == ".c" else "mpifort", mpi) if mpi else need_program("cc")
        library_path = [f"-Wl,-rpath,{peer(f'{mpi}/lib')}"] if mpi and mpi not in DEBIAN_SUFFIXES else []
        program.parent.mkdir(exist_ok=True)
        program.parent.chmod(0o755)
        call(compiler, source, "-o", program, *library_path, *flags, env=SYSTEM_COMPILERS)
    return program
