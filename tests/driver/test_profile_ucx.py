"""The profiler under pml ucx, and how it chooses and forwards its instruments."""

import json
import os

import pytest

from driving import DRIVER, DRIVER_ENV, matchbench
from profiling import (
    OUTCOMES,
    PROFILED,
    drive,
    find_probe_variables,
    find_row,
    mpirun,
    profile,
    replay,
)
from support import BUILD, UCX, UCX_OVER_TCP, run, samples

ANY_DEVICE = ["--mca", "pml_ucx_tls", "any", "--mca", "pml_ucx_devices", "any"]
# Open MPI gives each new communicator the lowest context that is free, from 3 on.
WILD, TAME = 3, 4
REPORT = """echo $(hostname) $MATCHBENCH_UCX_PROFILE $MATCHBENCH_PROFILE \\
    $MATCHBENCH_PROFILE_TRACE_BYTES $LD_PRELOAD"""
PMPI_LIBRARY = "lib/libmatchbench_pmpi.so"
NEIGHBOURS = """#include <mpi.h>
int main(void) {
    int sizes[] = {2, 1, 1}, periods[] = {1, 1, 1}, sent[6] = {0}, received[6];
    MPI_Comm grid;
    MPI_Init(0, 0);
    MPI_Cart_create(MPI_COMM_WORLD, 3, sizes, periods, 0, &grid);
    MPI_Neighbor_alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, grid);
    return MPI_Finalize();
}
"""


def profile_ucx(folder, command, *options, stack=UCX):
    env = find_probe_variables(stack.env_script) | stack.env
    result, found = profile(folder, command, *options, env=env)
    assert (found["source"], found["probe_kind"]) == ("probe", "ucx"), result.err
    return result, found


def find_context(process, number):
    (row,) = (row for row in process["communicators"] if row["id"] == number)
    return row


def add_up(process, name):
    return sum(row[name] for row in process["communicators"])


def count_searches(process, outcomes=OUTCOMES):
    rows = process["communicators"]
    return sum(sum(row["searches"][name]["depths"]) for row in rows for name in outcomes)


def assert_replays(folder, process, state="complete"):
    """The simulator fails unless every search hits or misses as it did in UCX."""
    (case,) = replay(folder, process, "--engine", "list")
    assert case["facts"]["trace_state"] == state
    if state == "complete":
        assert samples(case, "searches") == [count_searches(process)]


@pytest.mark.parametrize(("one_bucket", "items", "deepest"), [("0", 30, 1), ("1", 60, 3)])
def test_known_traffic_gives_exact_counts(tmp_path, one_bucket, items, deepest):
    stack = UCX.using(MATCHBENCH_UCX_ONE_BUCKET=one_bucket)
    result, found = profile_ucx(tmp_path, mpirun(2, PROFILED, 10, "finalize"), stack=stack)
    assert (result.code, result.out) == (0, "all rounds are done\n")
    assert not found["partial"] and "of pml ucx" in result.err
    assert [(each["rank"], each["ranks"]) for each in found["processes"]] == [(0, 2), (1, 2)]
    for process in found["processes"]:
        tame, wild = find_context(process, TAME), find_context(process, WILD)
        assert tame["engine"] == ("one-bucket" if one_bucket == "1" else "stock")
        assert (tame["receives"], tame["any_source"], tame["origin"]) == (30, 0, "")
        assert (tame["longest_posted"], tame["longest_unexpected"]) == (3, 0)
        hits = tame["searches"]["posted_hit"]
        assert (sum(hits["depths"]), hits["items"], hits["max_depth"]) == (30, items, deepest)
        assert (tame["bytes"], sum(tame["sizes"])) == (10 * 100_200, 30)
        assert (wild["receives"], wild["any_source"], wild["any_tag"]) == (10, 10, 0)
        assert find_row(process, "MPI_COMM_WORLD")["receives"] == 0  # it has only collectives


@pytest.mark.slow
def test_a_replay_follows_ucx(tmp_path):
    """With threads, wildcards, cancels and every kind of probe."""
    script = mpirun(3, BUILD / "ci/tests/ordering", 3, 1, "wild")
    result, found = profile_ucx(tmp_path, script, "--trace")
    assert result.code == 0, result.err
    first = found["processes"][0]
    assert all(add_up(first, name) > 0 for name in ("cancels", "probes", "any_source", "any_tag"))
    assert sum(row["searches"]["posted_hit"]["time_ns"] for row in first["communicators"]) > 0
    for process in found["processes"]:
        assert_replays(tmp_path, process)


def test_a_collective_whose_tag_is_cut_to_minus_one_is_no_wildcard(tmp_path):
    (tmp_path / "grid.c").write_text(NEIGHBOURS)
    assert run(["mpicc.openmpi", "grid.c", "-o", "grid"], cwd=tmp_path).code == 0
    _, found = profile_ucx(tmp_path / "out", mpirun(2, tmp_path / "grid"), "--trace")
    assert add_up(found["processes"][0], "any_tag") == 0
    assert_replays(tmp_path / "out", found["processes"][0])


@pytest.mark.slow
def test_what_a_card_matches_leaves_the_queue_without_a_search(tmp_path):
    stack = UCX_OVER_TCP.using(UCX_RNDV_SCHEME="put_zcopy", UCX_RC_MLX5_TM_ENABLE="y")
    card = f"LD_PRELOAD={BUILD}/ci/tests/libmock_card.so"
    latency = [BUILD / "ci/bin/tagmatch_latency", "--size", "4K", "--prepost", "-i", 200, "-x", 2]
    command = mpirun(2, "env", card, *latency, "--depth", 8, "--filler-size", "4K", "--json", "-")
    result, found = profile_ucx(tmp_path, command, "--trace", stack=stack)
    assert result.cases[0]["observed"]["hardware_matches"] >= 200
    for process in found["processes"]:
        messages = sum(sum(row["sizes"]) for row in process["communicators"])
        assert messages - count_searches(process, ["posted_hit", "posted_miss"]) >= 200
        assert max(row["longest_posted"] for row in process["communicators"]) < 20
        assert_replays(tmp_path, process)


def test_a_killed_program_keeps_its_counts_and_a_trace_keeps_to_its_cap(tmp_path):
    command = mpirun(1, PROFILED, 20_000, "kill")
    result, found = profile_ucx(tmp_path, command, "--trace-cap", "64K")
    (process,) = found["processes"]
    assert result.code == 137 and found["partial"] and process["seconds"] > 0
    assert find_context(process, TAME)["receives"] == 3 * 20_000
    assert (tmp_path / process["trace"]).stat().st_size <= 65536
    assert_replays(tmp_path, process, "capped")


def test_without_counts_only_the_run_time_is_kept(tmp_path):
    from matchbench.profiling.raw import read_processes

    settings = {"MATCHBENCH_UCX_PROFILE": str(tmp_path), "MATCHBENCH_UCX_PROFILE_COUNTS": "0"}
    assert UCX.using(**settings).launch(1, PROFILED, 1, "finalize").code == 0
    (process,) = read_processes(tmp_path)
    assert process.finished and process.seconds > 0 and not process.communicators


def test_a_ucx_that_open_mpi_tries_and_passes_over_leaves_no_profile(tmp_path):
    losing = UCX.using(OMPI_MCA_pml="^cm", OMPI_MCA_pml_ucx_priority="1")
    result = losing.using(MATCHBENCH_UCX_PROFILE=str(tmp_path)).launch(1, PROFILED, 1, "finalize")
    assert result.code == 0 and not list(tmp_path.iterdir())


@pytest.mark.parametrize(("options", "kind"), [(ANY_DEVICE, "ucx"), ([], "ob1")])
@pytest.mark.slow
def test_the_probe_follows_the_librarys_own_choice_and_forces_none(tmp_path, options, kind):
    """No probe is sourced. Without a network card, UCX wins only if it may take any device."""
    rank = ["sh", "-c", 'echo "$OMPI_MCA_pml"; exec "$@"', "sh", PROFILED, 1, "finalize"]
    env = {"OMPI_MCA_pml": "^cm", "PROBE_TO_BUILD_FIRST": str(UCX.env_script)}
    command = mpirun(1, *options, *rank)
    result = matchbench("profile", "--out", tmp_path, "--", *command, env=env)
    assert (result.code, result.out) == (0, "^cm\nall rounds are done\n"), result.err
    found = json.loads((tmp_path / "profile.json").read_text())
    assert found["probe_kind"] == kind and count_searches(found["processes"][0]) > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")
@pytest.mark.parametrize("way", ["plainly", "in a script", "with the user's list"])
@pytest.mark.xdist_group("cluster")
@pytest.mark.slow
def test_both_instruments_reach_every_program_on_another_host(cluster, tmp_path, way):
    """The ranks only print what they got."""
    report = tmp_path / "report"
    report.write_text(REPORT)
    rank = ["--host", "node2", "sh", report]
    command = mpirun(1, *rank, ":", "-np", 1, *rank)
    env = (
        DRIVER_ENV
        | find_probe_variables(UCX.env_script)
        | {"OMPI_MCA_plm_rsh_agent": str(cluster.agent)}
    )
    if way == "in a script":
        command = ["sh", "-c", " ".join(map(str, command)).replace("--host", "-x A=1 --host")]
    elif way == "with the user's list":
        env["OMPI_MCA_mca_base_env_list"] = "MY_OWN=1"
    out = tmp_path / "out"
    words = [*DRIVER, "profile", "--out", out, "--trace", "--", *command]
    result = cluster.run(*words, env=env)
    line = f"node2 {out}/ranks {out}/calls {64 << 20} {BUILD}/ci/{PMPI_LIBRARY}\n"
    assert result.out == 2 * line, result.err


@pytest.mark.parametrize(
    ("launcher", "preset"),
    [
        (mpirun(1, "-x", "LD_PRELOAD=libm.so.6"), "ci"),
        (["mpirun.mpich", "-genv", "LD_PRELOAD", "libm.so.6", "-np", 1], "mpich"),
    ],
)
def test_pmpi_alone_gets_its_settings_beside_the_commands_own_preload(tmp_path, launcher, preset):
    library = BUILD / preset / PMPI_LIBRARY
    rank = ["sh", "-c", REPORT, library]  # naming the library has it built
    result, found = profile(tmp_path, [*launcher, *rank], "--pmpi", "--trace-cap", "1M")
    settings = [str(tmp_path / "ranks"), str(1 << 20), f"libm.so.6:{library}"]
    assert (result.out.split()[1:], found["probe_kind"]) == (settings, ""), result.err


@pytest.mark.exclusive
def test_the_engine_is_offered_inside_ucx_and_profiles_there(tmp_path):
    program = mpirun(2, *ANY_DEVICE, BUILD / "ci/tests/traced", "colliding", 3000, 3)
    env = find_probe_variables(UCX.env_script) | UCX.env
    profile_ucx(tmp_path / "stock", program)
    advice = json.loads(drive("advise", tmp_path / "stock", "--json", "-", env=env).out)
    assert advice["verdict"] == "switch" and advice["engine"] == "auto"
    _, found = profile_ucx(tmp_path / "auto", program, "--engine", "auto")
    rows = [row for process in found["processes"] for row in process["communicators"]]
    assert sum(each["items"] for row in rows for each in row["searches"].values()) < 10 * 9000
