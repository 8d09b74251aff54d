"""What the tour searches: each of our models beside a built-in, with grids of equal size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

from .. import (
    LeastSquaresRegressor,
    LocallyWeightedClassifier,
    LocallyWeightedRegressor,
    LogisticClassifier,
    NeuralNetClassifier,
    QuadraticFeatures,
    SoftMarginSVM,
)


@dataclass(frozen=True)
class SearchSpec:
    """Steps that follow a StandardScaler, and the grid for one parameter of the first step."""

    steps: tuple[Any, ...]
    parameter: str
    values: list[Any]

    @property
    def name(self) -> str:
        return type(self.steps[0]).__name__

    @property
    def pipeline(self) -> Pipeline:
        return make_pipeline(StandardScaler(), *self.steps)

    @property
    def key(self) -> str:
        return f"{self.name.lower()}__{self.parameter}"


@dataclass(frozen=True)
class Comparison:
    """One data set, as X and y, with a search of our model and one of scikit-learn's."""

    title: str
    data: Sequence[NDArray[Any]]
    ours: SearchSpec
    built_in: SearchSpec

    @property
    def specs(self) -> tuple[SearchSpec, SearchSpec]:
        return self.ours, self.built_in


def comparisons() -> list[Comparison]:
    cancer = datasets.load_breast_cancer(return_X_y=True)
    diabetes = datasets.load_diabetes(return_X_y=True, scaled=False)
    digits, digit = datasets.load_digits(return_X_y=True)
    flowers, species = datasets.load_iris(return_X_y=True)
    moons = datasets.make_moons(600, noise=0.3, random_state=0)
    rates = [0.001, 0.003, 0.01, 0.03]
    lassos = [0.01, 0.03, 0.1, 0.3, 1, 3, 10]
    network: dict[str, Any] = {"hidden_layer_sizes": (64,), "batch_size": 64, "random_state": 0}
    # C = 1 / (2·k·n), so on about 340 training rows the two grids cover the same models.
    ks = [1e-5, 1e-4, 1e-3, 1e-2, 1e-1]
    Cs = [150, 15, 1.5, 0.15, 0.015]
    # scikit-learn 1.10 replaces LogisticRegression's C with alpha = 1 / C.
    if "alpha" in LogisticRegression().get_params():
        penalty = "alpha"
        strengths = [0.0068, 0.068, 0.68, 6.8, 68]
        logistic = LogisticRegression(alpha=0.2)
    else:
        penalty = "C"
        strengths = Cs
        logistic = LogisticRegression(C=5)
    return [
        Comparison(
            "breast cancer",
            cancer,
            ours=SearchSpec((SoftMarginSVM(kernel="rbf"),), "k", ks),
            built_in=SearchSpec((SVC(),), "C", Cs),
        ),
        Comparison(
            "digits",
            (digits, digit),
            ours=SearchSpec((SoftMarginSVM(kernel="rbf"),), "k", [1e-6, 1e-5, 1e-4, 1e-3, 1e-2]),
            # The same models, on about 1,080 training rows.
            built_in=SearchSpec((SVC(),), "C", [460, 46, 4.6, 0.46, 0.046]),
        ),
        Comparison(
            "diabetes",
            diabetes,
            ours=SearchSpec((LocallyWeightedRegressor(),), "tau", [1, 1.5, 2, 3, 5, 10]),
            built_in=SearchSpec((KNeighborsRegressor(),), "n_neighbors", [3, 5, 10, 20, 40, 80]),
        ),
        Comparison(
            "two moons",
            moons,
            ours=SearchSpec((LocallyWeightedClassifier(),), "tau", [0.1, 0.2, 0.3, 0.5, 1, 2]),
            built_in=SearchSpec((KNeighborsClassifier(),), "n_neighbors", [3, 5, 10, 20, 40, 80]),
        ),
        Comparison(
            "digits",
            (digits.astype(np.float32), digit),
            ours=SearchSpec((NeuralNetClassifier(k=0, **network),), "eta", rates),
            built_in=SearchSpec((MLPClassifier(**network),), "learning_rate_init", rates),
        ),
        Comparison(
            "breast cancer",
            cancer,
            ours=SearchSpec((LogisticClassifier(),), "k", ks),
            built_in=SearchSpec((LogisticRegression(max_iter=1000),), penalty, strengths),
        ),
        Comparison(
            "diabetes",
            diabetes,
            ours=SearchSpec((LeastSquaresRegressor(l1_ratio=1),), "k", lassos),
            built_in=SearchSpec((Lasso(max_iter=10_000),), "alpha", lassos),
        ),
        Comparison(
            "iris versicolor",
            (flowers[:, 2:], species == 1),
            ours=SearchSpec(
                (QuadraticFeatures(), LogisticClassifier(k=1e-3)),
                "terms",
                ["all", "squares", "products", "radial"],
            ),
            built_in=SearchSpec((PolynomialFeatures(), logistic), "degree", [1, 2, 3, 4]),
        ),
    ]
