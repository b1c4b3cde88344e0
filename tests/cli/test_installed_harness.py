"""A benchmark outside the tree builds against an installed harness, and gets all that ours get."""

import json
import shlex
import shutil

import pytest

from support import ROOT, STOCK, assert_refused, run

SKELETON = ROOT / "examples/skeleton"
STRICT = ["-std=c11", "-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Werror"]


def succeed(command, env=None):
    result = run(command, env)
    assert result.code == 0, result.out + result.err
    return result.out


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after the installation, which therefore may hold no path of its own."""
    folder = tmp_path_factory.mktemp("harness")
    succeed(["cmake", "--install", STOCK.build, "--prefix", folder / "installed"])
    return (folder / "installed").rename(folder / "moved")


@pytest.fixture(scope="module")
def compile_c(prefix):
    (pc_file,) = prefix.rglob("matchbench.pc")

    def ask(*question):
        env = {"PKG_CONFIG_PATH": str(pc_file.parent)}
        return shlex.split(succeed(["pkg-config", *question, "matchbench"], env))

    compiler, flags = ask("--variable=mpicc"), ask("--cflags", "--libs")
    return lambda *words: succeed([*compiler, *STRICT, *words, *flags])


def configure(prefix, folder, *options):
    source = shutil.copytree(SKELETON, folder / "source")
    return run(
        ["cmake", "-S", source, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}", *options]
    )


@pytest.fixture(scope="module", params=["cmake", "pkg-config"])
def skeleton(request, prefix, compile_c, tmp_path_factory):
    folder = tmp_path_factory.mktemp("skeleton")
    if request.param == "pkg-config":
        compile_c("-O2", "-o", folder / "skeleton", shutil.copy(SKELETON / "skeleton.c", folder))
        return folder / "skeleton"
    configured = configure(prefix, folder)
    assert configured.code == 0, configured.err
    succeed(["cmake", "--build", folder / "build"])
    return folder / "build/skeleton"


def test_the_skeleton_measures_and_verifies(skeleton):
    result = STOCK.launch(2, skeleton, "--size=8,4K", "--trials=3", "--iterations=5", "--json=-")
    assert result.code == 0, result.err
    assert result.records[0]["descriptor"]["params"]["size"]["axis"]
    assert [case["params"]["size"] for case in result.cases] == [8, 4096]
    for case in result.cases:
        latency = case["metrics"]["latency_us"]
        assert case["verified"] and latency["gated"] and len(latency["samples"]) == 3
        assert case["observed"]["rounds_verified"] == 5
        assert "items_searched" in case["unavailable"]


def test_the_skeleton_notices_a_damaged_message(skeleton):
    planted = ["env", f"LD_PRELOAD={STOCK.build}/tests/libfaults.so", "FAULT=corrupt"]
    result = STOCK.launch(2, *planted, skeleton, "--size=8", "--iterations=1", "--json=-")
    assert_refused(result, "skeleton", 1, "wrong data at byte 7")
    (case,) = result.cases
    assert case["status"] == "failed" and not case["metrics"]


def test_cmake_refuses_another_mpi_than_the_harness_has(prefix, tmp_path):
    result = configure(prefix, tmp_path, f"-DMPI_C_COMPILER={shutil.which('mpicc.mpich')}")
    assert result.code != 0 and "mpicc.openmpi" in result.err and "mpicc.mpich" in result.err


def test_each_installed_header_stands_alone(prefix, compile_c):
    headers = sorted((prefix / "include/matchbench").glob("*.h"))
    assert len(headers) == len(list((ROOT / "include/matchbench").glob("*.h")))
    compile_c("-fsyntax-only", "-x", "c", *headers)


def test_the_installed_manifest_names_what_is_installed(prefix):
    manifest = json.loads((prefix / "share/matchbench/build.json").read_text())
    assert manifest["programs"] == sorted(path.name for path in (prefix / "bin").iterdir())
    assert manifest["mpicc"] == shutil.which("mpicc.openmpi")
    assert manifest["version"] in succeed([prefix / "bin/match_sim", "--version"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (".verify = verify,", ".finish = verify,", "no .verify step"),
        (".axis = true", '.plain = "eight"', "plain value of --size"),
    ],
)
def test_a_mistake_in_a_descriptor_is_named(compile_c, tmp_path, old, new, cause):
    source = tmp_path / "mistaken.c"
    source.write_text((SKELETON / "skeleton.c").read_text().replace(old, new))
    compile_c("-w", "-o", tmp_path / "mistaken", source)
    assert_refused(run([tmp_path / "mistaken", "--describe"]), "skeleton", 1, cause)


RELEASED_DESCRIPTOR = """
#include <matchbench/benchmark.h>
static mb_status_t pass(mb_case_t *c) { (void)c; return MB_OK; }
static void rest(mb_case_t *c) { (void)c; }
static void need(const mb_case_t *c, mb_needs_t *needs) { (void)c; (void)needs; }
static const mb_option_t options[] = {
    {"count", MB_OPT_COUNT, 0, "3", "help", NULL, 1, 9, "count", 'c', false, false, NULL}, {0}};
static const mb_metric_t metrics[] = {
    {"rate", "1/s", "help", true, false, true, MB_PROBE_OFF},
    {"share", "ratio", "help", false, true, true, MB_PROBE_DEPTH}, {0}};
static const mb_benchmark_t old = {
    "old", "summary", "2", false, false, false, false, NULL, "1", "0",
    options, sizeof(uint64_t), metrics, NULL, NULL, pass, need, NULL, pass, rest, rest, pass, pass,
    rest};
int main(int argc, char **argv) { return mb_run(&old, argc, argv); }
"""


def test_positional_initialisers_of_the_first_release_mean_the_same(compile_c, tmp_path):
    (tmp_path / "old.c").write_text(RELEASED_DESCRIPTOR)
    compile_c("-o", tmp_path / "old", tmp_path / "old.c")
    description = json.loads(succeed([tmp_path / "old", "--describe"]))
    count, (rate, share) = description["options"][0], description["metrics"]
    assert (count["letter"], count["max"], count["role"]) == ("c", 9, "workload")
    assert description["descriptor"].keys() == {"params"}
    assert description["descriptor"]["params"]["count"] == {"role": "workload"}
    assert (rate["title"], rate["better"], rate["gated"]) == ("rate", "higher", True)
    assert (share["source"], share["needs_probe"], share["gated"]) == ("simulated", "depth", False)
