"""Fits the paper's classifiers and a depth threshold, and scores them on held-out programs."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from matchbench.advising.features import FEATURES
from matchbench.advising.findings import WORTHWHILE
from matchbench.advising.gathering import Run
from matchbench.advising.model import PREDICTORS, Classifiers, Layer, Model, take_logarithms
from matchbench.advising.workloads import load_workloads
from matchbench.errors import InputError
from matchbench.profiling.summary import Table

HIDDEN_UNITS = 8
SVM_GAMMA = 1 / len(FEATURES)
DIGITS = 6

Predictions = list[dict[str, bool]]


def make_learners() -> dict[str, Any]:
    """Weighted where the library allows it, since the paper balanced its data."""
    return {
        "logistic": LogisticRegression(class_weight="balanced"),
        "svm": SVC(gamma=SVM_GAMMA, class_weight="balanced"),
        "network": MLPClassifier(
            [HIDDEN_UNITS], solver="lbfgs", alpha=0.1, max_iter=5000, random_state=1
        ),
    }


def _export(values: Any) -> Any:
    return np.round(values, DIGITS).tolist()


def _fit_threshold(runs: Sequence[Run]) -> float:
    depths = sorted({run.features["depth_mean"] for run in runs})
    cuts = [float(np.sqrt(low * high)) for low, high in pairwise(depths)] or depths
    return max(
        cuts, key=lambda cut: sum((r.features["depth_mean"] > cut) == r.should_switch for r in runs)
    )


def fit(runs: Sequence[Run]) -> Classifiers:
    labels = [run.should_switch for run in runs]
    if len(set(labels)) < 2:
        raise InputError(
            "training needs runs that gain and runs that do not, whichever program is held out"
        )
    logarithms = np.array([take_logarithms(run.features) for run in runs])
    scaler = StandardScaler().fit(logarithms)
    inputs = scaler.transform(logarithms)
    logistic, svm, network = (learner.fit(inputs, labels) for learner in make_learners().values())
    return Classifiers(
        lows=_export(logarithms.min(axis=0)),
        highs=_export(logarithms.max(axis=0)),
        means=_export(scaler.mean_),
        scales=_export(np.maximum(scaler.scale_, 10.0**-DIGITS)),
        logistic=Layer(_export(logistic.coef_.T), _export(logistic.intercept_)),
        svm_vectors=_export(svm.support_vectors_),
        svm_gamma=SVM_GAMMA,
        svm=Layer(_export(svm.dual_coef_.T), _export(svm.intercept_)),
        network=[
            Layer(_export(weights), _export(biases))
            for weights, biases in zip(network.coefs_, network.intercepts_, strict=True)
        ],
        depth_threshold=_export(_fit_threshold(runs)),
    )


def predict_held_out(runs: Sequence[Run]) -> Predictions:
    """Each run is judged by classifiers that have seen no run of its program."""
    programs = {run.program for run in runs}
    blind = {name: fit([run for run in runs if run.program != name]) for name in programs}
    return [
        blind[run.program].predict(run.features)
        | {name: gain >= WORTHWHILE for name, gain in run.estimates.items()}
        for run in runs
    ]


def train(runs: Sequence[Run]) -> tuple[Model, Table]:
    classifiers = fit(runs)
    predictions = predict_held_out(runs)
    applications = load_workloads().applications
    subsets = {
        "all runs": [True] * len(runs),
        "benchmarks": [run.program not in applications for run in runs],
        "mini-apps": [run.program in applications for run in runs],
        "runs that gain": [run.should_switch for run in runs],
        "runs that do not": [not run.should_switch for run in runs],
    }
    right = {
        name: np.array(
            [said[name] == run.should_switch for said, run in zip(predictions, runs, strict=True)]
        )
        for name in PREDICTORS
    }
    programs = len({run.program for run in runs})
    model = Model(
        trained_on=f"{len(runs)} runs of {programs} programs on {runs[0].library}",
        accuracy={name: _export(hits.mean()) for name, hits in right.items()},
        classifiers=classifiers,
    )
    constant = "always no gain"
    right[constant] = np.array([not run.should_switch for run in runs])
    rows = [
        [
            name,
            *(f"{right[name][mask].mean():.0%}" if any(mask) else "-" for mask in subsets.values()),
        ]
        for name in [*model.ranking, constant]
    ]
    headings = ["predictor", *(f"{name} ({sum(mask)})" for name, mask in subsets.items())]
    title = f"Accuracy on held-out programs, {programs} in all, against measured gains"
    return model, Table(title, headings, rows)
