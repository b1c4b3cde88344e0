"""The UCX probe under an Open MPI 5 that has pml ucx built in and finds its own UCX by an RPATH.

micromamba create -y -p DIR -c conda-forge openmpi ucx=1.22
MATCHBENCH_TEST_OTHER_OMPI=DIR build/venv/bin/pytest tests/optin/test_ucx_of_open_mpi_5.py

MATCHBENCH_TEST_UCX_SOURCE names the source of that UCX, where it cannot be downloaded.
"""

import os
import re
from dataclasses import replace

import pytest
from mpi import test_engine_in_ucx

from driver import test_profile_ucx
from driving import DRIVER, QUICK_PROBES, read_launches, write_study
from support import OPEN_MPI_FLAGS, ROOT, Stack, run, samples

OTHER = os.environ.get("MATCHBENCH_TEST_OTHER_OMPI")
SOURCE = os.environ.get("MATCHBENCH_TEST_UCX_SOURCE")
pytestmark = pytest.mark.skipif(not OTHER, reason="set MATCHBENCH_TEST_OTHER_OMPI to its prefix")
on_the_cluster = pytest.mark.xdist_group("cluster")

ANY_DEVICE = {"OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}
ON_ONE_HOST = ANY_DEVICE | {"OMPI_MCA_btl": "self,sm"}
LATENCY = "tagmatch_latency"
QUEUE = "--size 8 --iterations 20 --prepost --depth 1000 --collisions 0,10,100"
DEPTHS = [[1], [101], [1001]]
STUDY = f"""launches = 1
[[variant]]
name = "ucx"
probe = "auto"
env = {{ OMPI_MCA_pml = "ucx" }}
[[benchmark]]
name = "{LATENCY}"
options = {{ size = 8, iterations = 20, prepost = true, depth = 1000, collisions = [0, 10, 100] }}
"""


def find_depths(records):
    return sorted(samples(r, "items_searched") for r in records if r["record"] == "case")


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    """The folder of a finished study, which holds the driver's cache too."""
    folder = tmp_path_factory.mktemp("study")
    env = {"PYTHONPATH": str(ROOT / "driver"), "MATCHBENCH_CACHE": str(folder / "cache")}
    words = ["run", write_study(folder, STUDY), "--out", folder / "out"]
    words += ["--mpicc", f"{OTHER}/bin/mpicc", *(["--ucx-source", SOURCE] if SOURCE else [])]
    result = run([*DRIVER, *words], env | ON_ONE_HOST | QUICK_PROBES, limit=900)
    assert result.code == 0, result.err
    return folder


@pytest.fixture(scope="module")
def stack(studied):
    """With a probe that the script has built, while the system's ucx_info is first on PATH."""
    prefix = studied / "a prefix"
    words = ["--ucx", "--mpicc", f"{OTHER}/bin/mpicc", "--prefix", prefix]
    words += ["--source", SOURCE] if SOURCE else []
    result = run([ROOT / "scripts/build-probe", *words], QUICK_PROBES, limit=900)
    assert result.code == 0, result.err
    (suite,) = studied.glob("cache/builds/*/suite")
    launcher = (f"{OTHER}/bin/mpirun", *OPEN_MPI_FLAGS)
    return Stack(suite, launcher, prefix / "env.sh", ON_ONE_HOST)


def test_the_driver_chooses_the_probe_and_depth_is_exact(studied):
    launches = read_launches(studied / "out")
    assert find_depths(record for launch in launches for record in launch) == DEPTHS
    version = re.search(r"[\d.]+", run([f"{OTHER}/bin/ucx_info", "-v"]).out)[0]
    environment = launches[0][0]["environment"]
    assert (environment["pml"], environment["ucx_version"]) == ("ucx", version)


def test_plain_mpirun_gives_exact_depth(stack):
    assert find_depths(stack.measure(LATENCY, QUEUE).records) == DEPTHS
    one_bucket = stack.using(MATCHBENCH_UCX_ONE_BUCKET="1")
    assert find_depths(one_bucket.measure(LATENCY, QUEUE).records) == [[1001]] * 3


def test_a_run_under_ob1_has_the_labels_of_one_without_the_probe(stack):
    labels = []
    for script in (stack.env_script, None):
        on_ob1 = replace(stack, env_script=script).using(OMPI_MCA_pml="ob1")
        first = on_ob1.measure(LATENCY, "--size 8 --iterations 20").records[0]["environment"]
        labels.append([first[key] for key in ("pml", "ucx_version", "probe", "variables")])
    assert labels[0] == labels[1]


def test_the_systems_own_ucx_is_left_alone(stack):
    command = ["ucx_info", "-v"]
    loaded = run(["sh", "-c", '. "$0" && exec "$@"', stack.env_script, *command])
    assert (loaded.code, loaded.out, loaded.err) == (0, run(command).out, "")


def test_a_program_that_needs_thread_local_storage_at_once_still_starts(stack, tmp_path):
    text = '__thread char big[3000] __attribute__((tls_model("initial-exec")));\n'
    (tmp_path / "big.c").write_text(text + "int main(void) { return big[1]; }\n")
    script = 'cc -shared -fPIC big.c -o big.so && cc ./big.so -o big && . "$0" && ./big'
    result = run(["sh", "-c", script, stack.env_script], cwd=tmp_path)
    assert result.code == 0, result.err


def test_unloading_leaves_the_users_own_entries(stack):
    own = {"GLIBC_TUNABLES": "glibc.malloc.check=0", "LD_PRELOAD": "libm.so.6"}
    unload = ROOT / "scripts/lib/unload-probes.sh"
    before, after = (
        run(["bash", "-c", '. "$0"; . "$0"; . "$1"; env | sort', script, unload], own).out
        for script in ("/dev/null", stack.env_script)
    )
    assert before == after


@on_the_cluster
def test_plain_mpirun_loads_it_on_another_host(stack, cluster):
    """The ranks only check what their MPI loads."""
    launcher = (*cluster.enter("login"), *stack.launcher, "--host", "login,node2")
    spread = replace(stack, launcher=launcher).using(PRTE_MCA_plm_ssh_agent=str(cluster.agent))
    check = [stack.env_script.parent / "ucx/lib/check", f"{OTHER}/lib/libmpi.so"]
    rank = ["sh", "-c", 'UCX_TLS=self "$@"; echo "$(hostname) $?"', "sh", *check]
    assert "node2 0" in spread.launch(2, *rank).out
    unforwarded = spread.using(PMIX_MCA_pmdl_ompi_include_envars="OMPI_*")
    assert "node2 1" in unforwarded.launch(2, *rank).out


@on_the_cluster
def test_the_profiler_reaches_every_program_on_another_host(studied, cluster, tmp_path):
    rank = ["-np", 1, "--host", "node2", "sh", "-c", test_profile_ucx.REPORT]
    command = [f"{OTHER}/bin/mpirun", *OPEN_MPI_FLAGS, "--mca", "pml", "ucx", *rank, ":", *rank]
    env = {"PYTHONPATH": str(ROOT / "driver"), "MATCHBENCH_CACHE": str(studied / "cache")}
    env |= QUICK_PROBES | {"PRTE_MCA_plm_ssh_agent": str(cluster.agent)}
    words = [*DRIVER, "profile", "--out", tmp_path, "--trace", "--", *command]
    result = run([*cluster.enter("login"), *words], env, limit=300)
    start = f"node2 {tmp_path}/ranks {tmp_path}/calls 0 {64 << 20} {studied}/cache/"
    assert result.out.count(start) == 2, result.err


@on_the_cluster
def test_srun_loads_it(stack, cluster):
    program = stack.build / "bin" / LATENCY
    words = ["srun", "--mpi=pmix", "-p", "login", "-n", 2, program, *QUEUE.split(), "--json", "-"]
    result = cluster.run("sh", "-c", '. "$0" && exec "$@"', stack.env_script, *words, env=stack.env)
    assert result.code == 0, result.err
    assert find_depths(result.records) == DEPTHS


@pytest.mark.parametrize("transport", test_engine_in_ucx.TRANSPORTS.values())
def test_the_engine_agrees_with_a_naive_model(stack, transport, tmp_path):
    sources = [ROOT / "tests/mpi/ordering.c", ROOT / "src/core/statistics.c"]
    flags = ["-fopenmp", "-D_GNU_SOURCE", f"-I{ROOT}/include", "-lm", "-o", tmp_path / "ordering"]
    assert run([f"{OTHER}/bin/mpicc", *sources, *flags], {"OMPI_CC": "cc"}).code == 0
    for chosen in ("MATCHBENCH_UCX_INDEX_ALWAYS", "MATCHBENCH_UCX_ONE_BUCKET"):
        engine = stack.using(MATCHBENCH_ENGINE="auto", **transport, **{chosen: "1"})
        for script in ("1 1 wild", "4 3 plain"):
            result = engine.launch(3, tmp_path / "ordering", *script.split())
            assert result.code == 0 and "agreed" in result.out, result.err


def test_the_engine_makes_deep_queues_shallow(stack):
    cases = stack.measure(LATENCY, f"{QUEUE} --engine auto --trials 1").cases
    assert all(samples(case, "items_searched")[0] < 10 for case in cases)
