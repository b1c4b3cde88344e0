"""What every program declares about itself, which is all that the driver knows of it."""

import json

import pytest

from builds import require
from support import BUILD, ROOT, STOCK, alone, assert_refused, run


def describe(program, arguments=""):
    result = alone(program, f"{arguments} --describe")
    assert result.code == 0, result.err
    return json.loads(result.out)


def plan(program, arguments):
    result = alone(program, f"--plan --json - {arguments}")
    assert result.code == 0, result.err
    return result


def test_every_descriptor_covers_its_options_and_cases():
    require("ci")
    for program in json.loads((BUILD / "ci/share/matchbench/build.json").read_text())["programs"]:
        assert_descriptor_is_whole(program)


def assert_descriptor_is_whole(program):
    description, planned = describe(program), plan(program, "--plan-ranks 0")
    params = description["descriptor"]["params"]
    assert planned.records[0]["descriptor"] == description["descriptor"]
    assert planned.cases and all(case["params"].keys() <= params.keys() for case in planned.cases)
    controls = set()
    for option in description["options"]:
        if option["param"]:
            assert option["role"] == params[option["param"]]["role"]
        elif option["role"] != "setting":
            controls.add((option["name"], option["role"]))
    names = ["json", "plan", "plan-ranks", "take-turns", "help", "version", "describe"]
    assert controls == {(name, "control") for name in names}
    gives_verdicts = program not in ("tagmatch_fingerprint", "ordering_check")
    assert any(metric["gated"] for metric in description["metrics"]) == gives_verdicts
    for metric in description["metrics"]:
        assert "_" not in metric["title"]
        assert metric["plotted"] or not metric["gated"]


def test_traits_reach_the_description():
    halo = describe("halo_lowcost")
    params, metrics = halo["descriptor"]["params"], {m["name"]: m for m in halo["metrics"]}
    assert halo["descriptor"]["family"] == describe("halo_realworld")["descriptor"]["family"]
    assert params["stencil"] == {"role": "workload", "apart_on": "threads"}
    assert params["engine"] == {"role": "treatment", "alongside": True}
    assert (params["threads"]["order_by"], params["order"]["plain"]) == ("messages", "race")
    assert metrics["items_searched"]["ideal_fact"] == "messages"
    assert metrics["items_over_ideal"]["main"] and not metrics["items_over_ideal"]["gated"]
    assert describe("tagmatch_bw")["descriptor"]["params"]["window"]["plain"] == 64
    (early,) = (m for m in describe("partitioned")["metrics"] if m["name"] == "early_bird_fraction")
    assert early["plotted"] and not early["gated"]


def test_a_floor_is_described_only_where_there_is_one():
    floors = {metric["name"]: metric["floor"] for metric in describe("mpi_startup")["metrics"]}
    assert floors == {"startup_s": 0.25, "resident_mib": 32}
    assert not any("floor" in metric for metric in describe("datatype_latency")["metrics"])


def test_one_sided_twins_share_a_family_and_name_their_curves():
    shmem = plan("shmem_bw", "--size 8 --nonblocking").records
    rma = plan("rma_bw", "--size 8 --contexts per-thread --plan-ranks 2").records
    assert shmem[0]["descriptor"]["family"] == rma[0]["descriptor"]["family"]
    assert rma[0]["descriptor"]["baseline"] and "baseline" not in shmem[0]["descriptor"]
    assert shmem[1]["curve"] == "OpenSHMEM, quiet, shared context, non-blocking"
    assert rma[1]["curve"] == "MPI RMA, lock-all, per-thread windows"
    assert "threading" not in rma[1]["facts"]  # only a running library can say


@pytest.mark.parametrize(
    ("program", "arguments", "needs"),
    [
        ("halo_lowcost", "--threads 4x4x4 --plan-ranks 0", (2, 152, "mpi")),
        ("halo_realworld", "--stencil 9 --plan-ranks 0", (9, 4, "mpi")),
        ("tagmatch_latency_mt", "--size 8 -t 2:5 --plan-ranks 2", (2, 5, "mpi")),
        ("mini_cg", "--threads 3 --exchange shmem --plan-ranks 512", (512, 3, "openshmem")),
        ("mini_cg", "--plan-ranks 0", (2, 1, "mpi")),
        ("match_sim", "--engine list --plan-ranks 4", (0, 1, "none")),
    ],
)
def test_a_plan_says_what_a_case_needs(program, arguments, needs):
    (case,) = plan(program, arguments).cases
    assert case["needs"] == dict(zip(["ranks", "threads", "runtime"], needs, strict=True))


def test_a_plan_for_some_ranks_has_the_params_of_that_job():
    arguments = "--pattern all-start -i 1 -m 1 -c 0 --trials 1 --engine stock"
    (planned,) = plan("msgrate", f"{arguments} --plan-ranks 3").cases
    (measured,) = STOCK.measure("msgrate", arguments, ranks=3).cases
    assert planned["params"] == measured["params"] and planned["params"]["peers"] == 2
    (unknown,) = plan("msgrate", arguments).cases
    assert unknown["params"]["peers"] == 6 and "needs" not in unknown


@pytest.mark.parametrize(
    ("program", "arguments", "cause"),
    [
        ("halo_realworld", "--plan --stencil 9,27 --plan-ranks 9", "exactly 27 ranks"),
        ("tagmatch_mbw_mr", "--plan --plan-ranks 3", "even number"),
        ("msgrate", "--plan --peers 4 --plan-ranks 4", "at least 5 ranks"),
        ("msgrate", "--plan-ranks 4", "needs --plan"),
    ],
)
def test_a_plan_refuses_as_the_job_would(program, arguments, cause):
    result = alone(program, f"{arguments} --json -")
    assert_refused(result, program, 2, cause)
    assert result.out == ""


@pytest.mark.parametrize(
    ("arguments", "checks"),
    [
        *[(f"--conformance{value}", True) for value in ("", "=true", "=yes", "=1", "=ON")],
        ("--library finepoints --conformance=off --conformance", True),
        ("--conformance=off --size 1K", False),
        ("--conformance --conformance=no", False),
        ("--json --conformance", False),
    ],
)
def test_the_parser_chooses_the_mode_of_partitioned(arguments, checks):
    assert ("check" in describe("partitioned", arguments)["descriptor"]["params"]) == checks


def test_a_mode_is_chosen_once_for_all_ranks():
    arguments = "--conformance=true --library finepoints --check free-unstarted"
    (case,) = STOCK.measure("partitioned", arguments).cases
    assert case["params"]["check"] == "free-unstarted"
    refused = STOCK.bench("partitioned", "--library finepoints --conformance=maybe")
    assert_refused(refused, "partitioned", 2, "--conformance: 'maybe'")


def test_the_parser_chooses_the_mode_of_match_sim():
    assert "trace" in describe("match_sim", "--trace=file")["descriptor"]["params"]
    assert "trace" not in describe("match_sim", "--json --trace")["descriptor"]["params"]


def test_the_recorded_variables_are_those_of_the_data_file():
    lines = (ROOT / "data/tuning-variables.txt").read_text().splitlines()
    wanted = {f"{line}X": "1" for line in lines if line[:1].isalpha()}
    excepted = {line.strip("!="): "1" for line in lines if line.startswith("!")}
    program = [STOCK.build / "bin/match_sim", "--messages=1", "--engine=list", "--json=-"]
    result = run(program, wanted | excepted | {"UNRELATED": "1"})
    recorded = result.records[0]["environment"]["variables"].keys()
    assert wanted and wanted.keys() <= recorded
    assert excepted and not recorded & {*excepted, "UNRELATED"}


def test_a_crash_at_shut_down_has_a_record_on_standard_error(tmp_path):
    """Open MPI 4.1's OpenSHMEM crashes by itself, but no test can count on that."""
    source, library = tmp_path / "crash.c", tmp_path / "libcrash.so"
    source.write_text("#include <signal.h>\nvoid shmem_finalize(void) { raise(SIGSEGV); }\n")
    assert run(["cc", "-shared", "-fPIC", "-o", library, source]).code == 0
    program = ["env", f"LD_PRELOAD={library}", STOCK.build / "bin/shmem_latency", "--size=8"]
    for target in ["-", tmp_path / "records.jsonl"]:
        result = STOCK.launch(2, *program, "--iterations=1", f"--json={target}")
        (sentence,) = result.messages("shmem_latency")
        notices = [json.loads(line) for line in result.err.splitlines() if line.startswith("{")]
        reason = sentence.removeprefix("shmem_latency: warning: ")
        assert notices == [{"record": "shutdown", "status": "crashed", "reason": reason}]
        records = result.out if target == "-" else target.read_text()
        assert json.loads([x for x in records.splitlines() if x[:1] == "{"][-1])["record"] == "end"
