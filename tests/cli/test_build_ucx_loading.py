"""How the UCX probe gets into a process, and which processes it stays out of.

Debian's MPI has no RPATH, so a small library with one stands in for an MPI from Spack or conda.
tests/optin/test_ucx_of_open_mpi_5.py runs real ones.
"""

import re
import shutil
from pathlib import Path

import pytest

from builds import require
from support import BUILD, ROOT, UCX, run

LIB = BUILD / "ci/probe/ucx/lib"
CHECK = LIB / "check"
BY_PATH = {"LD_LIBRARY_PATH": str(LIB)}
BY_AUDIT = {"LD_AUDIT": str(LIB / "audit.so")}


def compile_library(path, text, *flags):
    path.with_suffix(".c").write_text(text)
    result = run(["cc", "-shared", "-fPIC", path.with_suffix(".c"), "-o", path, *flags])
    assert result.code == 0, result.err
    return path


def make_mpi(folder, ucx, *flags):
    libraries = [ucx / f"libuc{letter}.so.0" for letter in "pts"]
    linking = ["-Wl,--no-as-needed", *libraries, f"-Wl,-rpath,{ucx}", *flags]
    return compile_library(folder / "libuser.so", "int unused;\n", *linking)


@pytest.fixture(scope="module")
def own_ucx():
    require("ucx")
    return Path(re.search(r"=> (.*)/libuct\.so", run(["ldd", LIB / "libucp.so.0"]).out)[1])


@pytest.fixture
def other_ucx(own_ucx, tmp_path):
    for letter in "ptsm":
        shutil.copy(own_ucx / f"libuc{letter}.so.0", tmp_path)
    return tmp_path


def test_auditing_gets_past_an_rpath_which_the_library_path_does_not(own_ucx, tmp_path):
    mpi = make_mpi(tmp_path, own_ucx, "-Wl,--disable-new-dtags")
    beaten = run([CHECK, mpi], BY_PATH)
    assert beaten.code == 1 and "not the patched one" in beaten.err
    preloaded = compile_library(tmp_path / "libown.so", "int unused;\n")
    result = run([CHECK, mpi], BY_AUDIT | {"LD_PRELOAD": str(preloaded)})
    assert (result.code, result.err) == (0, "")


def test_auditing_leaves_another_ucx_and_other_programs_alone(other_ucx):
    mpi = make_mpi(other_ucx, other_ucx, "-Wl,--disable-new-dtags")
    assert "not the patched one" in run([CHECK, mpi], BY_AUDIT).err
    result = run(["cat", "/proc/self/maps"], BY_AUDIT)
    assert result.err == "" and "audit.so" in result.out and "libuc" not in result.out


def test_the_probe_on_top_of_another_ucx_stops_the_program(other_ucx):
    mpi = make_mpi(other_ucx, other_ucx, "-Wl,--enable-new-dtags")
    result = run([CHECK, mpi], BY_PATH)
    (message,) = result.err.splitlines()
    assert result.code == 77 and f"not for {other_ucx}/libuc" in message
    advice = run([CHECK, mpi], BY_PATH | {"MATCHBENCH_CALLER": "driver"}).err
    assert "--mpicc" in advice and "build-probe" not in advice


def test_a_library_with_the_symbol_but_no_hooks_fails_the_check(own_ucx, tmp_path):
    flags = ["-Wl,-soname,libucp.so.0,--no-as-needed", tmp_path / "libucq.so.0"]
    renamed = (own_ucx / "libucp.so.0").read_bytes().replace(b"libucp.so.0\0", b"libucq.so.0\0")
    (tmp_path / "libucq.so.0").write_bytes(renamed)
    compile_library(tmp_path / "libucp.so.0", "long ucp_matchbench_probe[64];\n", *flags)
    result = run([CHECK, "libucp.so.0"], {"LD_LIBRARY_PATH": str(tmp_path)})
    assert result.code == 1 and "no hooks" in result.err


def test_mpirun_gives_the_probe_to_a_rank_that_does_not_inherit_it():
    """The program is one that mpirun finds only in the working folder."""
    elsewhere = ["-x", "LD_LIBRARY_PATH=/as/on/another/host", "--wdir", LIB]
    result = UCX.launch(1, *elsewhere, "check", "libucp.so.0")
    assert result.code == 0, result.err
    without_agent = UCX.using(OMPI_MCA_orte_fork_agent="env")
    assert "not the patched one" in without_agent.launch(1, *elsewhere, CHECK, "libucp.so.0").err


def test_a_loader_that_would_slow_down_every_call_is_recognised(tmp_path):
    """An auditor that asks to see each call gets from any glibc what an older one always does."""
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/check").symlink_to(CHECK)
    hooks = (
        "unsigned la_version(unsigned version) { return version; }\n"
        "void la_x86_64_gnu_pltenter(void) {}\nvoid la_aarch64_gnu_pltenter(void) {}\n"
    )
    compile_library(tmp_path / "lib/audit.so", hooks)
    ask = ["bash", "-c", '. "$0" && auditing_is_free "$1"', ROOT / "scripts/lib/ucx-loading.sh"]
    assert [run([*ask, stage]).code for stage in (LIB.parent, tmp_path)] == [0, 1]
