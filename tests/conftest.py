"""The fixtures that tests/harness/__init__.py describes."""

import contextlib
import functools
import os
import shutil

import pytest

from harness.cluster import Cluster, can_make_hosts
from harness.host import PlainHost
from harness.programs import compile_program, install_muster
from harness.support import public_folder


@pytest.fixture(scope="session")
def session_folder():
    folder = public_folder()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def prefix(session_folder):
    return install_muster(session_folder)


@pytest.fixture(scope="session")
def mpi_program(session_folder):
    return functools.partial(compile_program, session_folder)


def cluster_maker(prefix):
    with contextlib.ExitStack() as stack:
        yield lambda *shape, **options: stack.enter_context(contextlib.closing(Cluster(prefix, *shape, **options)))


@pytest.fixture
def cluster(prefix):
    yield from cluster_maker(prefix)


@pytest.fixture(scope="module")
def module_cluster(prefix):
    for make in cluster_maker(prefix):
        yield functools.cache(make)


@pytest.fixture
def local(prefix, cluster):
    with contextlib.ExitStack() as stack:
        host = cluster(0).head if can_make_hosts() else stack.enter_context(contextlib.closing(PlainHost(prefix)))
        host.env["MUSTER_POOL"] = host.account.home / "pool"
        yield host


def fail_skips_in_ci(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"nothing may skip when CI=true: {report.longrepr[2]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    fail_skips_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_skips_in_ci((yield).get_result())
