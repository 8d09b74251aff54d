"""What the tour searches: each of our models beside a built-in, with grids of equal size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

from .. import (
    LocallyWeightedRegressor,
    LogisticClassifier,
    NeuralNetClassifier,
    QuadraticFeatures,
    SoftMarginSVM,
)


@dataclass(frozen=True)
class Entrant:
    """Steps that follow a StandardScaler, and the values to try for the first step's `knob`."""

    steps: tuple[Any, ...]
    knob: str
    values: list[Any]

    @property
    def name(self) -> str:
        return type(self.steps[0]).__name__

    @property
    def pipeline(self) -> Pipeline:
        return make_pipeline(StandardScaler(), *self.steps)

    @property
    def key(self) -> str:
        return f"{self.name.lower()}__{self.knob}"


@dataclass(frozen=True)
class Contest:
    """One data set, with our entrant first and scikit-learn's second."""

    title: str
    X: NDArray[Any]
    y: NDArray[Any]
    entrants: tuple[Entrant, Entrant]


def contests() -> list[Contest]:
    cancer = datasets.load_breast_cancer(return_X_y=True)
    diabetes = datasets.load_diabetes(return_X_y=True, scaled=False)
    digits, digit = datasets.load_digits(return_X_y=True)
    flowers, species = datasets.load_iris(return_X_y=True)
    rates = [0.0003, 0.001, 0.003, 0.01, 0.03]
    network: dict[str, Any] = {
        "hidden_layer_sizes": (64,),
        "batch_size": 64,
        "max_iter": 40,
        "random_state": 0,
    }
    # C = 1 / (2·k·n), so on about 340 training rows the two grids cover the same models.
    ks, Cs = [1e-5, 1e-4, 1e-3, 1e-2, 1e-1], [150, 15, 1.5, 0.15, 0.015]
    return [
        Contest(
            "breast cancer",
            cancer[0],
            cancer[1],
            (Entrant((SoftMarginSVM(kernel="rbf"),), "k", ks), Entrant((SVC(),), "C", Cs)),
        ),
        Contest(
            "diabetes",
            diabetes[0],
            diabetes[1],
            (
                Entrant((LocallyWeightedRegressor(),), "tau", [1, 1.5, 2, 3, 5, 10]),
                Entrant((KNeighborsRegressor(),), "n_neighbors", [3, 5, 10, 20, 40, 80]),
            ),
        ),
        Contest(
            "digits",
            digits.astype(np.float32),
            digit,
            (
                Entrant((NeuralNetClassifier(**network),), "eta", rates),
                Entrant((MLPClassifier(**network),), "learning_rate_init", rates),
            ),
        ),
        Contest(
            "breast cancer",
            cancer[0],
            cancer[1],
            (
                Entrant(
                    (LogisticClassifier(k=1e-3, solver="gd", tol=1e-4),), "eta", [0.1, 0.3, 1, 2, 4]
                ),
                Entrant((LogisticRegression(max_iter=1000),), "C", Cs),
            ),
        ),
        Contest(
            "iris versicolor",
            flowers[:, 2:],
            species == 1,
            (
                Entrant(
                    (QuadraticFeatures(), LogisticClassifier(k=1e-3)),
                    "terms",
                    ["all", "squares", "products", "radial"],
                ),
                Entrant((PolynomialFeatures(), LogisticRegression(C=5)), "degree", [1, 2, 3, 4]),
            ),
        ),
    ]
