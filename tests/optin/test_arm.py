"""The suite, cross-compiled for 64-bit Arm and run under qemu-user. On Debian 12:

apt-get install gcc-aarch64-linux-gnu qemu-user mmdebstrap
mmdebstrap --variant=extract --arch=arm64 bookworm DIR \
    --include=libc6-dev,libgomp1,libmpich-dev,libhwloc-dev,libjansson-dev,libcmocka-dev
MATCHBENCH_TEST_ARM_ROOT=DIR scripts/test -n 0 tests/optin/test_arm.py

The emulator keeps this machine's order of memory accesses, so it cannot show a missing barrier.
"""

import os

import pytest

from matchbench.profiling.times import Times
from profiling import find_line
from support import BUILD, ROOT, run

SYSROOT = os.environ.get("MATCHBENCH_TEST_ARM_ROOT", "")
TREE = BUILD / "arm"
# Its processor signs return addresses, as Grace and Graviton 3 do. This way of signing is quick.
EMULATOR = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", SYSROOT]
TWO_RANKS = ["mpirun.mpich", "-np", 2, *EMULATOR]
pytestmark = pytest.mark.skipif(not SYSROOT, reason="set MATCHBENCH_TEST_ARM_ROOT")


def succeed(command, env=None):
    result = run(command, env, limit=900)
    assert result.code == 0, result.out[-6000:] + result.err[-6000:]
    return result


@pytest.fixture(scope="module", autouse=True)
def built():
    libraries = f"{SYSROOT}/usr/lib/aarch64-linux-gnu"
    settings = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": "aarch64-linux-gnu-gcc",
        "CMAKE_C_FLAGS": "-mbranch-protection=standard",  # as recent distributions compile
        "CMAKE_SYSROOT": SYSROOT,
        "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        "CMAKE_FIND_ROOT_PATH_MODE_LIBRARY": "ONLY",
        "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE": "ONLY",
        "CMAKE_CROSSCOMPILING_EMULATOR": ";".join(EMULATOR),
        # CMake would otherwise ask this machine's own mpicc.
        "MPI_SKIP_COMPILER_WRAPPER": "ON",
        "MPI_C_HEADER_DIR": f"{SYSROOT}/usr/include/aarch64-linux-gnu/mpich",
        "MPI_C_LIB_NAMES": "mpich",
        "MPI_mpich_LIBRARY": f"{libraries}/libmpich.so",
    }
    env = {"PKG_CONFIG_SYSROOT_DIR": SYSROOT, "PKG_CONFIG_LIBDIR": f"{libraries}/pkgconfig"}
    options = [f"-D{name}={value}" for name, value in settings.items()]
    succeed(["cmake", "-S", ROOT, "-B", TREE, "--preset", "ci", *options], env)
    succeed(["cmake", "--build", TREE], env)


def test_the_unit_and_property_tests_pass():
    # With the other tests' choice of components, hwloc would ignore a synthetic topology.
    ctest = ["env", "-u", "HWLOC_COMPONENTS", "ctest", "--test-dir", TREE, "--output-on-failure"]
    assert "100% tests passed" in succeed([*ctest, "--parallel", 2]).out


def test_a_threaded_benchmark_delivers_its_data():
    halo = [TREE / "bin/halo_lowcost", "--threads", "2x2x2", "--trials", 2, "--json", "-"]
    cases = succeed([*TWO_RANKS, *halo]).cases
    assert cases and all(case["verified"] for case in cases)


def test_a_profile_has_samples_and_the_programs_own_line_past_another_tool(tmp_path):
    preload = f"LD_PRELOAD={TREE}/lib/libmatchbench_pmpi.so"
    program = TREE / "tests/sampled_with_tool"
    words = [*TWO_RANKS, "-E", preload, program, "backwards"]
    succeed(words, {"MATCHBENCH_PROFILE": str(tmp_path)})
    times = Times(sorted(tmp_path.glob("*.times")))
    _, sites = times.read("site")
    (site,) = sites[sites["function"] == b"MPI_Recv"]
    place = succeed(["aarch64-linux-gnu-addr2line", "-se", program, hex(site["offset"])]).out
    assert place.split()[0] == find_line("backwards")
    _, samples = times.read("sample")
    assert samples["offset"][samples["site"] == site["number"]].any()
