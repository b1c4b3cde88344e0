"""Open MPI on a UCX that was built without --enable-mt, as HPC-X's default is.

The installation is the system's UCX, with the one function that differs replaced. To run these
tests on a real one, set MATCHBENCH_TEST_UCX_WITHOUT_THREADS to its prefix.
"""

import os
import re
import shutil
from pathlib import Path

import pytest

from driving import QUICK_POINT, matchbench, write_script, write_study
from support import ROOT, STOCK, UCX, assert_refused, run

THREADED = '[[benchmark]]\nname = "halo_lowcost"\noptions = { trials = 1 }\n'
VARIANT = '[[variant]]\nname = "a"\n'
CURE = ["--enable-mt", "hpcx-mt"]
pytestmark = pytest.mark.xdist_group("ucx-without-threads")


@pytest.fixture(scope="module")
def lacking(tmp_path_factory):
    """The variables that select it."""
    if real := os.environ.get("MATCHBENCH_TEST_UCX_WITHOUT_THREADS"):
        return {"LD_LIBRARY_PATH": f"{real}/lib"}
    prefix, tool = tmp_path_factory.mktemp("ucx"), shutil.which("ucx_info")
    (lib := prefix / "lib").mkdir()
    own = Path(re.search(r"libucp\.so\.0 => (\S+)", run(["ldd", tool]).out)[1]).read_bytes()
    (lib / "libucq.so.0").write_bytes(own.replace(b"libucp.so.0\0", b"libucq.so.0\0"))
    words = ["cc", "-shared", "-fPIC", ROOT / "tests/mpi/ucx_without_threads.c"]
    words += ["-o", lib / "libucp.so.0", "-Wl,-soname,libucp.so.0,--no-as-needed"]
    assert run([*words, lib / "libucq.so.0", "-ldl"]).code == 0
    write_script(prefix / "bin/ucx_info", f"{tool} \"$@\" | sed '/ ENABLE_MT /s/1$/0/'")
    return {"LD_LIBRARY_PATH": str(lib)}


def configure(tmp_path, request):
    """A site's own choice of PML, which is in no variable."""
    (tmp_path / "openmpi-mca-params.conf").write_text(f"pml = {request}\n" if request else "")
    return {"OPAL_SYSCONFDIR": str(tmp_path)}


def submit(tmp_path, text, env, *words):
    study = write_study(tmp_path, text)
    return matchbench("submit", study, "--out", tmp_path / "out", "--dry-run", *words, env=env)


def test_open_mpi_turns_it_down_only_for_threads(lacking):
    stack = STOCK.using(**UCX.env, **lacking, OMPI_MCA_pml_ucx_verbose="1")
    assert stack.bench("tagmatch_latency", "-m 8 -i 10").code == 0
    threaded = stack.bench("halo_lowcost", "--trials 1")
    assert threaded.code != 0 and "not support MPI_THREAD_MULTIPLE" in threaded.out + threaded.err


@pytest.mark.slow
def test_doctor_says_so_on_a_host_that_chooses_another_pml(tmp_path, lacking):
    found = matchbench("doctor", env=lacking | configure(tmp_path, "")).out
    (line,) = re.findall(r"^NO   threads .*", found, re.MULTILINE)
    assert all(word in line for word in CURE) and "ob1 on this host" in found


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("site", "variant"),
    [("ucx", ""), ("^ucx", 'probe = "ucx"\n'), ("", 'launcher_args = ["--mca", "pml", "ucx"]\n')],
)
def test_a_job_that_is_sure_to_fail_is_not_queued(tmp_path, lacking, site, variant):
    result = submit(tmp_path, VARIANT + variant + THREADED, lacking | configure(tmp_path, site))
    assert_refused(result, "matchbench", 77, "variant 'a'", "cannot start", *CURE)
    assert result.out == ""


def test_run_refuses_it_before_any_launch(tmp_path, lacking):
    study = write_study(tmp_path, THREADED)
    result = matchbench("run", study, "--out", tmp_path / "out", env=lacking | UCX.env)
    assert_refused(result, "matchbench", 77, *CURE)
    assert not (tmp_path / "out").exists()


def test_a_job_that_may_take_another_pml_is_queued_with_a_warning(tmp_path, lacking):
    result = submit(tmp_path, THREADED, lacking | configure(tmp_path, ""))
    (warning,) = [line for line in result.err.splitlines() if "hpcx-mt" in line]
    assert result.code == 0 and "#SBATCH" in result.out and "another PML" in warning


@pytest.mark.slow
def test_nothing_is_said_without_threads_without_that_pml_or_on_a_whole_ucx(tmp_path, lacking):
    for env, only in [(lacking | UCX.env, "latency"), (lacking, "halo"), (UCX.env, "halo")]:
        result = submit(tmp_path, QUICK_POINT + THREADED, env, "--only", only)
        assert result.code == 0 and "--enable-mt" not in result.err, result.err
