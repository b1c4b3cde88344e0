"""Advice on real runs, and the model behind it."""

import json
import shutil
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from driving import matchbench
from matchbench.advising import training, verifying
from matchbench.advising.features import FEATURES, find_features
from matchbench.advising.gathering import read_runs
from matchbench.advising.model import LEARNED, SHIPPED, load_model, take_logarithms
from matchbench.advising.subject import Subject
from matchbench.advising.votes import gather_votes
from matchbench.advising.wildcards import sort_by_wildcards
from matchbench.errors import InputError
from matchbench.profiling.folder import load_profile
from profiling import advise, drive, mpirun, profile, unpack_profile
from support import BUILD, ROOT, assert_refused

STORED = ROOT / "tests/data/profile-1"
RUNS = SHIPPED.with_name("runs.jsonl")


def profile_benchmark(folder, command, *options):
    program, *arguments = command.split()
    result, _ = profile(folder, mpirun(2, BUILD / "ci/bin" / program, *arguments), *options)
    assert result.code == 0, result.err


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        ("tagmatch_order --order reverse --messages 8192 --trials 2", "switch"),
        ("tagmatch_order --order burst --messages 8192 --trials 2", "no gain"),
        ("tagmatch_latency -m 8:8 -i 200", "no gain"),
    ],
)
@pytest.mark.slow
def test_the_advice_follows_the_times_of_a_live_run(tmp_path, command, verdict):
    profile_benchmark(tmp_path, command, "--trace")
    found = advise(tmp_path, "--predictors")
    assert (found["verdict"], found["source"]) == (verdict, "measured")
    assert found["votes"]["replay"]["verdict"] == verdict
    assert found["votes"]["search-time"]["verdict"] == verdict


@pytest.mark.exclusive
def test_verify_confirms_a_real_gain_and_the_printed_line_works(tmp_path):
    command = "tagmatch_order --order reverse --messages 16384 --trials 1 --warmup 0 --engine list"
    profile_benchmark(tmp_path, f"{command} --json {tmp_path}/runs.txt")
    result = drive("advise", tmp_path, "--verify", "--pairs", 6)
    assert "Advice: switch" in result.out and "(measured; 95% interval" in result.out
    assert result.code == 0 and "agrees with the advice" in result.out, result.out
    (line,) = (line for line in result.out.splitlines() if "match_engine=auto mpirun" in line)
    assert profile(tmp_path / "again", ["sh", "-c", line])[0].code == 0
    records = map(json.loads, (tmp_path / "runs.txt").read_text().splitlines())
    engines = [record["params"]["engine"] for record in records if record["record"] == "case"]
    assert sorted(engines[1:13]) == 6 * ["auto"] + 6 * ["list"] and engines[13:] == ["auto"]


# Stands in for a program. It leaves the stored counts with a run time of our choice: 100 ns under
# the profile's engine, and the next of its arguments under the advised one.
PLANTED_RUN = """
import os, struct, sys
from pathlib import Path
stored, tally, *times = sys.argv[1:]
counts, nanoseconds = bytearray(Path(stored).read_bytes()), 100
if os.environ["OMPI_MCA_pml_ob1_match_engine"] == "auto":
    with open(tally, "a") as file:
        nanoseconds = int(times[file.tell() % len(times)])
        file.write(".")
struct.pack_into("=Q", counts, 32, nanoseconds)
Path(os.environ["OMPI_MCA_pml_ob1_match_profile"], "rank-0.counts").write_bytes(counts)
"""


def plant_runs(folder, times, **changes):
    (counts,) = STORED.glob("ranks/*.counts")
    shutil.copytree(unpack_profile("alone", folder / "stored"), folder, dirs_exist_ok=True)
    command = [sys.executable, "-S", "-c", PLANTED_RUN, str(counts), "tally", *times]
    document = json.loads((folder / "profile.json").read_text())
    document |= {"command": command, "directory": str(folder), "mpicc": "mpicc.openmpi"}
    (folder / "profile.json").write_text(json.dumps(document | changes))


@pytest.mark.parametrize(
    ("times", "agreement", "code"),
    [(["100", "101"], "agrees", 0), (["50"], "disagrees", 1), (["80", "120"], "inconclusive", 3)],
)
@pytest.mark.slow
def test_verify_exits_by_what_it_measured(tmp_path, times, agreement, code):
    plant_runs(tmp_path, times)
    result = drive("advise", tmp_path, "--verify", "--pairs", 6, "--json", "-")
    said = json.loads(result.out)
    assert said["verdict"] == "no gain"
    assert (said["verification"]["agreement"], result.code) == (agreement, code)


def test_verify_warns_against_a_remedy_under_which_the_program_fails(tmp_path):
    plant_runs(tmp_path, ["no number, so the program fails"])
    result = drive("advise", tmp_path, "--verify", "--pairs", 6)
    assert result.code == 1
    assert "do not follow this advice" in result.err and "auto.log" in result.err
    assert "do not follow this advice" in drive("report", tmp_path).out


def test_verify_notices_a_process_that_died_behind_a_status_of_0(tmp_path):
    stored = unpack_profile("alone", tmp_path / "twice") / "profile.json"
    plant_runs(tmp_path, ["50"], processes=2 * json.loads(stored.read_text())["processes"])
    result = drive("advise", tmp_path, "--verify", "--pairs", 6)
    assert result.code == 1 and "only 1 of 2 processes finished" in result.err


def test_advice_on_a_run_that_failed_says_so(tmp_path):
    plant_runs(tmp_path, [], status=3)
    assert "went wrong: the command exited 3" in " ".join(drive("advise", tmp_path).out.split())


@pytest.mark.parametrize(
    ("verdict", "ratios", "agreement"),
    [
        ("switch", [0.5, 0.6] * 3, "agrees"),
        ("switch", [0.99, 1.02] * 3, "disagrees"),
        ("no gain", [0.99, 1.02] * 3, "agrees"),
        ("no gain", [0.5, 0.6] * 3, "disagrees"),
        ("no gain", [0.8, 1.2] * 3, "inconclusive"),
        ("switch", [0.9, 0.99] * 3, "inconclusive"),
    ],
)
def test_verification_can_disagree(verdict, ratios, agreement):
    assert verifying.judge(verdict, ratios) == agreement


def test_format_1_of_profiles_traces_and_raw_counts_still_opens(tmp_path):
    found = advise(STORED, "--model", STORED / "model.json")
    assert found["votes"]["replay"]["verdict"] != "abstain"
    assert found["verdict"] == "abstain" and "time on locks is unknown" in found["reason"]
    assert (found["hint_candidates"], found["wildcard_users"]) == (["<b>tame</b>"], ["wild"])
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    document = json.loads((STORED / "profile.json").read_text())
    (tmp_path / "profile.json").write_text(json.dumps(document | {"processes": []}))
    assert load_profile(tmp_path) == load_profile(STORED)
    assert [len(run.gains) for run in read_runs(STORED.with_name("runs-1.jsonl"))] == [5, 15]


def load_untraced():
    found = load_profile(STORED)
    return replace(found, processes=[replace(process, trace="") for process in found.processes])


def change_rows(found, change):
    processes = [
        replace(process, communicators=list(map(change, process.communicators)))
        for process in found.processes
    ]
    return replace(found, processes=processes)


def test_a_communicator_with_two_labels_is_no_candidate_if_either_saw_a_wildcard():
    found = load_profile(STORED)
    other = change_rows(found, lambda row: replace(row, name=f"{row.name}2", any_source=0))
    candidates, _ = sort_by_wildcards(replace(found, processes=found.processes + other.processes))
    assert candidates == ["<b>tame</b>", "<b>tame</b>2"]


def test_the_classifiers_abstain_outside_their_training_runs():
    model, found = load_model(SHIPPED), load_untraced()
    assert gather_votes(Subject(found, STORED), model)["svm"].verdict != "abstain"
    huge = change_rows(found, lambda row: replace(row, bytes=row.bytes << 20))
    votes = gather_votes(Subject(huge, STORED), model)
    assert {votes[name].verdict for name in LEARNED} == {"abstain"}
    assert "size_mean" in votes["svm"].reason and votes["search-time"].verdict != "abstain"


def test_features_come_from_the_histograms():
    features = find_features(load_profile(STORED))
    assert features["size_mean"] == pytest.approx((100_000 + 3 * 100) / 4)
    assert features["depth_mean"] == pytest.approx((1 + 2 + 3 + 1) / 4)
    assert 64 <= features["size_median"] < 128 and features["depth_q1"] == 1


def test_stored_classifiers_predict_as_scikit_learn_does():
    runs = read_runs(RUNS)
    ours = training.fit(runs)
    logarithms = np.array([take_logarithms(run.features) for run in runs])
    scaler = StandardScaler().fit(logarithms)
    points = np.random.default_rng(1).uniform(ours.lows, ours.highs, (200, len(FEATURES)))
    said = [ours.predict(dict(zip(FEATURES, np.expm1(point), strict=True))) for point in points]
    for name, learner in training.make_learners().items():
        learner.fit(scaler.transform(logarithms), [run.should_switch for run in runs])
        expected = learner.predict(scaler.transform(points))
        assert [each[name] for each in said] == list(expected) and 0 < expected.sum() < 200


def test_no_run_is_judged_by_a_model_that_saw_its_program():
    program = "halo_lowcost"
    runs = [r for r in read_runs(RUNS) if r.program in (program, "tagmatch_bw", "tagmatch_order")]
    flipped = [replace(run, gains=[0.9]) if run.program == program else run for run in runs]
    before, after = (training.predict_held_out(each) for each in (runs, flipped))
    assert [p for p, run in zip(before, runs, strict=True) if run.program == program] == [
        p for p, run in zip(after, runs, strict=True) if run.program == program
    ]
    assert before != after


@pytest.mark.exclusive
def test_training_measures_resumes_and_gives_a_usable_model(tmp_path):
    words = ["train", "--quick", "--pairs", 1, "--out", tmp_path]
    words += ["--launch", " ".join(map(str, mpirun(2)))]
    path, code = tmp_path / "runs.jsonl", drive(*words).code
    runs = read_runs(path)
    # One pair can mislabel a run, and a fit needs both labels whichever program is held out.
    assert len(runs) == 4 and len({run.program for run in runs}) == 2
    can_fit = len({(run.program, run.should_switch) for run in runs}) == 4
    assert code == (0 if can_fit else 2)

    labelled = [replace(run, gains=[0.5 if run.features["depth_mean"] > 9 else 0]) for run in runs]
    text = "".join(json.dumps(asdict(run)) + "\n" for run in labelled)
    path.write_text(text)
    assert drive(*words).code == 0 and path.read_text() == text
    assert load_model(tmp_path / "model.json").accuracy["threshold"] == 1

    result = matchbench("train", "--runs", RUNS, "--out", tmp_path / "fit")
    assert result.code == 0 and "held-out" in result.out
    assert (tmp_path / "fit/gain.png").read_bytes().startswith(b"\x89PNG")
    ours, shipped = load_model(tmp_path / "fit/model.json"), load_model(SHIPPED)
    assert ours.accuracy["threshold"] == shipped.accuracy["threshold"]


def test_a_model_as_people_save_it_reads_the_same(tmp_path):
    text = json.dumps(json.loads(SHIPPED.read_text()), indent=1).replace("\n", "\r\n")
    (tmp_path / "model").write_text(f"\ufeffOur cluster\r\n\r\n{text}\r\n")
    assert load_model(tmp_path / "model") == load_model(SHIPPED)


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda text: text[:900], "cut off"),
        (lambda text: "\x80\x04pickle", "is not a matchbench model"),
        (lambda text: '{"weights": []}', "is not a matchbench model"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "newer"),
        (lambda text: text.replace('"svm_gamma": 0.1', '"svm_gamma": NaN'), "svm_gamma"),
        (lambda text: text.replace('"means": [', '"means": [1, '), "do not fit"),
    ],
)
def test_a_bad_model_is_refused(tmp_path, damage, phrase):
    (tmp_path / "model").write_text(damage(SHIPPED.read_text()))
    with pytest.raises(InputError, match=phrase):
        load_model(tmp_path / "model")


def test_a_bad_profile_is_refused(tmp_path):
    assert_refused(matchbench("advise", tmp_path), "matchbench", 2, "holds no profile")
    text = (STORED / "profile.json").read_text()
    (tmp_path / "profile.json").write_text(text.replace('"sizes": [', '"sizes": [0, '))
    assert_refused(matchbench("advise", tmp_path), "matchbench", 2, "not whole")
