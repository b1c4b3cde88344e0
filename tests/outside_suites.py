"""Other people's tests of MPI, fetched when the tests run."""

import shutil
import sys
import tarfile

from builds import locked
from support import BUILD, ROOT, run

MPI4PY = "mpi4py-4.1.0"
SELECTION = ["p2p", "test_request", "test_status", "threads", "test_cco"]


def write_hpcc_input(folder):
    shutil.copy(ROOT / "tests/data/hpccinf.txt", folder)


def fetch_mpi4py():
    with locked(BUILD / "mpi4py.lock"):
        return _fetch_mpi4py()


def _fetch_mpi4py():
    """Its wheel, which works with any Open MPI, and the tests from its source archive."""
    home = BUILD / "mpi4py"
    main = home / MPI4PY / "test/main.py"
    if not main.exists():
        wanted = MPI4PY.replace("-", "==")
        pip = [sys.executable, "-m", "pip"]
        for command in (
            [
                *pip,
                "install",
                "--upgrade",
                "--only-binary",
                ":all:",
                "--target",
                home / "site",
                wanted,
            ],
            [*pip, "download", "--no-deps", "--no-binary", "mpi4py", "--dest", home, wanted],
        ):
            result = run(command, limit=600)
            assert result.code == 0, result.err
        with tarfile.open(home / f"{MPI4PY}.tar.gz") as archive:
            archive.extractall(home, filter="data")
    return main, home / "site"


def assert_mpi4py_passes(stack, engine, with_numpy=False):
    main, site = fetch_mpi4py()
    stack = stack.on_engine(engine).using(PYTHONPATH=str(site), OMPI_MCA_pml_ob1_match_probe="time")
    # An engine that the library does not know stops it, which shows that the plugin is in the way.
    hello = [sys.executable, "-c", "import mpi4py.MPI"]
    assert stack.on_engine("").using(MATCHBENCH_ENGINE="unknown").launch(1, *hello).code == 2
    selection = [word for pattern in SELECTION for word in ("-i", pattern)]
    if not with_numpy:
        # The same tests again on NumPy's buffers take twice as long, and send the same messages.
        selection.append("--no-numpy")
    result = stack.launch(2, sys.executable, main, "-q", *selection, limit=600, cwd=main.parent)
    assert result.code == 0, result.err[-4000:]
    counts = [int(line.split()[1]) for line in result.err.splitlines() if line.startswith("Ran ")]
    assert counts and min(counts) > 300
