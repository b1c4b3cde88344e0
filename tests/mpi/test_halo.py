"""What the halo benchmarks measure on real MPI libraries."""

import csv
import os
import re
from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from support import MPICH, PROBED, ROOT, SANITIZED, STOCK, assert_refused, run, samples

STENCILS = [(5, "8x4"), (9, "8x4"), (7, "4x4x2"), (27, "4x4x4")]
# Pages that are never touched take no memory. ASan stops it if the allocation was too small.
TOUCH_THE_ENDS = r"""
#include <stdio.h>
#include "halo/team.h"
int main(void) {
    mb_team_t team;
    if (!mb_team_init(&team, true, 1, 30, 160 << 20)) return 1;
    for (uint32_t message = 0; message < 30; message++) {
        team.transfers[message].slot = message;
        char *payload = mb_team_payload(&team, message);
        payload[0] = payload[team.size - 1] = 1;
        printf("%td\n", payload - team.payloads);
    }
    mb_team_release(&team);
}
"""


def assert_all_hits(case):
    assert set(samples(case, "posted_hits")) == {case["facts"]["messages"]}
    assert set(samples(case, "posted_misses")) == {0}


@pytest.mark.parametrize(("stencil", "shape"), STENCILS)
@pytest.mark.sampled
def test_ideal_and_reverse_depths_are_exact(stencil, shape):
    arguments = f"--stencil {stencil} --threads {shape} --order ideal,reverse --engine list,stock"
    cases = PROBED.measure("halo_lowcost", f"{arguments} --trials 2").cases
    assert len(cases) == 4
    for case in cases:
        m = case["facts"]["messages"]
        items, deepest = (m, 1) if case["params"]["order"] == "ideal" else (m * (m + 1) // 2, m)
        assert samples(case, "items_searched") == [items] * 2
        assert samples(case, "max_depth") == [deepest] * 2
        assert_all_hits(case)


@pytest.mark.parametrize(("stencil", "shape"), STENCILS)
@pytest.mark.sampled
def test_shuffle_depth_is_the_inversions_of_the_tags_really_sent(stencil, shape):
    arguments = f"--stencil {stencil} --threads {shape} --order shuffle --trials 2 --warmup 0"
    result = PROBED.measure("halo_lowcost", f"{arguments} --seed 7", fault="log_tags")
    (case,) = result.cases
    m = case["facts"]["messages"]
    tags = [int(line.split()[1]) for line in result.err.splitlines() if line.startswith("tag ")]
    expected = [
        m + sum(a > b for i, a in enumerate(sent) for b in sent[i + 1 :])
        for sent in (tags[:m], tags[m:])
    ]
    assert samples(case, "items_searched") == expected
    assert m < min(expected) and max(expected) < m * (m + 1) // 2


@pytest.mark.parametrize(("stencil", "shape"), STENCILS)
@pytest.mark.sampled
def test_each_emulated_neighbour_has_a_list_of_its_own(stencil, shape):
    case_options = f"--stencil {stencil} --threads {shape}"
    plan = run([STOCK.build / "bin/halo_lowcost", "--plan", *case_options.split()]).out
    lengths = Counter(re.findall(r"[+-]\d(?:,[+-]\d)+", plan)).values()
    assert len(lengths) == stencil - 1
    arguments = f"{case_options} --comm per-neighbour --order reverse --engine stock --trials 2"
    (case,) = PROBED.measure("halo_lowcost", arguments).cases
    assert samples(case, "items_searched") == [sum(n * (n + 1) // 2 for n in lengths)] * 2
    assert samples(case, "max_depth") == [max(lengths)] * 2


def test_communicators_come_from_a_session_only_where_the_mpi_has_them():
    arguments = "--stencil 5 --comm shared,per-neighbour --session-hints=off,on --trials 2"
    for case in MPICH.measure("halo_lowcost", arguments).cases:
        has_session = case["params"].get("session_hints", False)
        assert case["params"]["hints"] == has_session
        # MPICH 4.0 takes a session's info, and hands none of it on.
        assert any("did not reach" in text for text in case["warnings"]) == has_session
    refused = STOCK.bench("halo_lowcost", "--session-hints")
    assert_refused(refused, "halo_lowcost", 77, "sessions of MPI 4.0")


def test_the_seed_fixes_the_shuffle():
    def items(seed):
        (case,) = PROBED.measure("halo_lowcost", f"--order shuffle --trials 3 --seed {seed}").cases
        return samples(case, "items_searched")

    assert items(1) == items(1) != items(2)


@pytest.mark.slow
def test_every_shape_in_the_papers_table_runs():
    shapes = defaultdict(dict)
    with (ROOT / "tests/data/halo-counts.csv").open() as table:
        for row in csv.DictReader(table):
            shapes[row["stencil"]][row["threads"]] = int(row["messages"])
    for stencil, messages in shapes.items():
        arguments = f"--stencil {stencil} --threads {','.join(messages)} --trials 1 --warmup 0"
        cases = PROBED.measure("halo_lowcost", arguments).cases
        assert {c["params"]["threads"]: samples(c, "posted_hits")[0] for c in cases} == messages


@pytest.mark.parametrize(
    ("ranks", "cases"), [(9, "5,9 --threads 3x4"), (27, "7,27 --threads 1x2x3")]
)
@pytest.mark.slow
def test_realworld_measures_the_centre(ranks, cases):
    arguments = f"--stencil {cases} --engine list,stock --comm shared,per-thread --trials 2"
    result = PROBED.measure("halo_realworld", arguments, ranks=ranks)
    assert len(result.cases) == 8
    for case in result.cases:
        assert_all_hits(case)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_crowded_centre_has_a_cpu_to_itself_only_while_its_searches_are_timed():
    two_cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    stack = replace(PROBED, launcher=("taskset", "-c", two_cpus, *PROBED.launcher))
    for level, placement in [("time", "rank-0-apart"), ("depth", "none")]:
        arguments = f"--stencil 5 --probe {level} --trials 1"
        (case,) = stack.measure("halo_realworld", arguments, ranks=9).cases
        assert case["observed"]["placement"] == placement


def test_every_size_communicator_and_overtaking_verifies_under_the_sanitizers():
    arguments = "--stencil 9 --size 0,1,4K,1M --comm shared,per-thread --overtaking=off,on"
    result = SANITIZED.measure("halo_lowcost", f"{arguments} --order race,reverse --trials 2")
    assert len(result.cases) == 32
    for case in result.cases:
        assert_all_hits(case)
        assert case["observed"]["overtaking"] == case["params"]["overtaking"]
        if case["params"]["comm"] == "per-thread":
            assert max(samples(case, "max_depth")) <= 5  # a corner thread's messages


def test_a_request_for_each_neighbour_leaves_26_matches_of_728():
    arguments = "--threads 4x4x4 --exchange messages,persistent,finepoints --trials 2"
    cases = SANITIZED.measure("halo_lowcost", arguments).cases
    assert [samples(case, "posted_hits") for case in cases] == [[728] * 2, [26] * 2, [26] * 2]
    assert cases[2]["observed"]["transport"] == "sends"


def test_real_neighbours_exchange_faces():
    arguments = "--stencil 9 --exchange persistent,finepoints --size 0,64K --trials 2 --warmup 1"
    assert len(STOCK.measure("halo_realworld", arguments, ranks=9).cases) == 4


def test_native_faces_have_a_time_and_no_depth():
    (case,) = MPICH.measure("halo_lowcost", "--exchange native --stencil 9 --trials 2").cases
    assert list(case["metrics"]) == ["exchange_time_us"]


def test_a_corrupted_face_is_caught():
    plane = STOCK.using(FAULT_SIZE=str(4 * 1001))
    result = plane.bench("halo_lowcost", "--exchange finepoints --size 1001", fault="corrupt")
    assert result.code == 1 and "wrong data" in result.err


@pytest.mark.slow
def test_payloads_of_more_than_4_gib_do_not_overflow(tmp_path):
    (tmp_path / "ends.c").write_text(TOUCH_THE_ENDS)
    command = ["mpicc.openmpi", "-fsanitize=address", "-fopenmp", "-D_GNU_SOURCE", "-o", "ends"]
    command += [f"-I{ROOT}/include", f"-I{ROOT}/src", "ends.c", ROOT / "src/halo/team.c"]
    # The rest of team.c calls the harness, and is left out.
    built = run([*command, "-ffunction-sections", "-Wl,--gc-sections"], cwd=tmp_path)
    assert built.code == 0, built.err
    result = run([tmp_path / "ends"])
    assert result.code == 0, result.err
    assert result.out.split() == [str(message * 160 * 2**20) for message in range(30)]


@pytest.mark.skipif(
    "MATCHBENCH_TEST_BIG" not in os.environ, reason="set MATCHBENCH_TEST_BIG to use 9 GB of memory"
)
@pytest.mark.exclusive
def test_a_case_of_more_than_4_gib_runs():
    arguments = "--threads 1x1x1 --size 160M --trials 1 --warmup 0"
    (case,) = STOCK.measure("halo_lowcost", arguments).cases
    assert case["facts"]["messages"] * case["params"]["size"] > 2**32


def test_timing_gives_histograms_of_every_search():
    result = PROBED.measure("halo_lowcost", "--order reverse --probe time --trials 3")
    (case,) = result.cases
    assert case["params"]["engine"] == "list"
    assert case["histograms"]["posted_hit_depth"]["counts"] == [0, 3, 6, 12, 24, 48, 96, 192, 75]
    assert sum(case["histograms"]["posted_hit_time"]["counts"]) == 3 * 152
    for searching, exchange in zip(
        samples(case, "search_time_us"), samples(case, "exchange_time_us"), strict=True
    ):
        assert 0 < searching < exchange


def test_the_table_shows_quartiles_ratio_and_histograms():
    text = PROBED.bench("halo_lowcost", "--order reverse --probe time --trials 3").out
    rows = [line.split() for line in text.splitlines()]
    assert ["items_searched", "11628", "11628", "11628", "items", "measured"] in rows
    assert ["items_over_ideal", "76.5", "76.5", "76.5", "ratio", "measured"] in rows
    assert ["64-127", "|" + "=" * 40, "192"] in rows
    assert "posted_hit_time" in text
    assert "# warning: threads outnumber their CPUs" in text


@pytest.mark.parametrize(
    ("stack", "arguments", "why"),
    [(MPICH, "", "MPICH"), (STOCK, "", "build-probe"), (PROBED, "--probe off", "--probe off")],
)
def test_without_counting_there_are_times_and_a_reason(stack, arguments, why):
    (case,) = stack.measure("halo_lowcost", f"--trials 2 {arguments}").cases
    assert list(case["metrics"]) == ["exchange_time_us"]
    assert why in case["unavailable"]["items_searched"]
    assert not case["histograms"]


@pytest.mark.exclusive
def test_realworld_runs_on_mpich():
    (case,) = MPICH.measure("halo_realworld", "--stencil 9 --trials 1 --warmup 0", ranks=9).cases
    assert case["params"]["engine"] == "stock"


def test_the_environment_is_what_was_observed():
    first = PROBED.using(UCX_TM_THRESH="7").measure("halo_lowcost", "--trials 1").records[0]
    environment = first["environment"]
    version = re.search(r"\d+\.\d+\.\d+", run([PROBED.launcher[0], "--version"]).out)[0]
    assert environment["mpi_library"].startswith(f"Open MPI v{version}")
    observed = [environment[key] for key in ("pml", "thread_level", "ranks", "probe")]
    assert observed == ["ob1", "multiple", 2, "loaded"]
    assert environment["variables"]["UCX_TM_THRESH"] == "7"
    assert len(environment["hosts"]) == len(environment["cpu_sets"]) == 2
    assert not any("differs" in warning for warning in first["warnings"])


@pytest.mark.slow
def test_crowded_ranks_get_cpus_of_their_own_unless_told_otherwise():
    for flag, placement in [("", "by-rank"), ("--placement none", "none")]:
        arguments = f"--threads 1x1x256 --stencil 7 --trials 1 {flag}"
        (case,) = STOCK.measure("halo_lowcost", arguments).cases
        assert case["observed"]["placement"] == placement
    result = STOCK.using(OMP_PROC_BIND="spread").measure("halo_lowcost", "--trials 1")
    assert result.cases[0]["observed"]["placement"] == "openmp"
    assert "the main threads of 2 ranks on one CPU" in result.out


def test_an_installed_copy_runs(tmp_path):
    assert run(["cmake", "--install", STOCK.build, "--prefix", tmp_path]).code == 0
    (case,) = replace(STOCK, build=tmp_path).measure("halo_lowcost", "--trials 1").cases
    assert case["status"] == "ok"
