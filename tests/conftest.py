"""Lets tests run side by side under pytest-xdist, apart from those marked `exclusive`."""

import fcntl
import os

import pytest

import support


def pytest_configure(config):
    config.addinivalue_line("markers", "exclusive: runs alone, with ranks that do not yield")


def pytest_collection_modifyitems(items):
    """Exclusive tests come last and together, because each first waits for the others to end."""
    items.sort(key=lambda item: item.get_closest_marker("exclusive") is not None)


@pytest.fixture(autouse=True)
def share_the_cpus(request, tmp_path_factory, monkeypatch):
    if "PYTEST_XDIST_WORKER" not in os.environ:
        yield
        return
    exclusive = request.node.get_closest_marker("exclusive") is not None
    if not exclusive:
        # A rank that spins would hold the CPU that its peer needs for a whole time slice.
        monkeypatch.setitem(support.LAUNCH_SETTINGS, "OMPI_MCA_mpi_yield_when_idle", "1")
    common = tmp_path_factory.getbasetemp().parent
    with (common / "cpus.lock").open("w") as cpus:
        # Without the queue, a stream of sharing tests could keep an exclusive one waiting.
        with support.locked(common / "queue.lock"):
            fcntl.flock(cpus, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
