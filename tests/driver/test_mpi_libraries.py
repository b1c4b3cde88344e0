"""MPIs that are more than one libmpi.

As ompi/Makefile.am lays out, Open MPI 6 does its work in libopen_mpi, with libmpi and libmpi_abi
on top. Intel MPI and MPICH have a libmpi_abi too. Small libraries with those names stand in here.
"""

import re
import shutil

import pytest

from driving import run_study, write_script
from profiling import SAMPLED, launch_sampled, profile
from support import BUILD, ROOT, assert_refused, run

COMMAND = 'launches = 1\n[[command]]\nname = "app"\nranks = 1\ncommand = ["{}"]\n'
INSTALLATION = """#include "probe/loading/installed.h"
const char mb_ucx_folder[] = "{ucx}", mb_only_mpi_library[] = "{mpi}";
const mb_build_t mb_libucp_build = {{3, "ucp"}}, mb_libucs_build, mb_libuct_build;
"""


def compile_c(path, *flags, text="int main(void) { return 0; }"):
    path.parent.mkdir(exist_ok=True)
    shared = ["-shared", "-fPIC", f"-Wl,-soname,{path.name}"] if ".so" in path.name else []
    linking = ["-Wl,--no-as-needed", f"-Wl,-rpath,{path.parent}"]
    result = run(["cc", *shared, *linking, *flags, "-o", path, "-x", "c", "-"], typed=text)
    assert result.code == 0, result.err
    return path


def link_program(library):
    return compile_c(library.with_name("app"), library)


@pytest.mark.parametrize("front", ["libmpi.so.40", "libmpi_abi.so.1"])
def test_the_preloaded_ucx_probe_lets_its_own_open_mpi_6_start_and_no_other(tmp_path, front):
    programs = {}
    for name in ("own", "other"):
        core = compile_c(tmp_path / name / "libopen_mpi.so.40")
        programs[name] = link_program(compile_c(core.with_name(front), core))
    sources = [f"-I{ROOT}/src", ROOT / "src/probe/loading/ucx_guard.c"]
    (tmp_path / "libucp.so.0").write_text("ucp")
    installation = INSTALLATION.format(ucx=tmp_path, mpi=tmp_path / "own/libopen_mpi.so.40")
    guard = compile_c(tmp_path / "guard.so", *sources, text=installation)
    own, other = (run([program], {"LD_PRELOAD": str(guard)}) for program in programs.values())
    assert (own.code, own.err) == (0, "")
    assert_refused(other, "matchbench", 77, f"not for {tmp_path}/other/")


def test_a_study_is_not_resumed_on_a_rebuilt_core(tmp_path):
    core = compile_c(tmp_path / "libopen_mpi.so.40", text="int first;")
    linking = f"-Wl,--no-as-needed {core} -Wl,-rpath,{tmp_path}"
    mpicc = write_script(tmp_path / "mpicc", f'exec mpicc.openmpi "$@" {linking}')
    text = COMMAND.format("true")
    text += f'[[variant]]\nname = "a"\nmpicc = "{mpicc}"\nmpirun = "mpirun.openmpi"\n'
    assert run_study(tmp_path, text).code == 0
    compile_c(core, text="int second;")
    result = run_study(tmp_path, text, "--launches", 2)
    assert_refused(result, "matchbench", 2, "must not be mixed", "core library")


def test_a_command_on_another_mpis_standard_abi_is_refused(tmp_path):
    library = compile_c(tmp_path / "other/libmpi_abi.so.1")
    result = run_study(tmp_path, COMMAND.format(link_program(library)), "--dry-run")
    assert_refused(result, "matchbench", 77, f"is linked to {library}")


@pytest.mark.slow
def test_a_program_on_the_standard_abi_runs_on_and_is_told_why(tmp_path):
    (library,) = re.findall(r"libmpich\.so\.12 => (\S+)", run(["ldd", SAMPLED["mpich"]]).out)
    (tmp_path / "libmpich.so.12").symlink_to(shutil.copy(library, tmp_path / "libmpi_abi.so.1"))
    *launcher, program = launch_sampled("mpich", 2)
    command = [*launcher, "env", f"LD_LIBRARY_PATH={tmp_path}", program, "collectives"]
    result, _ = profile(tmp_path / "out", command)
    assert_refused(result, "matchbench", 0, "built for the standard ABI", "mpicc_abi")


def test_a_profiler_that_is_preloaded_by_hand_leaves_another_abi_unharmed(tmp_path):
    *launcher, program = launch_sampled("mpich", 2)
    preload = f"LD_PRELOAD={BUILD}/ci/lib/libmatchbench_pmpi.so"
    command = [*launcher, "env", preload, program, "collectives"]
    result = run(command, {"MATCHBENCH_PROFILE": str(tmp_path)}, limit=60)
    assert result.code == 0, result.out + result.err
    assert "uses another MPI" in (tmp_path / "unprofiled.txt").read_text()
