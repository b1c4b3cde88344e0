"""Call traces of real runs, their replay against the probes, and the advice that follows."""

import json
import os
import shutil
import subprocess
from dataclasses import asdict

import pytest

from driving import matchbench
from matchbench.profiling.conditions import read_job_conditions
from matchbench.profiling.folder import load_profile
from matchbench.profiling.layout import find_structure
from matchbench.profiling.simulation import simulate
from matchbench.profiling.structures import Matching, Queue, find_known_queue
from profiling import advise, drive, find_probe_variables, find_row, mpirun, profile
from support import BUILD, PROBED, ROOT, UCX, assert_refused, run

STORED = ROOT / "tests/data/calls-1"
TRACED = BUILD / "ci/tests/traced"
REPLAYER = BUILD / "ci/libexec/matchbench/replay_calls"
ON_MPICH = ["mpirun.mpich", "-np", 2, BUILD / "mpich/tests/traced"]
GLOBAL_LIST = Matching(Queue("global-list"), Queue("global-list"))
REVERSED_IN_FORTRAN = """program reversed
use mpi
integer, parameter :: n = 2000
integer :: rank, i, error, values(n), requests(n)
call MPI_Init(error)
call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
do i = 1, merge(n, 0, rank == 0)
    call MPI_Irecv(values(i), 1, MPI_INTEGER, 1, i, MPI_COMM_WORLD, requests(i), error)
end do
call MPI_Barrier(MPI_COMM_WORLD, error)
do i = merge(n, 0, rank == 1), 1, -1
    call MPI_Send(rank, 1, MPI_INTEGER, 0, i, MPI_COMM_WORLD, error)
end do
if (rank == 0) call MPI_Waitall(n, requests, MPI_STATUSES_IGNORE, error)
call MPI_Finalize(error)
end program
"""


def add_up_to(number):
    return number * (number + 1) // 2


def plant_fingerprint(folder, structure="global-list", colliding_tag=None, entry_ns=1e6):
    """A real one, with entries so costly that no verdict depends on the machine's load.

    Once the folder has a profile, it claims to have been taken with that job's stack.
    """
    records = list(map(json.loads, (STORED / "fingerprint.jsonl").read_text().splitlines()))
    observed = records[1]["observed"]
    for queue in ("posted", "unexpected"):
        observed[f"{queue}_structure"] = structure
        observed[queue]["colliding_tag"] = colliding_tag
        for kind in ("other_tags", "wildcards"):
            observed[queue][kind]["timings"] = [{"depth": 1024, "entry_ns": entry_ns}]
    for stack in folder.glob("*/*.stack"):
        found = load_profile(folder)
        observed["stack"] = stack.read_text()
        records[0]["environment"] |= {
            "mpi_library": found.library.replace(" 4", " Version: 4" if not found.pml else " v4"),
            "variables": read_job_conditions(found, folder).transport,
        }
    folder.mkdir(exist_ok=True)
    (folder / "fingerprint.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))


def trace(folder, command, *options, structure="global-list", colliding_tag=None, **settings):
    plant_fingerprint(folder)  # so that profile takes none
    result, found = profile(folder, command, "--trace", *options, **settings)
    assert result.code == 0, result.err
    plant_fingerprint(folder, structure, colliding_tag)
    return found


def replay_calls(folder, matching, change=""):
    return simulate(load_profile(folder), folder, REPLAYER, matching, change)


def count_entries(simulation):
    return sum(rank.entries for rank in simulation.ranks)


def assert_agrees_with_the_probe(folder, stack, command):
    trace(folder, command, env=find_probe_variables(stack.env_script) | stack.env)
    found = load_profile(folder)
    known = find_known_queue(found.pml, found.engine_in_effect)
    simulation = replay_calls(folder, Matching(known, known))
    measured = sum(process.entries for process in found.processes)
    assert measured > 20 * simulation.messages
    assert count_entries(simulation) == pytest.approx(measured, rel=0.05)
    assert simulation.never_received == simulation.found_too_soon == 0


@pytest.mark.parametrize(
    ("stack", "pattern"),
    [
        (PROBED, "persistent"),
        (PROBED, "communicators"),
        (PROBED, "iprobe"),
        (PROBED.on_engine("list"), "improbe"),
        (UCX, "colliding"),
        (UCX, "wildcards"),
        (UCX, "iprobe"),
    ],
)
@pytest.mark.sampled
def test_the_replay_agrees_with_the_probe_on_the_same_run(tmp_path, stack, pattern):
    engine = stack.env.get("OMPI_MCA_pml_ob1_match_engine", "stock")
    assert_agrees_with_the_probe(tmp_path, stack, mpirun(2, TRACED, pattern, 300, 2))
    assert load_profile(tmp_path).engine_in_effect == engine


@pytest.mark.slow
def test_the_replay_agrees_for_threads(tmp_path):
    halo = [BUILD / "ci/bin/halo_lowcost", "--threads", "4x4x4", "--order", "reverse"]
    assert_agrees_with_the_probe(tmp_path, PROBED, mpirun(2, *halo, "--trials", 2))


@pytest.mark.exclusive
def test_a_rank_whose_clock_is_a_day_ahead_is_aligned(tmp_path):
    ahead = ["unshare", "--time", "--monotonic", 86400, "--fork"]
    if run([*ahead, "true"]).code != 0:
        pytest.skip("cannot make a time namespace")
    program = [TRACED, "iprobe", 300, 2]
    found = trace(tmp_path, mpirun(1, *program, ":", "-np", 1, *ahead, *program), "--pmpi")
    path = tmp_path / found["processes"][1]["calls"]["path"]
    data = path.read_bytes()
    header = find_structure("mb_calls_header_t").from_buffer_copy(data)
    for alignment in (header.at_start, header.at_end):
        assert abs((1 << 64) - alignment.offset_ns - 86400 * 10**9) <= alignment.error_ns + 1
    # On a busy machine the alignment itself can be rough, so the true offset replaces it.
    for alignment in (header.at_start, header.at_end):
        alignment.offset_ns = (1 << 64) - 86400 * 10**9
    path.write_bytes(bytes(header) + data[len(bytes(header)) :])
    simulation = replay_calls(tmp_path, GLOBAL_LIST)
    assert (simulation.found_too_soon, simulation.never_received) == (0, 0)
    assert sum(rank.entries for rank in simulation.ranks) == 4 * (150 * 151 + 150)


@pytest.mark.slow
def test_every_message_of_a_program_with_threads_cancels_and_probes_is_received(tmp_path):
    trace(tmp_path, mpirun(3, BUILD / "ci/tests/ordering", 3, 1, "wild"), "--pmpi")
    simulation = replay_calls(tmp_path, GLOBAL_LIST)
    assert simulation.messages > 1000 and simulation.never_received == 0


@pytest.mark.parametrize(
    ("arguments", "verdict", "entries"),
    [
        ("pingpong 20 1", "abstain", 40),
        ("persistent 100 2", "restructure", 2 * add_up_to(100)),
        ("improbe 100 1", "restructure", 50 * 51 + 50),
    ],
)
@pytest.mark.slow
def test_advice_on_mpich(tmp_path, arguments, verdict, entries):
    trace(tmp_path, [*ON_MPICH, *arguments.split()])
    said, text = advise(tmp_path, "--simulate"), drive("advise", tmp_path, "--simulate").out
    assert (said["verdict"], said["source"]) == (verdict, "simulated")
    assert said["entries_examined"] == entries and said["matching_share"] <= said["mpi_share"]
    assert "collectives" in text and "OMPI_" not in text and "Try:" not in text
    assert bool(said["remedies"]) == bool(said["call_sites"]) == (verdict == "restructure")
    assert {remedy["name"] for remedy in said["remedies"]} <= {"order", "split", "wildcard"}


@pytest.mark.parametrize(
    ("pattern", "remedy", "structure"),
    [
        ("reversed", "split", "per-communicator-list"),
        ("colliding", "tags", "hashed"),
        ("wildcards", "wildcard", "hashed"),
    ],
)
@pytest.mark.slow
def test_the_top_change_does_what_its_replay_said(tmp_path, pattern, remedy, structure):
    shape = {"structure": structure, "colliding_tag": 1021 if structure == "hashed" else None}
    before, after = tmp_path / "before", tmp_path / "after"
    trace(before, [*ON_MPICH, pattern, 200, 1], **shape)
    trace(after, [*ON_MPICH, pattern, 200, 1, remedy], **shape)
    assert advise(before, "--simulate")["remedies"][0]["name"] == remedy
    queue = Queue(structure, shape["colliding_tag"] or 0)
    foreseen = count_entries(replay_calls(before, Matching(queue, queue), remedy))
    assert foreseen == pytest.approx(advise(after)["entries_examined"], rel=0.15)
    assert foreseen < add_up_to(200) / 10


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
@pytest.mark.slow
def test_a_fortran_program_is_traced_and_its_line_is_named(tmp_path, mpi):
    (tmp_path / "reversed.f90").write_text(REVERSED_IN_FORTRAN)
    assert run([f"mpifort.{mpi}", "-g", "reversed.f90", "-o", "reversed"], cwd=tmp_path).code == 0
    launcher = mpirun(2) if mpi == "openmpi" else ON_MPICH[:3]
    trace(tmp_path / "out", [*launcher, tmp_path / "reversed"], "--pmpi")
    said = advise(tmp_path / "out", "--simulate")
    assert said["entries_examined"] == add_up_to(2000)
    (site,) = next(each["sites"] for each in said["functions"] if each["name"] == "MPI_Send")
    assert site["place"].startswith("reversed.f90:12") and site["calls"] == 2000
    if mpi == "openmpi":
        assert "call MPI_Comm_set_info" in drive("advise", tmp_path / "out", "--simulate").out
    assert said["call_sites"][0]["place"].startswith("reversed.f90:8")


def test_a_communicator_appears_once_and_probes_have_a_column(tmp_path):
    _, found = profile(tmp_path / "a", mpirun(2, TRACED, "communicators", 5, 1), "--pmpi")
    rows = [find_row(process, "named by rank 0") for process in found["processes"]]
    assert [(row["receives"], sum(row["sizes"])) for row in rows] == [(6, 0), (0, 5)]
    result, found = profile(tmp_path / "b", mpirun(2, TRACED, "improbe", 10, 1), "--pmpi")
    world = find_row(found["processes"][0], "MPI_COMM_WORLD")
    assert world["receives"] + world["probes"] >= world["any_source"] >= 10
    assert "receives  probe calls  any source" in result.err


def test_without_a_trace_or_with_a_rank_missing_there_is_no_simulation(tmp_path):
    profile(tmp_path / "counts", mpirun(2, TRACED, "reversed", 100, 1), "--pmpi")
    said = advise(tmp_path / "counts", "--simulate")
    assert (said["verdict"], said["matching_share"]) == ("abstain", None)
    assert "--trace" in said["reason"]
    shutil.copytree(STORED, tmp_path / "partial")
    document = json.loads((STORED / "profile.json").read_text())
    del document["processes"][1]
    (tmp_path / "partial/profile.json").write_text(json.dumps(document))
    assert (
        "1 of the ranks left no call trace" in advise(tmp_path / "partial", "--simulate")["doubts"]
    )


def test_a_capped_trace_cannot_say_no_gain_for_the_rest_of_the_run(tmp_path):
    command = mpirun(1, BUILD / "ci/tests/profiled", 20_000, "finalize")
    found = trace(tmp_path, command, "--pmpi", "--trace-cap", "64K", structure="indexed")
    (process,) = found["processes"]
    assert process["calls"]["state"] == "capped"
    assert (tmp_path / process["calls"]["path"]).stat().st_size <= 65536
    assert find_row(process, "<b>tame</b>")["receives"] == 3 * 20_000
    said = advise(tmp_path, "--simulate")
    assert said["verdict"] == "abstain" and said["coverage"] < 0.5


def test_a_file_size_limit_and_a_kill_leave_a_trace_that_replays(tmp_path):
    limited = ["--mca", "btl", "self", "prlimit", "--fsize=100000"]
    for name, words, state in [("full", limited, "disk-full"), ("killed", [], "partial")]:
        command = mpirun(1, *words, BUILD / "ci/tests/profiled", 2000, "kill")
        result, found = profile(tmp_path / name, command, "--pmpi", "--trace")
        assert (result.code, result.out) == (137, "all rounds are done\n")
        assert found["processes"][0]["calls"]["state"] == state
        messages = replay_calls(tmp_path / name, GLOBAL_LIST).messages
        assert messages == 4 * 2000 if state == "partial" else 0 < messages < 4 * 2000


def replay_in_4_mib(folder):
    paths = [str(folder / process.calls.path) for process in load_profile(folder).processes]
    plan = json.dumps({"traces": paths, "change": "", **asdict(GLOBAL_LIST)}).encode()
    # It reads nothing until its input ends, so the limit is in place before it starts to work.
    with subprocess.Popen([REPLAYER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as replayer:
        assert run(["prlimit", f"--pid={replayer.pid}", f"--data={4 << 20}"]).code == 0
        out, _ = replayer.communicate(plan, timeout=60)
    return json.loads(out)["messages"], sum(map(os.path.getsize, paths))


@pytest.mark.slow
def test_a_replay_needs_far_less_memory_than_its_traces_take(tmp_path):
    trace(tmp_path, mpirun(1, BUILD / "ci/tests/profiled", 60_000, "finalize"), "--pmpi")
    messages, size = replay_in_4_mib(tmp_path)
    assert messages == 4 * 60_000 and size > 12 << 20


@pytest.mark.exclusive
def test_a_new_user_needs_only_profile_and_advise(tmp_path):
    env = {"MATCHBENCH_CACHE": str(tmp_path / "cache")}
    result = matchbench(
        "profile", "--out", tmp_path, "--trace", "--", *ON_MPICH, "iprobe", 8000, 1, env=env
    )
    assert result.code == 0, result.err
    for _ in range(4):  # each takes a new fingerprint, until one is settled
        said = json.loads(matchbench("advise", tmp_path, "--json", "-", env=env).out)
        if said["entries_examined"] is not None:
            break
        assert "quieter machine" in json.dumps(said["findings"])
    assert (said["verdict"], said["source"]) == ("restructure", "simulated")
    assert said["matching_share_source"] == "sampled"
    assert said["entries_examined"] == 2 * (4000 * 4001 + 4000)
    assert said["remedies"][0]["name"] == "order"
    assert said["call_sites"][0]["place"].startswith("traced.c:")


def test_a_simulation_alone_gives_no_all_clear(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    plant_fingerprint(tmp_path, entry_ns=0.1)
    said = advise(tmp_path)
    assert said["verdict"] == "abstain" and said["matching_share"] < 0.005
    assert any("only a replay says" in doubt for doubt in said["doubts"])


def test_the_fingerprint_of_another_mpi_is_refused(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/data/timings/fingerprint-ob1.jsonl", tmp_path / "fingerprint.jsonl")
    assert_refused(matchbench("advise", tmp_path), "matchbench", 2, "taken with Open MPI 4.1.4")


def test_format_1_of_call_traces_and_fingerprints_still_opens():
    said = advise(STORED)
    assert (said["source"], said["entries_examined"]) == ("simulated", 2 * add_up_to(40))


@pytest.mark.parametrize(
    ("name", "damage", "phrase"),
    [
        ("ranks/rank-1*.calls", lambda data: data[:500], "cut off"),
        ("ranks/rank-1*.calls", lambda data: b"rank,tag\n" * 50, "not a matchbench call trace"),
        ("ranks/rank-1*.calls", lambda data: data[:8] + b"\2" + data[9:], "later release"),
        ("ranks/rank-1*.calls", lambda data: data[:264] + b"\x63" + data[265:], "damaged"),
        ("ranks/rank-1*.calls", lambda data: data[:16] + b"otherjob" + data[24:], "this job"),
        ("fingerprint.jsonl", lambda data: data[:3000], "no whole fingerprint"),
        ("fingerprint.jsonl", lambda data: data.replace(b"global-list", b"heap"), "damaged"),
    ],
)
def test_a_bad_trace_or_fingerprint_is_refused(tmp_path, name, damage, phrase):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    (path,) = tmp_path.glob(name)
    path.write_bytes(damage(path.read_bytes()))
    assert_refused(matchbench("advise", tmp_path), "matchbench", 2, phrase)
