"""A job's threads, cores and GPUs are those that it asked for."""

import ctypes.util
import os
import re
import shutil

import pytest

from harness import REPOSITORY, need_program, skip
from pools import GATED, Pool, pool_of

CPUS = len(os.sched_getaffinity(0))
two_cpus = pytest.mark.skipif(CPUS < 2, reason="it needs two real CPUs")


@pytest.fixture
def threads(mpi_program):
    return mpi_program("threads", None, ["-fopenmp"])


def output_of(pool, script, *lines):
    pool("submit", "--wait", pool.job_file(script, "output = out", *lines))
    return pool.read("out").splitlines()


def test_openmp_gets_the_request_unless_the_user_says_otherwise(local, threads):
    pool = pool_of(local, "cpus = 8")
    for cpus in (1, 3, 8):
        assert output_of(pool, f"{threads} openmp", f"request_cpus = {cpus}") == [str(cpus)]
    assert output_of(pool, f"{threads} openmp", "environment = OMP_NUM_THREADS=5") == ["5"]
    assert output_of(pool, f"mpirun -np 2 {threads} openmp", "request_cpus = 6") == ["3", "3"]


@two_cpus
def test_openblas_gets_the_request(local):
    library = ctypes.util.find_library("openblas") or skip("OpenBLAS is missing: run scripts/install-deps --peers")
    local.write("multiply.py", f"""
import os
from ctypes import CDLL, c_double
a, c = (c_double * 250000)(), (c_double * 250000)()
CDLL("{library}").cblas_dgemm(101, 111, 111, 500, 500, 500, c_double(1), a, 500, a, 500, c_double(0), c, 500)
print(len(os.listdir("/proc/self/task")))
""")
    pool = pool_of(local)
    for cpus in (1, 2):
        assert output_of(pool, "/usr/bin/python3 multiply.py", f"request_cpus = {cpus}") == [str(cpus)]
    # With no reservation, only the variable holds it back.
    assert pool("run", "-n", "1", "-c", "1", "--bind-to", "none", "/usr/bin/python3", "multiply.py",
                env={"MUSTER_POOL": local.work / "none"}).lines == ["1"]


def test_itk_gets_the_request(local):
    need_program("transformix")
    local.write("in.raw", "x" * 512 * 512)
    local.write("in.mhd", "NDims = 2\nDimSize = 512 512\nElementType = MET_UCHAR\nElementDataFile = in.raw\n")
    local.write("shift.txt", "".join(f"({line})\n" for line in [
        'Transform "TranslationTransform"', "NumberOfParameters 2", "TransformParameters 1.5 1.5",
        "FixedImageDimension 2", "MovingImageDimension 2", "Size 512 512", "Index 0 0", "Spacing 1 1", "Origin 0 0",
        "Direction 1 0 0 1"]))
    # Its result fills a pipe, so it stands still while its workers are counted. The first thread only waits for them.
    script = """rm -f result.*; mkfifo result.raw; transformix -in in.mhd -tp shift.txt -out . >/dev/null &
        { echo $(($(ls /proc/$!/task | wc -l) - 1)); cat >/dev/null; } <result.raw; wait $!"""
    pool = pool_of(local, "cpus = 8")
    for cpus in (1, 4, 8):
        assert output_of(pool, script, f"request_cpus = {cpus}") == [str(cpus)]


@two_cpus
def test_the_hybrid_example_reports_disjoint_cores(local, mpi_program):
    shutil.copy(mpi_program("hybrid", "ompi4", ["-fopenmp"]), local.work)
    pool = pool_of(local)
    each = min(CPUS // 2, 2)
    example = (REPOSITORY / "examples/hybrid.sub").read_text()
    local.write("hybrid.sub", example.replace("request_cpus = 2", f"request_cpus = {each}"))
    pool("submit", "--wait", "hybrid.sub")
    ranks = re.findall(r"(\d+) threads on CPUs (.*)", pool.read("hybrid.out"))
    assert [int(count) for count, _ in ranks] == [each, each]
    assert len({cpu for _, cpus in ranks for cpu in cpus.split()}) == 2 * each


def test_the_matlab_example_is_told_its_cpus(local):
    """A script stands in for MATLAB, which needs a licence."""
    for name in ("matlab.sub", "matlab_job.m"):
        shutil.copy(REPOSITORY / "examples" / name, local.work)
    local.write("matlab", '#!/bin/sh\nprintenv "$(grep -o "MUSTER_[A-Z]*" "$2.m" | tail -1)"\n', mode=0o755)
    pool = pool_of(local, "cpus = 8")
    local.run('PATH="$PWD:$PATH" muster submit --wait matlab.sub')
    assert pool.read("matlab.out") == "4\n"


@two_cpus
def test_a_hog_gets_one_core_and_not_its_neighbours(local, threads):
    pool = pool_of(local)
    wait = "echo >> started; until test $(wc -l < started) = 2; do sleep 0.01; done"
    jobs = {name: pool.submit(f"{wait}; exec {threads} hog {count} 1.5", f"output = {name}", f"log = {name}.log")
            for name, count in [("hog", 16), ("neighbour", 1)]}
    for job in jobs.values():
        pool("wait", job)
    (*hog_cpus, hog_seconds), (*other_cpus, _) = (pool.read(name).split() for name in jobs)
    assert len(hog_cpus) == len(other_cpus) == 1 and hog_cpus != other_cpus
    hog = pool.ads("history", jobs["hog"])[0]
    assert hog["RemoteUserCpu"] + hog["RemoteSysCpu"] == pytest.approx(float(hog_seconds), abs=0.25)
    assert hog["CpusUsage"] <= 1.01 and hog["MusterPeakThreads"] == 16 and hog["MusterCpuWaitTime"] > 5
    verdict = "16 busy threads shared 1 CPU: set request_cpus = 16"
    assert verdict in pool("history", jobs["hog"]).stdout and verdict in pool.read("hog.log")
    said = pool("history", jobs["neighbour"]).stdout
    assert "1 busy at the peak" in said and "advice" not in said


@two_cpus
def test_a_rank_that_widens_its_affinity_is_put_back(local):
    pool = pool_of(local)
    script = """mask() { taskset -cp $$ | sed 's/.* //'; }
        taskset -cp 0-1023 $$ | sed -n '2s/.* //p'
        until test $(mask) = $MUSTER_CPU_LIST; do sleep 0.05; done; mask"""
    widened, last = output_of(pool, script)
    assert widened != last and last.isdigit()
    assert pool.values("history", "MusterThreadsPutBack > 0") == ["true"]
    assert "by affinity with sampling" in pool("status").stdout


def test_visible_cpus_change_what_programs_count(local, threads):
    script = f"{threads} count; /usr/bin/python3 -I -c 'import os; print(os.cpu_count())'"
    real = os.cpu_count()
    assert Pool(local)("run", "-n", "1", "-c", "1", "--visible-cpus", "sh", "-c", script).lines == ["1 1", "1"]
    pool = pool_of(local, f"cpus = {real + 1}")
    assert output_of(pool, script) == [f"{real} {real}", str(real)]
    more = [f"request_cpus = {real + 1}", "+MusterVisibleCpus = true"]
    assert output_of(pool, f"{threads} count", *more) == [f"{real + 1} {real + 1}"]
    assert "true or false" in pool.fails(2, "submit", pool.job_file("true", '+MusterVisibleCpus = "yes"'))


def test_a_slurm_jobs_slot_wide_count_is_divided(local):
    def counts(value):
        outer = {"SLURM_CPUS_ON_NODE": "8", "OMP_NUM_THREADS": value}
        command = "muster run -n 2 -c 1 --oversubscribe -x OMP_NUM_THREADS printenv OMP_NUM_THREADS 2>&1"
        return local.run(command, env=outer).lines

    assert counts("8") == ["1", "1"]
    assert counts("3") == ["3", "3"]


def test_an_admin_adds_thread_variables(local):
    pool = pool_of(local, "cpus = 8", top='thread_variables = ["SOLVER_THREADS"]')
    show = "printenv SOLVER_THREADS"
    assert output_of(pool, f"{show}; mpirun -np 2 {show}", "request_cpus = 6") == ["6", "3", "3"]
    assert output_of(pool, show, "environment = SOLVER_THREADS=7") == ["7"]
    assert pool("run", "-n", "1", "-c", "4", *show.split()).lines == ["4"]
    pool("submit", "--wait", pool.job_file(show, "getenv = true", "output = out"), env={"SOLVER_THREADS": "64"})
    assert pool.read("out") == "1\n"
    local.write("bad.toml", 'thread_variables = ["A B"]\n')
    assert "bad.toml:1" in Pool(local).fails(2, "pool", "up", "--config", "bad.toml")


def test_gpus_are_disjoint_split_on_request_and_otherwise_hidden(local):
    pool = pool_of(local, "cpus = 8", 'gpus = ["GPU-a", "5", "GPU-c"]')
    show = "echo $CUDA_VISIBLE_DEVICES/$ROCR_VISIBLE_DEVICES/$HIP_VISIBLE_DEVICES/$ZE_AFFINITY_MASK"
    assert sorted(pool("run", "-n", "2", "--gpus-per-rank", "1", "sh", "-c", show).lines) == [
        "5/5/0/5", "GPU-a/GPU-a/0/9999"]
    hidden = "printenv CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ZE_AFFINITY_MASK"
    assert output_of(pool, hidden, "environment = ROCR_VISIBLE_DEVICES=0") == ["", "", "", "9999"]
    assert pool("run", "-n", "1", *hidden.split(), env={"CUDA_VISIBLE_DEVICES": "0"}).lines == ["", "", "", "9999"]

    script = f"echo $CUDA_VISIBLE_DEVICES >> gpus; {GATED}"
    jobs = [pool.submit(script, f"request_gpus = {count}") for count in (2, 1, 1)]
    assert sorted(",".join(pool.await_lines("gpus", 2)).split(",")) == ["5", "GPU-a", "GPU-c"]
    assert pool.ads("queue", jobs[2])[0]["JobStatus"] == 1
    pool.open_gate()
    pool("wait", jobs[2])


def test_calls_in_a_job_choose_among_its_gpus(local):
    pool = pool_of(local, "cpus = 2", 'gpus = ["5", "7"]')
    show = "printenv CUDA_VISIBLE_DEVICES"
    meet = "touch at.$CUDA_VISIBLE_DEVICES; until [ -e at.5 -a -e at.7 ]; do sleep 0.05; done"
    script = f"""mpirun -n 1 {show}; CUDA_VISIBLE_DEVICES=7 mpirun -n 1 -gpus-per-proc 1 {show}
        mpirun -n 1 -x CUDA_VISIBLE_DEVICES=0 {show}; CUDA_VISIBLE_DEVICES=3 mpirun -n 1 true; echo $?
        for call in 1 2; do mpirun -n 1 -gpus-per-proc 1 sh -c '{meet}' & done; wait"""
    pool("wait", pool.submit(script, "request_cpus = 2", "request_gpus = 2", "output = out"))
    assert pool.read("out").split() == ["5,7", "7", "5", "2"]
    assert pool("run", "-n", "1", "--gpus-per-rank", "2", "sh", "-c",
                f"mpirun -n 1 -genvnone -genv CUDA_VISIBLE_DEVICES 7 {show}").lines == ["7"]
    pool("wait", pool.submit(f"mpirun -n 1 {show}", "output = out"))
    assert pool.read("out") == "\n"


@pytest.mark.parametrize("devices, declared, expected", [
    (["NVIDIA H200, 9.0, 143771"] * 2, "", 'DeviceName == "NVIDIA H200" && Capability == 9.0 && '
                                           "GlobalMemoryMb == 143771 && MaxSupportedVersion == 12040"),
    (["NVIDIA H200, 9.0, 143771", "Tesla T4, 7.5, 15360"], "", "isUndefined(Capability) && GlobalMemoryMb == 15360"),
    (["NVIDIA GB10, 12.1, [N/A]"], "", "isUndefined(GlobalMemoryMb) && Capability == 12.1"),
    (["Tesla T4, 7.5, 15360"], "gpu_attributes = { GlobalMemoryMb = 8000 }",
     "Capability == 7.5 && GlobalMemoryMb == 8000"),
])
def test_gpus_are_described_by_nvidia_smi(local, devices, declared, expected):
    table = "\n".join(devices)
    stand_in = local.write("bin/nvidia-smi", f'#!/bin/sh\ncase $1 in --query-gpu*) echo "{table}";;\n'
                                             '*) echo "CUDA Version      : 12.4";; esac\n', 0o755)
    local.env["CUDA_VISIBLE_DEVICES"] = "0"
    local.env["PATH"] = f"{stand_in.parent}:{local.run('echo $PATH').stdout.strip()}"
    pool = pool_of(local, "cpus = 1", declared)
    pool("wait", pool.submit("true", "request_gpus = 1", f"require_gpus = {expected}"))
