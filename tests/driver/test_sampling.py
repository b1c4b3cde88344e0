"""Plain profiles of real programs whose time in MPI has a known cause."""

import json
import re
import shutil
import sys

import pytest

from outside_suites import fetch_mpi4py
from profiling import SAMPLED, advise, drive, find_line, find_row, launch_sampled, mpirun, profile
from support import BUILD, ROOT, run

BOTH_MPIS = pytest.mark.parametrize("mpi", ["ci", "mpich"])
RECEIVES = 5 * 8000
BACKWARDS_IN_PYTHON = """from mpi4py import MPI
world, empty = MPI.COMM_WORLD, bytearray()
for tag in 3 * list(range(8000)):
    if world.rank == 0:
        world.Recv(empty, 1, 7999 - tag)
    else:
        world.Send(empty, 0, tag)
    if tag == 7999:
        world.Barrier()
"""
BACKWARDS_IN_CXX = """#include <mpi.h>
namespace grid { template <class T> void pull(T tag) {
    MPI_Recv(nullptr, 0, MPI_INT, 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
} }
int main() {
    int rank;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    rank == 0 ? grid::pull(0) : (void)MPI_Send(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
"""

THROWING_HANDLER = """#include <mpi.h>
static void raise(MPI_Comm *, int *code, ...) { throw *code; }
int main() {
    MPI_Errhandler handler;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_create_errhandler(raise, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try { MPI_Send(nullptr, 0, MPI_INT, 99, 0, MPI_COMM_WORLD); } catch (int) {}
    for (double end = MPI_Wtime() + 1; MPI_Wtime() < end;) {}
    return MPI_Finalize();
}
"""


def diagnose(folder, command, *options):
    result, _ = profile(folder, command, *options)
    assert result.code == 0, result.err
    said = advise(folder)
    assert sum(said["account"].values()) == pytest.approx(1)
    in_functions = sum(function["share"] for function in said["functions"])
    assert in_functions == pytest.approx(1 - said["account_of_all"]["outside_mpi"])
    return said


def find(said, kind):
    (finding,) = (finding for finding in said["findings"] if finding["kind"] == kind)
    return finding


def index_functions(said):
    return {function["name"]: function for function in said["functions"]}


def count_receives(folder):
    processes = json.loads((folder / "profile.json").read_text())["processes"]
    return sum(row["receives"] for process in processes for row in process["communicators"])


@pytest.mark.exclusive
@pytest.mark.parametrize(
    ("mpi", "options", "source"),
    [("ci", [], "probe"), ("ci", ["--pmpi"], "sampled"), ("mpich", [], "sampled")],
)
def test_a_deep_search_is_found_with_its_line_and_none_is_no_gain(tmp_path, mpi, options, source):
    deep = diagnose(tmp_path / "deep", launch_sampled(mpi, 2, "backwards"), *options)
    assert deep["verdict"] in ("switch", "restructure") and deep["account"]["matching"] > 0.5
    assert deep["matching_share_source"] == deep["account_sources"]["matching"] == source
    assert find(deep, "matching")["places"] == [find_line("backwards")]

    plain = diagnose(tmp_path / "plain", launch_sampled(mpi, 2, "in_order"), *options)
    assert (plain["verdict"], plain["doubts"]) == ("no gain", [])
    assert "costliest function was MPI_Sendrecv" in drive("advise", tmp_path / "plain").out
    assert index_functions(plain)["MPI_Sendrecv"]["calls"] == 2 * 10**6


@pytest.mark.exclusive
@BOTH_MPIS
@pytest.mark.parametrize("options", [[], ["--trace"]], ids=["plain", "traced"])
def test_receives_that_collectives_pass_are_named_and_no_remedy_is_ruled_out(
    tmp_path, mpi, options
):
    said = diagnose(tmp_path, launch_sampled(mpi, 2, "standing"), *options)
    finding = find(said, "matching")
    assert said["matching_share"] > 0.3 and finding["places"] == [find_line("standing")]
    assert finding["ruled_out"] == [] and any("Split" in each for each in finding["untried"])


@pytest.mark.exclusive
def test_the_rank_that_runs_ahead_in_a_gather_is_named(tmp_path):
    finding = find(diagnose(tmp_path, launch_sampled("mpich", 3, "run_ahead")), "matching")
    assert "Rank 1 runs ahead in MPI_Gather" in finding["text"]
    assert finding["remedies"][0]["name"] == "synchronise"


@pytest.mark.exclusive
@pytest.mark.parametrize(
    ("pattern", "options", "receives"),
    [
        ("late", ["--trace-cap", "64K"], 2 * 10**6 + RECEIVES),
        ("callback", [], RECEIVES),
        ("session", [], RECEIVES),
        ("partitioned", ["--trace"], 8000),
    ],
)
def test_searches_count_wherever_they_happen(tmp_path, pattern, options, receives):
    said = diagnose(tmp_path, launch_sampled("mpich", 2, pattern), *options)
    assert (said["verdict"], said["matching_share_source"]) == ("restructure", "sampled")
    assert count_receives(tmp_path) == receives and find(said, "matching")["ruled_out"] == []


@pytest.mark.exclusive
def test_nothing_is_claimed_of_spawned_traffic_that_was_not_replayed(tmp_path):
    command = launch_sampled("ci", 1, "spawned")
    command[1:1] = ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
    said = diagnose(tmp_path, command, "--trace")
    assert find(said, "matching")["ruled_out"] == [] and count_receives(tmp_path) == RECEIVES
    assert any(f"leaves out {2 * RECEIVES:,} calls" in caveat for caveat in said["caveats"])


@pytest.mark.exclusive
@BOTH_MPIS
def test_locks_are_found_and_their_remedies_are_measured_on_that_mpi(tmp_path, mpi):
    said = diagnose(tmp_path, launch_sampled(mpi, 1, "threads"))
    finding, threads = find(said, "locks"), said["threads"]
    assert said["verdict"] == "restructure" and said["account"]["locks"] > 0.2
    assert (threads["level_asked"], threads["threads"]) == ("multiple", 2)
    (use,) = threads["sharing"]
    assert use["label"] == "MPI_COMM_WORLD" and use["shared_samples"] > use["samples"] / 2
    offered = {remedy["name"] for remedy in finding["remedies"]}
    assert "level" in offered and ("communicators" in offered) == (mpi == "ci"), finding


@pytest.mark.exclusive
@BOTH_MPIS
def test_threads_that_only_wait_are_no_case_of_locks(tmp_path, mpi):
    said = diagnose(tmp_path, launch_sampled(mpi, 2, "waiting_threads"))
    assert "locks" not in [finding["kind"] for finding in said["findings"]]
    assert said["accounts"]["waiting"][0] > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--trace"]], ids=["plain", "traced"])
def test_a_request_may_be_completed_by_another_thread(tmp_path, options):
    _, found = profile(tmp_path, launch_sampled("ci", 1, "handed_over"), "--pmpi", *options)
    world = find_row(found["processes"][0], "MPI_COMM_WORLD")
    assert (world["receives"], world["most_open_receives"], world["bytes"]) == (1000, 10, 4000)


@pytest.mark.slow
def test_a_backlog_is_a_finding_with_its_memory(tmp_path):
    said = diagnose(tmp_path, launch_sampled("ci", 2, "backlog"))
    text = find(said, "backlog")["text"]
    assert said["verdict"] != "no gain" and re.search(r"up to 40,00\d unexpected .* 8.0 MB", text)


@pytest.mark.exclusive
def test_uneven_work_is_a_finding_that_leaves_the_verdict_alone(tmp_path):
    said = diagnose(tmp_path, launch_sampled("mpich", 2, "uneven"))
    finding, barrier = find(said, "imbalance"), index_functions(said)["MPI_Barrier"]
    assert said["verdict"] == "no gain" and finding["places"] == [find_line("uneven")]
    assert finding["text"].startswith("Rank 1 ") and barrier["most_rank"] == 0
    assert barrier["least_share"] < 0.1 and barrier["most_share"] > 0.8


@pytest.mark.slow
@BOTH_MPIS
def test_bytes_are_counted_without_reading_what_mpi_ignores(tmp_path, mpi):
    said = diagnose(tmp_path, launch_sampled(mpi, 2, "collectives"))
    ints = {"Bcast": 2, "Allreduce": 3, "Allgather": 4, "Scatter": 5, "Gather": 6}
    ints |= {"Alltoallv": 2 * 7, "Ialltoall": 2 * 8, "Comm_split": 0}
    found = {name: index_functions(said)[f"MPI_{name}"] for name in ints}
    assert {name: (each["calls"], each["bytes"]) for name, each in found.items()} == {
        name: (2, 2 * 4 * count) for name, count in ints.items()
    }
    assert [tuple(flow.values()) for flow in said["traffic"]] == [(1, 0, 1, 40), (0, 1, 1, 36)]


@pytest.mark.exclusive
@pytest.mark.parametrize(("taken", "verdict"), [("most", "restructure"), ("all", "abstain")])
def test_the_sampler_interrupts_nothing_and_gives_up_its_signal(tmp_path, taken, verdict):
    result, _ = profile(tmp_path, launch_sampled("mpich", 2, "signals", taken))
    assert result.out == 2 * "0 interruptions, 0 stray signals\n"
    said = advise(tmp_path)
    assert said["verdict"] == verdict and ("signal" in said["reason"]) == (taken == "all")


@pytest.mark.exclusive
@pytest.mark.parametrize("how", ["linked", "preloaded"])
def test_the_programs_own_line_is_named_past_another_tool(tmp_path, how):
    command = launch_sampled("mpich", 2, "backwards")
    if how == "linked":
        command[-2] = BUILD / "mpich/tests/sampled_with_tool"
    else:
        command[1:1] = ["-genv", "LD_PRELOAD", BUILD / "mpich/tests/libother_tool.so"]
    result, _ = profile(tmp_path, command, "--trace")
    assert result.out == 2 * f"the other tool saw {RECEIVES} receives\n"
    said = advise(tmp_path)
    (site,) = index_functions(said)["MPI_Recv"]["sites"]
    assert site["place"].startswith(find_line("backwards")) and site["calls"] == RECEIVES
    assert find_line("backwards") in find(said, "matching")["places"]


@pytest.mark.exclusive
def test_python_gets_its_own_line_and_its_own_snippet(tmp_path):
    (tmp_path / "deep.py").write_text(BACKWARDS_IN_PYTHON)
    python = ["env", f"PYTHONPATH={fetch_mpi4py()[1]}", sys.executable, tmp_path / "deep.py"]
    said = diagnose(tmp_path / "out", mpirun(2, *python))
    assert find(said, "matching")["places"] == ["deep.py:5"]
    assert "comm.Set_info(info)" in drive("advise", tmp_path / "out").out


@pytest.mark.slow
def test_names_of_cxx_are_demangled(tmp_path):
    (tmp_path / "a.cpp").write_text(BACKWARDS_IN_CXX)
    assert run(["mpicxx.openmpi", "-g", "a.cpp"], cwd=tmp_path).code == 0
    said = diagnose(tmp_path / "out", mpirun(2, tmp_path / "a.out"))
    (site,) = index_functions(said)["MPI_Recv"]["sites"]
    assert site["place"] == "a.cpp:3 in void grid::pull<int>(int)"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "mpicc", "library"),
    [
        (f"mpirun.mpich -np 2 {SAMPLED['mpich']}", "mpicc.openmpi", "libmpich.so"),
        (f"mpirun.openmpi --oversubscribe -np 2 {SAMPLED['ci']}", "mpicc.mpich", "libmpi.so"),
    ],
    ids=["mpich", "openmpi"],
)
def test_a_program_of_another_mpi_runs_on_and_is_told_why(tmp_path, script, mpicc, library):
    command = ["sh", "-c", '$0 collectives && echo "it ran" && test -e "$1"', script]
    result, _ = profile(tmp_path, [*command, script.split()[-1]], "--mpicc", mpicc)
    assert (result.code, result.out) == (0, "it ran\n"), result.err
    for said in (result.err, drive("advise", tmp_path).err):
        assert "uses another MPI" in said and library in said and "--mpicc" in said


@pytest.mark.slow
@BOTH_MPIS
@pytest.mark.parametrize(
    ("pattern", "function", "calls"),
    [
        ("start_child", "MPI_Barrier", 40),
        ("wait_for_signals", "MPI_Finalize", 2),
        ("free_type_in_use", "MPI_Recv", 2),
        ("vary_frame", "MPI_Waitall", 8),
        ("free_in_callback", "MPI_Comm_free", 40),
        ("get_errors_back", "MPI_Send", 4),
    ],
)
def test_an_awkward_program_is_unharmed_and_counted(tmp_path, mpi, pattern, function, calls):
    launcher = launch_sampled(mpi, 2)[:-1]
    result, _ = profile(tmp_path, [*launcher, BUILD / mpi / "tests/awkward", pattern], "--pmpi")
    assert (result.code, result.out) == (0, "unharmed\n"), result.err
    found = index_functions(advise(tmp_path))[function]
    assert found["calls"] == calls
    assert not any(f"in {function}" in site["place"] for site in found["sites"])


@pytest.mark.slow
def test_an_exception_from_an_error_handler_ends_its_call(tmp_path):
    (tmp_path / "a.cpp").write_text(THROWING_HANDLER)
    assert run(["mpicxx.openmpi", "a.cpp"], cwd=tmp_path).code == 0
    said = diagnose(tmp_path / "out", mpirun(1, tmp_path / "a.out"))
    assert index_functions(said)["MPI_Send"]["share"] < 0.5 < said["account"]["outside_mpi"]


@pytest.mark.slow
def test_calls_through_the_librarys_own_handle_get_the_true_reason(tmp_path):
    code = (
        "import ctypes; mpi = ctypes.CDLL('libmpich.so.12'); mpi.MPI_Init(0, 0); mpi.MPI_Finalize()"
    )
    result, _ = profile(tmp_path, ["mpirun.mpich", "-np", 1, sys.executable, "-c", code])
    assert result.code == 0 and "dlsym on the handle" in result.err


@pytest.mark.slow
def test_a_call_that_never_returned_still_has_its_time(tmp_path):
    killer = ["sh", "-c", 'test "$PMI_RANK" = 0 && exec "$@"; timeout -s KILL 0.8 "$@"', "sh"]
    command = launch_sampled("mpich", 2, "uneven")
    profile(tmp_path, [*command[:-2], *killer, *command[-2:]])
    said = advise(tmp_path)
    assert said["verdict"] == "abstain" and "partial" in said["reason"]
    assert index_functions(said)["MPI_Barrier"]["most_share"] > 0.5


@pytest.mark.slow
def test_the_files_do_not_grow_with_the_length_of_the_run(tmp_path):
    sizes = []
    for rounds in (100, 50_000):
        folder = tmp_path / str(rounds)
        profile(folder, mpirun(1, BUILD / "ci/tests/profiled", rounds, "finalize"), "--pmpi")
        sizes.append(sum(path.stat().st_size for path in folder.glob("ranks/*")))
    assert sizes[1] <= sizes[0] + (32 << 10)


@BOTH_MPIS
def test_every_function_of_the_mpi_is_wrapped_unless_the_table_excuses_it(mpi):
    def list_exports(library):
        return set(re.findall(r" [TW] PMPI_([A-Z][a-z]\w*)", run(["nm", "-D", library]).out))

    (library,) = re.findall(r"libmpi(?:ch)?\.so\S* => (\S+)", run(["ldd", SAMPLED[mpi]]).out)
    ours = list_exports(BUILD / mpi / "lib/libmatchbench_pmpi.so")
    table = (ROOT / "data/mpi-functions.txt").read_text()
    instant = "|".join(re.findall(r"^instant (.*)", table, re.MULTILINE))
    lacking = {n for n in list_exports(library) - ours if not re.fullmatch(f"({instant})(_c)?", n)}
    # These return no error code, or are not in mpi.h since MPI 3.0 removed them.
    assert lacking <= {"Wtime", "Wtick", "Aint_add", "Aint_diff"} | {
        *("Errhandler_create", "Errhandler_get", "Errhandler_set"),
        *("Type_hindexed", "Type_hvector", "Type_struct"),
    }
    assert {"Ineighbor_alltoallw", "File_iwrite_at", "Rget_accumulate", "Type_commit"} <= ours
    assert "libmpi" not in run(["ldd", BUILD / mpi / "lib/libmatchbench_pmpi.so"]).out


@pytest.mark.exclusive
def test_a_rebuilt_library_gets_no_survey_of_the_old_one(tmp_path):
    """The copy differs only in its build ID, so its name and version are the same."""
    command = launch_sampled("mpich", 2, "backwards")
    diagnose(tmp_path / "before", command, "--trace")
    (library,) = re.findall(r"libucp\.so\.0 => (\S+)", run(["ldd", SAMPLED["mpich"]]).out)
    build = bytes.fromhex(re.search(r"Build ID: (\w+)", run(["readelf", "-n", library]).out)[1])
    copy = shutil.copy(library, tmp_path / "libucp.so.0")
    copy.write_bytes(copy.read_bytes().replace(build, build[::-1]))
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    profile(tmp_path / "after", command, "--trace", env=env)
    assert advise(tmp_path / "after")["matching_share"] > 0.5
    for name in ("fingerprint.jsonl", "code-map.json"):
        shutil.copy(tmp_path / "before" / name, tmp_path / "after")
        result = drive("advise", tmp_path / "after")
        assert result.code == 2 and "another build of libucp" in result.err and name in result.err
        (tmp_path / "after" / name).unlink()
