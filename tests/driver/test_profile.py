"""The profiler under real programs, its traces, and what it keeps when things go wrong."""

import signal
import subprocess
import sys
from dataclasses import asdict

import pytest

from builds import prepare
from driving import DRIVER_ENV, HOSTILE, matchbench
from matchbench.profiling.folder import load_profile
from outside_suites import fetch_mpi4py, write_hpcc_input
from profiling import (
    OUTCOMES,
    PROFILED,
    WITH_PROBE,
    advise,
    drive,
    find_row,
    mpirun,
    profile,
    replay,
)
from support import BUILD, ENGINES, alone, assert_refused, clean_environment, run, samples

TAME = "<b>tame</b>"
PROGRAMS = {
    "ring.f90": """program ring
use mpi_f08
integer :: rank, got
call MPI_Init()
call MPI_Comm_rank(MPI_COMM_WORLD, rank)
call MPI_Sendrecv(rank, 1, MPI_INTEGER, 1 - rank, 0, got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, &
                  MPI_COMM_WORLD, MPI_STATUS_IGNORE)
if (rank == 0) print '(i0)', got
call MPI_Finalize()
end program
""",
    "ring.cpp": """#include <iostream>
#include <mpi.h>
int main() {
    int rank, got;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) std::cout << got << std::endl;
    MPI_Finalize();
}
""",
    "ring.py": """from array import array
from mpi4py import MPI
world, got = MPI.COMM_WORLD, array("i", [0])
world.Sendrecv(array("i", [world.rank]), 1 - world.rank, 0, got, MPI.ANY_SOURCE, 0)
if world.rank == 0:
    print(got[0])
""",
}


def test_known_traffic_gives_exact_counts(tmp_path):
    result, found = profile(tmp_path, mpirun(2, PROFILED, 10, "finalize", 0))
    assert (result.code, result.out) == (0, "all rounds are done\n")
    assert not found["partial"] and "Measured inside the library" in result.err
    assert [process["rank"] for process in found["processes"]] == [0, 1]
    for process in found["processes"]:
        tame, wild = find_row(process, TAME), find_row(process, "wild")
        assert (tame["communicators"], tame["receives"], tame["any_source"]) == (10, 30, 0)
        assert (tame["longest_posted"], tame["longest_unexpected"]) == (3, 0)
        hits = tame["searches"]["posted_hit"]
        assert (sum(hits["depths"]), hits["items"], hits["max_depth"]) == (30, 60, 3)
        assert sum(tame["searches"]["unexpected_miss"]["depths"]) == 30
        assert (tame["bytes"], sum(tame["sizes"])) == (10 * 100_200, 30)
        assert (wild["any_source"], wild["any_tag"]) == (10, 0)
        assert tame["origin"].startswith("profiled+0x")


@pytest.mark.parametrize(
    ("command", "options"),
    [
        (mpirun(2, PROFILED), ["--pmpi"]),
        (mpirun(2, "--mca", "pml", "cm", "--mca", "mtl", "ofi", PROFILED), []),
        (["mpirun.mpich", "-np", 2, BUILD / "mpich/tests/profiled"], []),
    ],
)
def test_without_the_probe_pmpi_says_what_it_cannot_see(tmp_path, command, options):
    env = {"OMPI_MCA_mtl_ofi_provider_include": "tcp;ofi_rxm", "FI_TCP_IFACE": "lo"}
    result, found = profile(tmp_path, [*command, 10, "finalize"], *options, env=env)
    assert (result.code, result.out) == (0, "all rounds are done\n"), result.err
    assert (
        found["source"] == "pmpi" and "through PMPI" in result.err and "unavailable" in result.err
    )
    for process in found["processes"]:
        tame = find_row(process, TAME)
        assert (tame["receives"], tame["most_open_receives"], tame["bytes"]) == (30, 3, 1_002_000)
        assert tame["searches"] == {} and tame["longest_posted"] is None
        assert find_row(process, "wild")["any_source"] == 10


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.slow
def test_other_languages_need_no_recompiling(tmp_path, name):
    source = tmp_path / name
    source.write_text(PROGRAMS[name])
    if name.endswith(".py"):
        words = ["env", f"PYTHONPATH={fetch_mpi4py()[1]}", sys.executable, source]
    else:
        compiler = "mpifort.openmpi" if name.endswith(".f90") else "mpicxx.openmpi"
        assert run([compiler, source, "-o", tmp_path / "ring"]).code == 0
        words = [tmp_path / "ring"]
    for folder, options in [("probe", []), ("pmpi", ["--pmpi"])]:
        result, found = profile(tmp_path / folder, mpirun(2, *words), *options)
        assert (result.code, result.out) == (0, "1\n"), result.err
        for process in found["processes"]:
            world = find_row(process, "MPI_COMM_WORLD")
            assert (world["receives"], world["any_source"], world["bytes"]) == (1, 1, 4)


@pytest.mark.exclusive
def test_hpcc_and_netpipe_pass_their_own_checks(tmp_path):
    write_hpcc_input(tmp_path)
    result, found = profile(tmp_path / "hpcc", mpirun(2, "hpcc"), "--trace", cwd=tmp_path)
    assert result.code == 0 and "Success=1" in (tmp_path / "hpccoutf.txt").read_text()
    assert find_row(found["processes"][0], "MPI_COMM_WORLD")["any_source"] > 0
    assert all(case["verified"] for case in replay(tmp_path / "hpcc", found["processes"][0]))

    netpipe = mpirun(2, "NPopenmpi", "-i", "-n", 5, "-u", 65536)
    result, found = profile(tmp_path / "netpipe", netpipe, cwd=tmp_path)
    assert result.code == 0 and "Integrity check passed" in result.err
    assert "failed" not in result.err and not found["partial"]


@pytest.mark.parametrize(
    ("engine", "arguments"), [("list", "1 1 wild"), ("list", "4 3 hinted"), ("stock", "3 1 wild")]
)
@pytest.mark.slow
def test_a_replay_follows_the_library(tmp_path, engine, arguments):
    """With threads, wildcards, cancels and every kind of probe."""
    script = mpirun(3, BUILD / "ci/tests/ordering", *arguments.split())
    result, found = profile(tmp_path, script, "--trace", "--engine", engine)
    assert result.code == 0, result.err
    rows = found["processes"][0]["communicators"]
    used = ["cancels", "probes"]
    if "wild" in arguments:
        used += ["any_source", "any_tag"]
    assert all(sum(row[name] for row in rows) > 0 for name in used)
    for process in found["processes"]:
        cases = {case["params"]["engine"]: case for case in replay(tmp_path, process)}
        assert list(cases) == ENGINES[1:]
        assert cases["list"]["facts"]["trace_state"] == "complete"
        searches = [row["searches"] for row in process["communicators"]]
        count = sum(sum(each[outcome]["depths"]) for each in searches for outcome in OUTCOMES)
        assert samples(cases["auto"], "searches") == [count]
        for outcome in OUTCOMES if engine == "list" else []:
            measured = sum(each[outcome]["items"] for each in searches)
            assert samples(cases["list"], f"{outcome}_items") == [measured]


@pytest.mark.parametrize(("ending", "code"), [("abort", 42), ("kill", 137)])
def test_a_program_that_dies_keeps_its_data(tmp_path, ending, code):
    result, found = profile(tmp_path, mpirun(1, PROFILED, 10, ending), "--trace")
    assert (result.code, result.out) == (code, "all rounds are done\n")
    assert found["partial"] and "This profile is partial" in result.err
    (process,) = found["processes"]
    assert find_row(process, TAME)["receives"] == 30
    (case,) = replay(tmp_path, process, "--engine", "list")
    assert case["facts"]["trace_state"] == "partial" and "only the start" in case["warnings"][0]
    assert samples(case, "posted_hit_items")[0] >= 60


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_a_stopped_job_keeps_its_data(tmp_path, stop):
    words = [*WITH_PROBE, "profile", "--out", tmp_path, "--", "timeout", 12]
    words += mpirun(1, PROFILED, 10, "wait")
    env = clean_environment() | prepare(list(map(str, words)), DRIVER_ENV)
    with subprocess.Popen(list(map(str, words)), env=env, stdout=subprocess.PIPE) as job:
        assert job.stdout.readline() == b"all rounds are done\n"
        job.send_signal(stop)
        assert job.wait(60) != 0
    assert "partial" in matchbench("advise", tmp_path).out
    assert advise(tmp_path)["hint_candidates"] == [TAME]


def test_the_exit_code_of_a_whole_run_passes_through(tmp_path):
    result, found = profile(tmp_path, mpirun(1, PROFILED, 1, "finalize", 5))
    assert result.code == found["status"] == 5 and not found["partial"]


def assert_only_the_trace_stopped(folder, result, state):
    assert (result.code, result.out) == (0, "all rounds are done\n"), result.err
    (process,) = asdict(load_profile(folder))["processes"]
    assert process["trace_state"] == state and "The counts go on" in result.err
    assert find_row(process, TAME)["receives"] == 3 * 20_000
    assert len(process["communicators"]) < 8  # 20,000 of them took one row
    assert replay(folder, process, "--engine", "auto")[0]["facts"]["trace_state"] == state
    return (folder / process["trace"]).stat().st_size


LONG_RUN = [PROFILED, 20_000, "finalize"]


def test_a_trace_keeps_to_its_cap(tmp_path):
    result, _ = profile(tmp_path, mpirun(1, *LONG_RUN), "--trace-cap", "64K")
    assert assert_only_the_trace_stopped(tmp_path, result, "capped") <= 65536


def test_a_file_size_limit_stops_only_the_trace(tmp_path):
    limited = mpirun(1, "--mca", "btl", "self", "prlimit", "--fsize=100000", *LONG_RUN)
    result, _ = profile(tmp_path, limited, "--trace")
    assert_only_the_trace_stopped(tmp_path, result, "disk-full")


def test_a_full_disk_stops_only_the_trace(tmp_path):
    if run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path]).code != 0:
        pytest.skip("cannot mount a small file system")
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=128k none disk && "$@" && cp -r disk kept'
    words = [*WITH_PROBE, "profile", "--out", "disk", "--trace", "--", *mpirun(1, *LONG_RUN)]
    env = DRIVER_ENV | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    result = run(["unshare", "-rm", "sh", "-c", script, "sh", *words], env, cwd=tmp_path)
    assert_only_the_trace_stopped(tmp_path / "kept", result, "disk-full")


def test_a_command_that_never_starts_mpi_is_reported(tmp_path):
    result, _ = profile(tmp_path, ["sh", "-c", 'printf %s "$0"; exit 9', HOSTILE])
    assert result.out == HOSTILE
    assert_refused(result, "matchbench", 9, "never started MPI")
    assert_refused(matchbench("advise", tmp_path), "matchbench", 2, "never started MPI")
    again = drive("profile", "--out", tmp_path, "--", "true")
    assert_refused(again, "matchbench", 2, "already holds a profile")


@pytest.mark.parametrize(
    ("words", "code", "phrase"),
    [
        ([], 2, "name the command"),
        (["--", "no-such-program"], 127, "command not found"),
        (["--pmpi", "--engine", "auto", "--", "true"], 2, "needs the probe"),
        (["--engine", "fast", "--", "true"], 2, "'fast' is not an engine"),
        (["--engine", "list", "--", "mpirun", "--mca", "pml", "ucx"], 77, "engine is in pml ob1"),
        (["--engine", "auto", "--", "mpirun.mpich", "true"], 77, "need Open MPI"),
    ],
)
def test_bad_input_is_refused_before_the_program_runs(tmp_path, words, code, phrase):
    assert_refused(drive("profile", "--out", tmp_path, *words), "matchbench", code, phrase)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda trace: trace[:5000], "cut off"),
        (lambda trace: b"", "empty"),
        (lambda trace: b"rank,tag\n1,2\n", "not a matchbench trace"),
        (lambda trace: trace[:8] + b"\2" + trace[9:], "later release"),
        (lambda trace: trace[:4108] + b"\x08" + trace[4109:], "damaged"),
    ],
)
def test_a_bad_trace_is_refused(tmp_path, damage, phrase):
    (stored,) = (BUILD.parent / "tests/data/profile-1/ranks").glob("*.trace")
    (tmp_path / "bad").write_bytes(damage(stored.read_bytes()))
    assert_refused(alone("match_sim", f"--trace {tmp_path}/bad"), "match_sim", 2, phrase)


def test_the_report_has_the_histogram_and_the_worst_rows_as_text(tmp_path):
    profile(tmp_path, mpirun(2, "env", f"NOTE={HOSTILE}", PROFILED, 10, "finalize"))
    assert matchbench("report", tmp_path).code == 0
    page = (tmp_path / "report.html").read_text()
    assert "Worst ranks" in page and "Worst communicators" in page and "&lt;b&gt;tame" in page
    assert "<script>" not in page and TAME not in page
    parts = ["Advice: ", "Where the time of rank", "by call site", "Worst ranks", "<h2>Queues"]
    assert sorted(parts, key=page.index) == parts and "--verify" not in page
    assert list(tmp_path.glob("plots/*depth-histogram.png"))
