"""explain: its search against planted costs, and the whole command against planted causes."""

import itertools
import json
import math
from pathlib import Path
from types import SimpleNamespace

import pytest

from driving import compare, matchbench, run_study, write_script, write_synthetic
from matchbench.explaining import candidates
from matchbench.explaining.explanation import Explainer, Explanation
from matchbench.explaining.searching import Search
from matchbench.explaining.trials import Outcome, find_recovered
from matchbench.reading.settings import Settings, name_variable
from matchbench.reporting.explanation import make_script
from support import BUILD, assert_refused, run

HARMLESS = {
    "btl_tcp_sndbuf": 65536,
    "btl_tcp_rcvbuf": 65536,
    "btl_tcp_links": 2,
    "btl_tcp_free_list_num": 16,
    "btl_self_free_list_num": 16,
    "btl_vader_free_list_inc": 32,
    "pml_ob1_free_list_inc": 32,
    "coll_basic_crossover": 8,
    "osc_rdma_max_attach": 128,
    "io_ompio_cycle_buffer_size": 1048576,
}
STUDY = """
budget = "40s"
[[variant]]
name = "old"
[[variant]]
name = "new"
setup = "new.sh"
"""
LATENCY = """
[[benchmark]]
name = "tagmatch_latency"
options = { size = [8, "2K"], iterations = 300, skip = 30, trials = 16 }
"""
ALLREDUCE = """
[[benchmark]]
name = "collective_latency"
options = { op = "allreduce", size = "1M", iterations = 4, skip = 2, trials = 16 }
"""


class PlantedSearch(Search):
    """Wins back what a function of the change says, without a launch."""

    def __init__(self, wins_back):
        super().__init__(None, None)
        self.wins_back = wins_back

    def measure(self, changes):
        self.tries += len(changes)
        return list(map(self.wins_back, changes))


SUSPECTS = {f"s{number}": "1" for number in range(32)}


@pytest.mark.parametrize("culprits", [{"s0"}, {"s31"}, {"s3", "s4"}, {"s2", "s17", "s30"}])
def test_halving_finds_just_the_settings_that_are_needed(culprits):
    search = PlantedSearch(lambda change: float(culprits <= change.keys()))
    assert search.search_among(SUSPECTS).keys() == culprits
    assert search.tries <= 12 * len(culprits)


def test_a_setting_that_breaks_the_launch_does_not_hide_the_cure():
    search = PlantedSearch(lambda change: None if "s5" in change else float("s6" in change))
    assert search.search_among(SUSPECTS) == {"s6": "1"}


def test_a_small_gain_is_no_cure():
    search = PlantedSearch(lambda _: 0.3)
    assert search.search_among(SUSPECTS) is None and search.rank([SUSPECTS]) == []


def test_the_share_that_is_won_back_is_of_the_extra_time():
    doubled = SimpleNamespace(harm=math.log(2), relative=True)
    assert find_recovered(doubled, math.log(0.75)) == pytest.approx(0.5)
    assert find_recovered(doubled, math.log(0.5)) == pytest.approx(1)
    assert find_recovered(SimpleNamespace(harm=1000, relative=False), -250) == 0.25


def test_an_empty_default_is_restored_and_a_new_variable_is_unset():
    old = Settings({"btl": ""}, {}, [])
    values = {"btl": "tcp,self", "OMP_PLACES": "cores"}
    new = Settings(values, {}, [], dict.fromkeys(values, "a file"))
    assert candidates.list_reversions(old, new) == [{"OMPI_MCA_btl": "", "OMP_PLACES": None}]


def test_a_setting_is_a_cause_only_if_the_cure_gives_it_its_old_value(monkeypatch):
    old, new = Settings({"pml": "^ucx"}, {}, []), Settings({"pml": ""}, {}, [])
    monkeypatch.setattr(Explainer, "_confirm", lambda *_: ["confirmed"])
    make_cure = Explainer(None, old, new, set())._make_cure
    assert [cause.name for cause in make_cure({"OMPI_MCA_pml": "^ucx"}, []).causes] == ["pml"]
    assert make_cure({"OMPI_MCA_pml": "ucx"}, []).causes == []


def test_a_change_under_which_another_point_hangs_is_no_cure():
    hung = SimpleNamespace(cases=[SimpleNamespace(status="timeout")])
    outcome = Outcome({"old": [], "new": [], "cured": [hung]}, 0.05)
    harm = SimpleNamespace(low=0.6, high=0.8)
    lost = SimpleNamespace(harm=0.7, relative=True, higher_is_better=False, interval=harm)
    gained = SimpleNamespace(harm=-0.7, relative=True, higher_is_better=True, interval=harm)
    effects = itertools.cycle([lost, gained])
    loss = SimpleNamespace(places=[0], judge=lambda *_: next(effects))
    explainer = Explainer(SimpleNamespace(run=lambda *_: outcome), None, None, set())
    assert explainer._confirm({"A": "1"}, [loss]) == []
    hung.cases[0].status = "ok"
    assert len(explainer._confirm({"A": "1"}, [loss])) == 1


def test_nothing_unsafe_is_reverted():
    names = ["MPIR_CVAR_DEFAULT_THREAD_LEVEL", "mpi_param_check", "UCX_MEM_EVENTS", "UCX_TLS"]
    old, new = (Settings(dict.fromkeys(names, value), {}, []) for value in "ab")
    assert [each.name for each in candidates.list_revertible(old, new)] == ["UCX_TLS"]


def test_the_table_offers_only_what_this_stack_has_for_that_point():
    values = {"btl_vader_eager_limit": "4096", "coll_tuned_use_dynamic_rules": "true"}
    new = Settings(values | {"coll_tuned_bcast_algorithm": "1"}, {}, [])
    known = set(map(name_variable, new.values))
    assert candidates.list_knobs("tagmatch_latency size=8", new, known) == [
        {"OMPI_MCA_btl_vader_eager_limit": "32768"}
    ]
    tries = candidates.list_knobs("collective_latency op=bcast size=8", new, known)
    assert [each.get("OMPI_MCA_coll_tuned_bcast_algorithm") for each in tries[1:]] == list("234")


def test_a_value_stays_text_in_the_script(tmp_path):
    value = "^a b'$(touch pwned)"
    (tmp_path / "cure.sh").write_text(make_script({"KEPT": value, "GONE": None}))
    words = ["sh", "-c", '. ./cure.sh && echo "$KEPT${GONE-}"']
    assert run(words, {"GONE": "1"}, cwd=tmp_path).out == f"{value}\n"


def test_a_folder_without_a_study_is_refused(tmp_path):
    result = matchbench("explain", write_synthetic(tmp_path / "a", {8: 1}))
    assert_refused(result, "matchbench", 2, "is not the folder of a study with two variants")


def plant(tmp_path, points, setup, study=STUDY):
    harmless = "".join(f"export OMPI_MCA_{name}={value}\n" for name, value in HARMLESS.items())
    write_script(tmp_path / "new.sh", harmless + setup)
    result = run_study(tmp_path, study + points)
    assert result.code == 0 and "matchbench explain" in result.out, result.out + result.err


def explain(tmp_path, *words):
    result = matchbench("explain", tmp_path / "out", "--json", tmp_path / "answer.json", *words)
    assert result.code in (0, 1, 3), result.err
    document = json.loads((tmp_path / "answer.json").read_text())
    return SimpleNamespace(code=result.code, text=result.out, **document)


@pytest.mark.exclusive
def test_an_eager_limit_in_a_parameter_file_is_found_and_cured(tmp_path):
    file = tmp_path / "etc/openmpi-mca-params.conf"
    file.parent.mkdir()
    usual = Path("/etc/openmpi/openmpi-mca-params.conf").read_text()
    file.write_text(f"{usual}\nbtl_vader_eager_limit = 512\n")
    plant(tmp_path, LATENCY, f"export OPAL_SYSCONFDIR={file.parent}")
    verdict = compare(tmp_path / "out")

    early = explain(tmp_path, "--budget", "1s")
    assert (early.code, early.cures) == (3, []) and early.not_reached, early.text
    answer = explain(tmp_path)
    (cure,) = answer.cures
    assert (answer.code, cure["settings"]) == (0, {"btl_vader_eager_limit": "4096"}), answer.text
    assert cure["confirmed"] and cure["recovered"] > 0.7 and cure["side_effects"] is not None
    assert f"was 4096 and is now 512, set by {file}" in answer.text
    assert "export OMPI_MCA_btl_vader_eager_limit=4096" in (tmp_path / "out/cure.sh").read_text()
    assert compare(tmp_path / "out") == verdict

    file.write_text(usual)
    assert_refused(matchbench("explain", tmp_path / "out"), "matchbench", 2, "is no longer that")


@pytest.mark.exclusive
def test_a_slow_preloaded_library_is_named_and_no_setting_is_blamed(tmp_path):
    library = BUILD / "ci/tests/libfaults_gate.so"
    plant(tmp_path, ALLREDUCE, f"export LD_PRELOAD={library} FAULT=slow-allreduce SITE=hush")
    answer = explain(tmp_path)
    assert (answer.code, answer.cures) == (1, []), answer.text
    (loss,) = answer.unexplained
    named = {place["source"] for place in loss["where"] if place["library"] == library.name}
    assert "measured" in named and not (tmp_path / "out/cure.sh").exists(), answer.text
    for command in loss["commands"]:
        assert "1048576" in run(["sh", "-c", command]).out and "hush" not in command


@pytest.mark.exclusive
def test_two_causes_that_hurt_different_points_get_a_cure_each(tmp_path):
    arguments = 'launcher_args = ["--mca", "btl_vader_eager_limit", "512"]\n'
    tuned = {
        "use_dynamic_rules": 1,
        "allreduce_algorithm": 5,
        "allreduce_algorithm_segmentsize": 256,
    }
    setup = "".join(f"export OMPI_MCA_coll_tuned_{name}={n}\n" for name, n in tuned.items())
    plant(tmp_path, arguments + LATENCY + ALLREDUCE, setup)
    answer = explain(tmp_path)
    found = {cure["points"][0].split()[0]: list(cure["settings"]) for cure in answer.cures}
    assert (answer.code, found["tagmatch_latency"]) == (0, ["btl_vader_eager_limit"]), answer.text
    (setting,) = found["collective_latency"]  # any of the three mends it
    assert setting.startswith("coll_tuned_") and "Remove it from those arguments" in answer.text


@pytest.mark.exclusive
def test_a_choice_that_mpich_tells_only_by_its_number_is_reverted(tmp_path):
    setup = """export MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM=nb MPIR_CVAR_DEVICE_COLLECTIVES=none
export MPIR_CVAR_IALLREDUCE_INTRA_ALGORITHM=tsp_tree
export MPIR_CVAR_IALLREDUCE_TREE_PIPELINE_CHUNK_SIZE=1024
"""
    plant(tmp_path, ALLREDUCE, setup, STUDY.replace("name =", 'mpicc = "mpicc.mpich"\nname ='))
    answer = explain(tmp_path)
    assert answer.code == 0 and "ALLREDUCE" in next(iter(answer.cures[0]["settings"])), answer.text


@pytest.mark.slow
def test_a_change_that_keeps_mpi_from_starting_costs_one_try(tmp_path, monkeypatch):
    write_script(tmp_path / "new.sh", "")
    assert run_study(tmp_path, STUDY + LATENCY, "--launches", 1).code == 0
    changes = {"new": {}, "broken": {"OMPI_MCA_pml": "none-such"}, "sound": {"OMPI_MCA_pml": "ob1"}}

    def try_both(explainer, _):
        launches = explainer.laboratory.run("try", changes, [0], 1).launches
        print(*sorted(launches))
        return Explanation()

    monkeypatch.setattr("matchbench.commands.explanations.has_loss", lambda _: True)
    monkeypatch.setattr(Explainer, "explain", try_both)
    assert explain(tmp_path).text.splitlines()[0] == "new sound"


@pytest.mark.slow
def test_a_study_without_a_regression_has_nothing_to_explain_and_can_be_submitted(tmp_path):
    write_script(tmp_path / "new.sh", "")
    assert run_study(tmp_path, STUDY + LATENCY, "--launches", 1).code == 0
    answer = explain(tmp_path)
    assert (answer.code, answer.cures) == (0, []) and "verdict is: inconclusive" in answer.text
    script = matchbench("submit", "explain", "--out", tmp_path / "out", "--dry-run").out
    assert "-m matchbench explain" in script and "#SBATCH --time=" in script
