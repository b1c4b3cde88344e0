"""The finepoints library, on Open MPI and MPICH, over both transports."""

import pytest

from support import MPICH, ROOT, SANITIZED, STOCK, run

SCENARIOS = {
    "transfer": "early aggregation timeout slow-reader serialized funneled blocked-peer ipsend "
    "stress",
    "interface": "wildcards datatypes addresses arrays lifetimes errors",
    "programs": "communicators progress progress-threaded",
    "model": "single multiple",
}
STACKS = {
    "openmpi-rma": SANITIZED.using(FINEPOINTS_TRANSPORT="rma"),
    "openmpi-sends": SANITIZED.using(FINEPOINTS_TRANSPORT="sends"),
    "mpich-sends": MPICH,
    "mpich-rma": MPICH.using(FINEPOINTS_TRANSPORT="rma"),
}


def play(stack, program, scenario):
    ranks = 4 if scenario == "communicators" else 2
    result = stack.launch(ranks, stack.build / f"tests/finepoints_{program}", scenario, limit=60)
    assert result.code == 0 and f"{scenario} passed" in result.out, result.err
    return result


@pytest.mark.parametrize("name", STACKS)
@pytest.mark.parametrize(
    ("program", "scenario"),
    [
        pytest.param(p, s, marks=[pytest.mark.exclusive] if s == "stress" else [])
        for p, names in SCENARIOS.items()
        for s in names.split()
    ],
)
def test_scenario(name, program, scenario):
    result = play(STACKS[name], program, scenario)
    if scenario == "early":
        assert result.out.split()[0] == name.split("-")[1]


def test_the_ready_calls_have_no_data_race(tmp_path):
    sources = [*(ROOT / "src/finepoints").glob("*.c"), ROOT / "tests/mpi/finepoints_races.c"]
    flags = ["-fsanitize=thread", "-D_GNU_SOURCE", f"-I{ROOT}/include", f"-I{ROOT}/src"]
    built = run(["mpicc.mpich", *flags, *sources, "-ldl"], cwd=tmp_path)
    assert built.code == 0, built.err
    # The sanitizer needs fixed addresses, and UCX's hooks on memory calls would displace its own.
    env = {"UCX_MEM_EVENTS": "n"}
    for scenario in ("multiple", "funneled", "planted"):
        result = run(["setarch", "-R", tmp_path / "a.out", scenario], env)
        assert f"{scenario} passed" in result.out, result.err
        assert ("data race" in result.err) == (scenario == "planted"), result.err


def test_sends_stand_in_where_there_is_no_window():
    assert play(STOCK.using(OMPI_MCA_btl="self,tcp"), "transfer", "early").out.startswith("sends")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    assert run(["cmake", "--install", STOCK.build, "--prefix", folder]).code == 0
    return folder


def assert_prints_sum(program):
    result = STOCK.launch(2, program)
    assert result.out == "the last round adds up to 3145728\n", result.err


@pytest.mark.slow
def test_the_example_builds_with_the_cmake_package(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.18)
project(user C)
find_package(finepoints 0.1 REQUIRED)
find_package(OpenMP REQUIRED)
add_executable(example "{ROOT}/examples/partitioned_send.c")
target_compile_options(example PRIVATE -include matchbench/finepoints_mpi4.h)
target_link_libraries(example finepoints::finepoints OpenMP::OpenMP_C)
""")
    for words in ([f"-DCMAKE_PREFIX_PATH={prefix}", "-S", ".", "-B", "."], ["--build", "."]):
        result = run(["cmake", *words], cwd=tmp_path)
        assert result.code == 0, result.out + result.err
    assert_prints_sum(tmp_path / "example")


@pytest.mark.slow
def test_mpi_4_code_runs_on_open_mpi_4_through_pkg_config(prefix, tmp_path):
    (folder,) = {path.parent for path in prefix.rglob("finepoints.pc")}
    flags = run(
        ["pkg-config", "--cflags", "--libs", "finepoints"], {"PKG_CONFIG_PATH": str(folder)}
    )
    command = [
        "mpicc.openmpi",
        "-fopenmp",
        ROOT / "examples/partitioned_send.c",
        *flags.out.split(),
    ]
    assert run(command, cwd=tmp_path).code != 0
    assert run([*command, "-include", "matchbench/finepoints_mpi4.h"], cwd=tmp_path).code == 0
    assert_prints_sum(tmp_path / "a.out")


def test_no_symbol_clashes_with_an_mpis_own_partitioned_calls(prefix):
    (library,) = prefix.rglob("libfinepoints.a")
    lines = run(["nm", "--defined-only", "--extern-only", library]).out.splitlines()
    names = {line.split()[-1] for line in lines if len(line.split()) == 3}
    wrapped = {name for name in names if not name.lower().startswith("fp_")}
    assert "MPI_Wait" in wrapped
    assert all(
        name.startswith(("MPI_Start", "MPI_Wait", "MPI_Test", "MPI_Request_", "MPI_Cancel"))
        for name in wrapped
    )
