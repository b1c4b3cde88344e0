"""Chooses the quick run's tests, and lets tests run side by side under pytest-xdist."""

import fcntl
import os

import pytest

import builds
import support

MARKS = [
    "exclusive: runs alone, with ranks that do not yield; the quick run leaves it out",
    "slow: takes more than about 2 s, so the quick run leaves it out",
    "sampled: has many like cases, of which the quick run takes the first and the last",
]


def pytest_configure(config):
    for mark in MARKS:
        config.addinivalue_line("markers", mark)


def has_mark(item, name):
    return item.get_closest_marker(name) is not None


def choose_quick(items):
    cases_of = {}
    for item in items:
        if not has_mark(item, "slow") and not has_mark(item, "exclusive"):
            cases_of.setdefault((item.path, item.originalname), []).append(item)
    chosen = set()
    for cases in cases_of.values():
        chosen.update([cases[0], cases[-1]] if has_mark(cases[0], "sampled") else cases)
    return chosen


def pytest_collection_modifyitems(config, items):
    if builds.QUICK:
        chosen = choose_quick(items)
        config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
        items[:] = [item for item in items if item in chosen]
    # Exclusive tests come last and together, because each first waits for the others to end.
    items.sort(key=lambda item: has_mark(item, "exclusive"))


@pytest.fixture(autouse=True)
def share_the_cpus(request, tmp_path_factory, monkeypatch):
    if "PYTEST_XDIST_WORKER" not in os.environ:
        yield
        return
    exclusive = has_mark(request.node, "exclusive")
    if not exclusive:
        # A rank that spins would hold the CPU that its peer needs for a whole time slice.
        monkeypatch.setitem(support.LAUNCH_SETTINGS, "OMPI_MCA_mpi_yield_when_idle", "1")
    common = tmp_path_factory.getbasetemp().parent
    with (common / "cpus.lock").open("w") as cpus:
        # Without the queue, a stream of sharing tests could keep an exclusive one waiting.
        with builds.locked(common / "queue.lock"):
            fcntl.flock(cpus, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield


@pytest.fixture(scope="session")
def cluster():
    """Its tests belong to the xdist group "cluster"."""
    if os.geteuid() != 0:
        pytest.skip("a cluster's namespaces need root")
    from cluster import start_cluster  # it imports the driver

    with start_cluster() as started:
        yield started
