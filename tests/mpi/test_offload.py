"""Hardware matching under the real UCX. No card is here, so mock_card.c plays its part."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from driving import DRIVER_ENV
from matchbench.analysis.card import asks_for_card
from support import BUILD, PROBED, UCX_OVER_TCP, assert_refused, run, samples

REQUEST = {"UCX_RC_MLX5_TM_ENABLE": "y", "UCX_WARN_UNUSED_ENV_VARS": "n"}
MOCK_CARD = BUILD / "ci/tests/libmock_card.so"
UCX = UCX_OVER_TCP.using(UCX_RNDV_SCHEME="put_zcopy")
ON = UCX.using(**REQUEST)
UNPROBED = replace(ON, env_script=None)
BRIEFLY = "--prepost --filler-size 4K -i 5 -x 2"


def run_on_card(stack, name, arguments, code=0):
    preload = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD $0" exec "$@"', MOCK_CARD]
    result = stack.launch(2, *preload, stack.build / "bin" / name, *arguments.split())
    assert result.code == code, result.err
    return result


def test_the_engine_gives_way_to_a_card_and_the_record_says_so():
    stack = ON.using(MATCHBENCH_UCX_INDEX_ALWAYS="1", MATCHBENCH_ENGINE="auto")
    result = run_on_card(stack, "tagmatch_latency", f"-m 4K:4K --depth 40 {BRIEFLY} --json -")
    (case,) = result.cases
    assert (case["params"]["engine"], case["params"]["engine_requested"]) == ("stock", "auto")
    assert "hardware matching is on" in case["warnings"][0] and tally(case)[0] > 0
    assert result.err.count("takes over from auto") == 1


def test_a_program_that_requires_the_engine_ends_where_it_gives_way():
    stack = ON.using(MATCHBENCH_UCX_REQUIRE_ENGINE="1", MATCHBENCH_ENGINE="auto")
    result = run_on_card(stack, "tagmatch_latency", f"-m 4K:4K {BRIEFLY}", code=77)
    assert "takes over from auto" in result.err


def test_a_probe_of_another_version_is_refused(tmp_path):
    source, library = tmp_path / "age.c", tmp_path / "libage.so"
    source.write_text("""#include <dlfcn.h>
__attribute__((constructor)) static void age_the_probe(void) {
    *(unsigned *)dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_matchbench_probe") = 1;
}
""")
    assert run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"]).code == 0
    preload = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD $0" exec "$@"', library]
    result = ON.launch(2, *preload, ON.build / "bin/tagmatch_latency", "-m", "1")
    assert_refused(result, "tagmatch_latency", 77, "has version 1", "build-probe --ucx again")


def read_evidence(result):
    first = result.records[0]
    warnings = [text for text in first["warnings"] if "hardware matching" in text]
    return first["environment"]["offload"], "".join(warnings)


def observe(stack):
    return read_evidence(stack.measure("tagmatch_latency", "-m 1 -i 2"))


def tally(case):
    counts = case["observed"]["timed_matches"]
    return counts["by_card"], counts["in_software"]


@pytest.mark.parametrize(
    "settings",
    [
        "TM_ENABLE=y",
        "RC_TM_ENABLE=YES",
        "DC_TM_ENABLE=1",
        "RC_TM_ENABLE=y RC_MLX5_TM_ENABLE=n",
        "RC_TM_ENABLE=y RC_MLX5_TM_ENABLE=n DC_TM_ENABLE=n",
    ],
)
def test_a_request_is_what_ucx_takes_for_one(settings):
    variables = dict(f"UCX_{setting}".split("=") for setting in settings.split())
    expected = "C_MLX5_TM_ENABLE=y" in run(["ucx_info", "-c"], variables).out
    offload, warning = observe(PROBED.using(**variables))
    assert offload["requested"] == expected == ("--mca pml ucx" in warning)
    assert offload["evidence"] == ("requested" if expected else "unknown")
    assert asks_for_card(variables) == expected


@pytest.mark.parametrize(("value", "expected"), [("on", True), ("ON", False), ("try", False)])
def test_the_benchmarks_and_the_driver_read_a_value_alike(value, expected):
    variables = {"UCX_DC_MLX5_TM_ENABLE": value}
    offload, _ = observe(PROBED.using(**variables))
    assert offload["requested"] == asks_for_card(variables) == expected


def test_a_request_on_one_rank_is_not_a_request():
    command = [UCX.build / "bin/tagmatch_latency", "-m", 1, "-i", 2, "--json", "-"]
    result = UCX.launch(1, *command, ":", "-np", 1, "env", "UCX_RC_TM_ENABLE=y", *command)
    offload, warning = read_evidence(result)
    assert offload["evidence"] == "unknown" and "not on every rank" in warning


def test_without_a_card_the_loaded_ucx_says_so_whatever_is_on_path(tmp_path):
    tool = tmp_path / "ucx_info"
    tool.write_text("#!/bin/sh\necho '#   lane[0]:  0:dc_mlx5/mlx5_0:1.0 am tag_offload'\n")
    tool.chmod(0o755)
    result = ON.using(PATH=f"{tmp_path}:/usr/bin:/bin").measure("tagmatch_latency", "-m 1 -i 2")
    offload, warning = read_evidence(result)
    assert (offload["evidence"], offload["capable"]) == ("requested", False)
    assert "no card that can do it" in warning and tally(result.cases[0]) == (0, 4)


def test_a_ucx_without_its_ucx_info_is_unknown_and_not_incapable(tmp_path):
    listing = run(["ldd", shutil.which("ucx_info")]).out.split()
    (tmp_path / "lib").mkdir()
    shutil.copy(Path(listing[listing.index("libucs.so.0") + 2]), tmp_path / "lib")
    offload, warning = observe(UNPROBED.using(LD_LIBRARY_PATH=f"{tmp_path}/lib"))
    assert offload["capable"] is None and "nothing shows" in warning


def test_a_card_that_ucx_info_d_does_not_show_is_capable(tmp_path):
    env = ON.env | {"LD_PRELOAD": str(MOCK_CARD)}
    assert "tag_" not in run(["ucx_info", "-d"], env).out
    table = run_on_card(UNPROBED, "tagmatch_latency", f"-m 4K:4K -i 2 --json {tmp_path}/out").out
    first, case, _ = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert first["environment"]["offload"]["evidence"] == "capable"
    assert "timed_matches" not in case["observed"] and "share of the matches is unknown" in table


@pytest.mark.parametrize(("transports", "level"), [("sm,tcp", "capable"), ("tcp", "activated")])
def test_ucxs_log_tells_a_capable_card_from_one_in_use(tmp_path, transports, level):
    stack = UNPROBED.using(
        UCX_TLS=f"{transports},self",
        UCX_IB_MLX5_DEVX="n",
        UCX_LOG_LEVEL="debug",
        UCX_LOG_FILE=f"{tmp_path}/ucx.%h.%p.log",
    )
    offload, _ = read_evidence(run_on_card(stack, "tagmatch_latency", "-m 1 -i 2 --json -"))
    assert offload["evidence"] == level
    logs = [path.read_text() for path in tmp_path.iterdir()]
    assert len(logs) == 2 and all("Tag Matching enabled" in log for log in logs)


def test_each_point_has_the_cards_share_of_its_timed_matches_alone(tmp_path):
    """Unprimed, the colliding fillers would stay in software and keep the timed receives there."""
    sweep = "--size 8,4K,64K --depth 1000,1024 --collisions 100 --warmup 1 --trials 2"
    arguments = f"{BRIEFLY} {sweep} --probe off --json {tmp_path}/out"
    table = run_on_card(ON, "tagmatch_latency", arguments).out
    first, *cases, _ = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert first["environment"]["offload"]["evidence"] == "matched" and len(cases) == 6
    for case in cases:
        fits = case["params"]["size"] > 8 and case["params"]["depth"] < 1024
        assert tally(case) == ((20, 0) if fits else (0, 20)), case["params"]
        assert case["observed"]["timed_matches"]["card_share"] == fits
    assert table.count("#   ran in software: the card made 0 of 20 timed matches") == 4
    assert table.count("#   the card made 20 of 20 timed matches") == 2


@pytest.mark.parametrize("level", ["", "--probe depth", "--probe time"])
def test_no_search_is_counted_while_the_clock_runs(level):
    """Counting slows only software matching, so it would favour a card."""
    arguments = f"--size 8 --depth 16 --collisions 100 {BRIEFLY} --trials 2 {level}"
    (case,) = UCX.measure("tagmatch_latency", arguments, fault="slow_counting").cases
    planted_us = 1000e6 / 2
    assert max(samples(case, "latency_us")) < planted_us
    assert samples(case, "items_searched") == [17, 17] and tally(case) == (0, 20)
    assert ("posted_hit_time" in case["histograms"]) == ("time" in level)


def test_bandwidths_replies_are_left_out_and_depth_stays_exact():
    sweep = "--size 4K -W 2 --depth 16 --collisions 100 --wildcard none,transient,permanent"
    plain, transient, permanent = run_on_card(
        ON, "tagmatch_bw", f"{BRIEFLY} {sweep} --json -"
    ).cases
    assert [tally(case) for case in (plain, transient, permanent)] == [(10, 0), (10, 0), (0, 10)]
    assert samples(plain, "items_searched") == [pytest.approx(17 / 3)]  # the replies' searches


def test_a_halos_first_exchange_reaches_the_card_on_every_communicator():
    sweep = "--stencil 5 --size 2K --comm shared,per-thread --warmup 0 --trials 1 --probe off"
    cases = run_on_card(ON, "halo_lowcost", f"{sweep} --json -").cases
    assert [tally(case) for case in cases] == [(8, 0), (8, 0)]


@pytest.mark.parametrize(
    ("mpicc", "variables", "phrase"),
    [
        ("mpicc.openmpi", {"LD_PRELOAD": str(MOCK_CARD)}, "tcp/lo is capable"),
        ("mpicc.mpich", {}, "UCX chooses tcp/lo, without it"),
        ("mpicc.mpich", {"UCX_TLS": "sm,self"}, "unknown, because ucx_info made no endpoint"),
    ],
)
def test_doctor_asks_the_mpis_own_ucx(mpicc, variables, phrase):
    env = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo", "UCX_RNDV_SCHEME": "put_zcopy"}
    script = (
        "import sys; from matchbench.stacks import stack; from matchbench.instruments import ucx; "
        "print(*ucx.INSTRUMENT.examine(stack.resolve_stack(stack.StackRequest(sys.argv[1]))))"
    )
    result = run([sys.executable, "-c", script, mpicc], DRIVER_ENV | env | variables)
    assert phrase in result.out, result.err
