"""What a benchmark declares is all that the driver knows, and old records still match new ones."""

import json
import re

import pytest

from driving import compare, make_case, matchbench, read_launches, write_study
from matchbench.reading.descriptor import Descriptor, Traits
from matchbench.reading.folders import load_results
from matchbench.reading.launches import group_points
from matchbench.reading.old_records import complete_case, infer_descriptor
from matchbench.reporting.charts import list_charts
from support import BUILD, ROOT, STOCK, alone, run

FIRST_RELEASE = """halo_lowcost halo_realworld match_sim msgrate partitioned mini_cg mini_cholesky
mini_fe mini_moc mini_particles rma_bw rma_latency rma_msgrate shmem_bw shmem_latency shmem_msgrate
tagmatch_bw tagmatch_latency tagmatch_latency_mt tagmatch_mbw_mr tagmatch_order"""
DECLARED = {"params": {"knob": {"role": "treatment"}, "width": {"axis": True, "title": "breadth"}}}


def write_declared(folder, knob, value, **metric):
    folder.mkdir()
    for number in range(8):
        first = {"record": "run", "schema": 1, "benchmark": "theirs", "descriptor": DECLARED}
        cases = [make_case({"knob": knob, "width": w}, value + number / 1000) for w in (1, 2)]
        for case in cases:
            case["metrics"]["latency_us"] |= metric
        records = [first, *cases, {"record": "end"}]
        (folder / f"{number}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    return folder


def test_a_declared_treatment_is_compared_and_an_ungated_metric_is_not(tmp_path):
    a, b = write_declared(tmp_path / "a", "x", 1), write_declared(tmp_path / "b", "y", 2)
    code, document, _ = compare(a, b)
    assert (code, document["environment_differences"]) == (1, {"knob": {"a": "x", "b": "y"}})
    a, b = (write_declared(tmp_path / name, name, 1, gated=False) for name in "cd")
    assert compare(a, b)[1]["points"] == []


def test_figures_follow_the_declared_axes_and_titles(tmp_path):
    launches = load_results(write_declared(tmp_path / "a", "x", 1, title="one way")).launches
    ((chart,),) = list_charts({"": group_points(launches)}, [])
    assert (chart.title, chart.y_label) == ("one way against breadth", "one way, us (synthetic)")


def test_every_program_declares_what_was_assumed_of_its_old_records():
    """If these drift apart, a stored baseline no longer matches a new run."""
    for program in (BUILD / "ci/bin" / name for name in FIRST_RELEASE.split()):
        described = json.loads(run([program, "--describe"]).out)
        new, old = (
            Descriptor.model_validate(described["descriptor"]),
            infer_descriptor(program.name),
        )
        assert (new.family, new.baseline) == (old.family, old.baseline), program.name
        choices = {option["param"]: option.get("choices") for option in described["options"]}
        for name, traits in new.params.items():
            if name not in old.params or (new.family, name) == ("halo", "exchange"):
                continue  # nothing was assumed of it, or no old record has it
            assumed = old.traits(name)
            if choices.get(name) and assumed.plain not in choices[name]:
                assumed = assumed.model_copy(update={"plain": None})  # it never has that value
            assert traits == assumed, (program.name, name)
        keys = ("main", "unit")
        metrics = {m["name"]: {key: m[key] for key in keys} for m in described["metrics"]}
        complete_case(program.name, {"metrics": metrics})
        for metric in described["metrics"]:
            assert metrics[metric["name"]]["gated"] == metric["gated"], (program.name, metric)


def test_a_stored_result_of_the_first_release_is_a_baseline_for_a_new_run(tmp_path):
    stored = ROOT / "tests/data/format-1/list"
    first = json.loads(next(stored.iterdir()).read_text().splitlines()[0])
    dropped = ("--json", "--engine")
    arguments = " ".join(word for word in first["command"][1:] if not word.startswith(dropped))
    STOCK.bench(first["benchmark"], f"{arguments} --json {tmp_path}/new.jsonl")
    document = compare(stored, tmp_path)[1]
    verdicts = {point["metric"]: point["verdict"] for point in document["points"]}
    assert verdicts.pop("items_searched") == "broken"  # only the stored run had the probe
    assert set(verdicts.values()) == {"inconclusive"}
    assert not {"cores", "host_cpus", "host_cores"} & document["environment_differences"].keys()


def write_launch(path, benchmark, descriptor, params):
    first = {"record": "run", "schema": 1, "benchmark": benchmark, "descriptor": descriptor}
    records = [first, make_case(params, 1.0), {"record": "end"}]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_a_program_without_traits_gets_neutral_ones_and_keeps_its_baseline(tmp_path):
    params = {"size": 8, "depth": 0}
    neutral = {"params": {name: {"role": "workload"} for name in params}}
    stored = write_launch(tmp_path / "stored", "theirs", neutral | {"undeclared": True}, params)
    new = write_launch(tmp_path / "new", "theirs", neutral, params)
    (launch,) = load_results(stored).launches
    assert launch.is_whole and launch.descriptor.traits("depth") == Traits()
    (point,) = compare(stored, new)[1]["points"]
    assert point["verdict"] == "inconclusive"


# A program, a param that it gained later, and the options for the same and for other work.
LATER_PARAMS = [
    ("tagmatch_latency -m 8:8", "any_source", "", "--any-source"),
    ("halo_lowcost", "exchange", "", "--exchange persistent"),
    ("partitioned --size 1M --mode multi", "arrivals", "", "--arrivals uniform"),
    ("partitioned --size 1M --mode multi", "consume_ms", "", "--consume-ms 1"),
    ("partitioned --size 1M --mode multi", "consume", "", "--consume partitions"),
    ("tagmatch_order --messages 8", "together", "", "--together"),
    ("mini_cg", "iterations", "", "--iterations 5"),
    ("mini_cg", "send_after_join", "", "--send-after-join"),
    ("mini_particles", "queues", "--queues threads", ""),
]


@pytest.mark.parametrize(("program", "param", "same_work", "other_work"), LATER_PARAMS)
def test_a_record_from_before_an_option_matches_only_the_same_work(
    tmp_path, program, param, same_work, other_work
):
    name, _, arguments = program.partition(" ")

    def plan(options):
        first, case, *_ = alone(name, f"--plan --json - {arguments} {options}").records
        return first["descriptor"], case["params"]

    descriptor, params = plan(same_work)
    same = write_launch(tmp_path / "same", name, descriptor, params)
    other = write_launch(tmp_path / "other", name, *plan(other_work))
    later = {row[1] for row in LATER_PARAMS if row[0] == program}
    assert param in params
    earlier = {key: value for key, value in params.items() if key not in later}
    without_param = write_launch(tmp_path / "earlier", name, None, earlier)

    def is_matched(a, b):
        text = matchbench("compare", a, b, "--json", "-").out
        return any(
            p["verdict"] == "inconclusive" for p in json.loads(text or "{}").get("points", [])
        )

    assert is_matched(without_param, same)
    assert not is_matched(without_param, other) and not is_matched(same, other)


def test_a_job_log_tells_of_a_crash_at_exit_by_a_record_and_not_by_words(tmp_path):
    first = {"record": "run", "schema": 1, "benchmark": "theirs", "descriptor": {}}
    whole = [first, make_case({}, 1.0), {"record": "end"}]
    told = [*whole, {"record": "shutdown", "status": "crashed", "reason": "any words"}, *whole]
    text = "".join(json.dumps(record) + "\n" for record in told)
    (tmp_path / "job.log").write_text(text + "it crashed in its own shut-down\n")
    assert [each.shutdown_trouble for each in load_results(tmp_path).launches] == ["any words", ""]


@pytest.fixture(scope="module")
def skeleton(tmp_path_factory):
    """Built outside the tree, against an installation."""
    home = tmp_path_factory.mktemp("site")
    configure = ["cmake", "-S", ROOT / "examples/skeleton", "-B", home / "build-ours"]
    for command in (
        ["cmake", "--install", BUILD / "ci", "--prefix", home / "prefix"],
        [*configure, f"-DCMAKE_PREFIX_PATH={home}/prefix", "-DMPI_EXECUTABLE_SUFFIX=.openmpi"],
        ["cmake", "--build", home / "build-ours"],
    ):
        result = run(command)
        assert result.code == 0, result.out + result.err
    return home


@pytest.mark.xdist_group("skeleton")
@pytest.mark.slow
def test_a_sites_own_benchmark_runs_in_a_study_through_to_a_report(skeleton, tmp_path):
    text = """launches = 1
[[variant]]
name = "ours"
[[benchmark]]
name = "./build-{variant}/skeleton"
options = { size = [8, 64], trials = 2 }
"""
    env = {"MATCHBENCH_BUILD": "", "MATCHBENCH_CACHE": str(tmp_path / "cache")}
    result = matchbench("run", write_study(skeleton, text), "--out", tmp_path / "out", env=env)
    assert result.code == 0 and "building" not in result.err, result.err
    assert [case["params"]["size"] for _, case, _ in read_launches(tmp_path / "out")] == [8, 64]
    assert "skeleton latency, 64 B" in (tmp_path / "out/report.html").read_text()
    assert list(tmp_path.glob("out/plots/*latency-us-against-*size.png"))
    assert len(compare(tmp_path / "out", tmp_path / "out")[1]["points"]) == 2


@pytest.mark.xdist_group("skeleton")
@pytest.mark.parametrize(
    ("program", "mpicc", "code", "cause"),
    [
        ("./build-ours/skeleton", "mpicc.mpich", 77, "is MPICH .* linked to"),
        ("./absent", "mpicc", 2, "cannot run .*absent"),
        ("/bin/true", "mpicc", 2, "does not answer --describe"),
    ],
)
@pytest.mark.slow
def test_a_program_that_does_not_fit_is_refused(skeleton, tmp_path, program, mpicc, code, cause):
    study = write_study(skeleton, f'launches = 1\n[[benchmark]]\nname = "{program}"\n')
    result = matchbench("run", study, "--out", tmp_path, "--mpicc", mpicc)
    assert result.code == code and re.search(cause, result.err), result.err
    assert not read_launches(tmp_path)
