"""A trained model, stored as plain JSON, and its predictions. These need only NumPy."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from matchbench.advising.features import FEATURES
from matchbench.errors import InputError
from matchbench.files import find_suite, write_atomically
from matchbench.reading.documents import build, read_document
from matchbench.schema import Number

FORMAT = 1
KIND = "matchbench model"
SHIPPED = find_suite() / "data/advice/model.json"
LEARNED = ["logistic", "svm", "network", "threshold"]
# Where held-out accuracy ties, the earlier one leads: measuring first, then the simplest.
PREDICTORS = ["replay", "search-time", "threshold", "logistic", "svm", "network"]
# Features are compared as logarithms, so this allows a factor of 2 beyond the training runs.
MARGIN = math.log(2)

Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class Layer:
    weights: list[list[Number]]  # a row for each input
    biases: list[Number]

    def apply(self, inputs: Matrix) -> Matrix:
        outputs: Matrix = inputs @ np.array(self.weights) + np.array(self.biases)
        return outputs


@dataclass(frozen=True)
class Classifiers:
    """Each says "switch" where its output is above zero."""

    lows: list[Number]  # all four in the logarithms of the features
    highs: list[Number]
    means: list[Number]
    scales: list[Number]
    logistic: Layer
    svm_vectors: list[list[Number]]
    svm_gamma: Number
    svm: Layer
    network: list[Layer]
    depth_threshold: Number

    def list_unseen(self, features: dict[str, float]) -> list[str]:
        ranges = zip(FEATURES, take_logarithms(features), self.lows, self.highs, strict=True)
        return [name for name, x, low, high in ranges if not low - MARGIN <= x <= high + MARGIN]

    def predict(self, features: dict[str, float]) -> dict[str, bool]:
        inputs = hidden = (take_logarithms(features) - self.means) / np.array(self.scales)
        distances = ((np.array(self.svm_vectors) - inputs) ** 2).sum(axis=1)
        for layer in self.network[:-1]:
            hidden = np.maximum(layer.apply(hidden), 0)
        outputs = {
            "logistic": self.logistic.apply(inputs).item(),
            "svm": self.svm.apply(np.exp(-self.svm_gamma * distances)).item(),
            "network": self.network[-1].apply(hidden).item(),
            "threshold": features["depth_mean"] - self.depth_threshold,
        }
        return {name: output > 0 for name, output in outputs.items()}


@dataclass(frozen=True)
class Model:
    trained_on: str
    accuracy: dict[str, Number]  # of each predictor, on programs that were held out
    classifiers: Classifiers

    @property
    def ranking(self) -> list[str]:
        return sorted(PREDICTORS, key=lambda name: -self.accuracy[name])


def take_logarithms(features: dict[str, float]) -> Matrix:
    return np.array([math.log1p(max(features[name], 0)) for name in FEATURES])


def save_model(path: Path, model: Model) -> None:
    document = {"kind": KIND, "format": FORMAT, "features": FEATURES} | asdict(model)
    write_atomically(path, json.dumps(document) + "\n")


def load_model(path: Path) -> Model:
    document = read_document(path, KIND, FORMAT)
    model = build(Model, document, path)
    anything = dict.fromkeys(FEATURES, 1.0)
    try:
        with np.errstate(all="raise", under="ignore"):
            model.classifiers.list_unseen(anything)
            model.classifiers.predict(anything)
        fits = document.get("features") == FEATURES and set(PREDICTORS) <= set(model.accuracy)
    except (ValueError, IndexError, ArithmeticError):
        fits = False
    if not fits:
        raise InputError(f"{path} is damaged: its parts do not fit the features or each other")
    return model
