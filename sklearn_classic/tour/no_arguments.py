"""Our models with no arguments on raw tables, beside the built-ins with and without scaling."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from sklearn import datasets
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from .. import (
    LocallyWeightedClassifier,
    LocallyWeightedRegressor,
    LogisticClassifier,
    NeuralNetClassifier,
    NeuralNetRegressor,
    SoftMarginSVM,
    SVMRegressor,
)
from ..exceptions import SeparationWarning


@dataclass(frozen=True)
class Pair:
    """One of our models, and the built-in that a user would try in its place."""

    ours: Any
    built_in: Any

    def contenders(self, seed: int) -> list[Any]:
        """Ours, the built-in, and the built-in with X and any numeric y standardised."""
        built_in = _seeded(self.built_in, seed)
        standardised = make_pipeline(StandardScaler(), clone(built_in))
        if not is_classifier(built_in):
            standardised = TransformedTargetRegressor(standardised, transformer=StandardScaler())
        return [_seeded(self.ours, seed), built_in, standardised]


CLASSIFIERS = [
    Pair(SoftMarginSVM(kernel="rbf"), SVC()),
    Pair(LogisticClassifier(), LogisticRegression()),
    Pair(NeuralNetClassifier(), MLPClassifier()),
    Pair(LocallyWeightedClassifier(), KNeighborsClassifier()),
]
REGRESSORS = [
    Pair(SVMRegressor(kernel="rbf"), SVR()),
    Pair(NeuralNetRegressor(), MLPRegressor()),
    Pair(LocallyWeightedRegressor(), KNeighborsRegressor()),
]


@dataclass(frozen=True)
class HeldOut:
    """The scores of a pair's three contenders on one table."""

    title: str
    pair: Pair
    scores: list[float]


def _seeded(model: Any, seed: int) -> Any:
    model = clone(model)
    return model.set_params(random_state=seed) if "random_state" in model.get_params() else model


def held_out_scores(
    model: Any, table: Sequence[NDArray[Any]], scorers: Sequence[str], seed: int
) -> list[float]:
    """Fit three quarters of the rows, and give each named score on the rest."""
    X, y = table
    classes = y if is_classifier(model) else None
    X, X_test, y, y_test = train_test_split(X, y, stratify=classes, random_state=seed)
    with warnings.catch_warnings():
        # The models are judged as they come, and the scores show what these warnings tell of.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", SeparationWarning)
        model.fit(X, y)
    return [float(get_scorer(name)(model, X_test, y_test)) for name in scorers]


def run_fits() -> list[HeldOut]:
    tables = [
        ("wine", datasets.load_wine(return_X_y=True), CLASSIFIERS),
        ("breast cancer", datasets.load_breast_cancer(return_X_y=True), CLASSIFIERS),
        ("diabetes", datasets.load_diabetes(return_X_y=True, scaled=False), REGRESSORS),
    ]
    results = []
    for title, table, pairs in tables:
        for pair in pairs:
            scorers = ["accuracy" if is_classifier(pair.ours) else "r2"]
            scores = []
            for model in pair.contenders(seed=0):
                scores += held_out_scores(model, table, scorers, seed=0)
            results.append(HeldOut(title, pair, scores))
    return results


def report_fits(results: list[HeldOut]) -> str:
    line = "{:<15}{:<29}{:<10}{:>6}   {:<22}{:>6}{:>14}".format
    lines = [line("data", "our model", "score", "raw", "built-in", "raw", "standardised")]
    title = None
    for result in results:
        ours, built_in, standardised = (f"{score:.3f}" for score in result.scores)
        is_first = result.title != title
        title = result.title
        if is_first:
            lines.append("")
        lines.append(
            line(
                title if is_first else "",
                repr(result.pair.ours),
                "accuracy" if is_classifier(result.pair.ours) else "R2",
                ours,
                type(result.pair.built_in).__name__,
                built_in,
                standardised,
            )
        )
    return "\n".join(lines) + (
        "\n\nEvery model has its defaults, and is scored on the same held-out quarter of the rows."
        "\nFor the last column, the built-in got X standardised, and y too in a regression."
    )
