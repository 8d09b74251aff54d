"""Held-out scores with no arguments on raw tables, beside the built-ins, raw and scaled."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import scale

from sklearn_classic import (
    LocallyWeightedClassifier,
    LocallyWeightedRegressor,
    LogisticClassifier,
    NeuralNetClassifier,
    NeuralNetRegressor,
    SoftMarginSVM,
    SVMRegressor,
)
from sklearn_classic.tour.no_arguments import CLASSIFIERS, REGRESSORS, Pair, held_out_scores

from ..case import Job, Rows, fitting, race
from ..pages import duration
from ..tables import Table, raw
from ..trial import run_here

FAMILY, MEASURE = "With no arguments", "held-out score"

_CLASSES = ["wine", "breast cancer", "digits", "credit", "attrition", "churn", "magic", "svmguide1"]
_QUANTITIES = ["diabetes", "concrete", "ames", "abalone", "california_housing"]
_MOST_ROWS = 3000
_SEEDS = range(5)
# A local fit solves for every column at every query, so it is a model for narrow tables.
_MOST_LOCAL_COLUMNS = 40
# Each measure's scorer, and the sign that turns that score into the measure.
_MEASURES = {"accuracy": ("accuracy", 1), "log-loss": ("neg_log_loss", -1), "R²": ("r2", 1)}
_CONTENDERS = ["ours", "built-in", "built-in, standardised"]


@dataclass(frozen=True)
class Scores:
    """One measure of a pair's three contenders: for each table, the means over the splits."""

    pair: Pair
    measure: str
    by_table: dict[str, np.ndarray]


def _table_for(pair: Pair, name: str) -> Table | None:
    """A wide table goes to a local model without its one-hot columns, or not at all."""
    X, y = raw(name, _MOST_ROWS)
    is_local = isinstance(pair.ours, LocallyWeightedClassifier | LocallyWeightedRegressor)
    if not is_local or X.shape[1] <= _MOST_LOCAL_COLUMNS:
        return X, y
    X = X[:, ~np.isin(X, [0, 1]).all(axis=0)]
    return (X, y) if X.shape[1] <= _MOST_LOCAL_COLUMNS else None


def _measures(pair: Pair) -> list[str]:
    if not is_classifier(pair.ours):
        return ["R²"]
    return ["accuracy", "log-loss"] if hasattr(pair.ours, "predict_proba") else ["accuracy"]


def pair_scores(pair: Pair) -> list[Scores]:
    measures = _measures(pair)
    scorers, signs = zip(*map(_MEASURES.get, measures), strict=True)
    found = [Scores(pair, measure, {}) for measure in measures]
    for name in _CLASSES if is_classifier(pair.ours) else _QUANTITIES:
        table = _table_for(pair, name)
        if table is None:
            continue
        splits = [
            [held_out_scores(model, table, scorers, seed) for model in pair.contenders(seed)]
            for seed in _SEEDS
        ]
        means = np.mean(splits, axis=0) * signs
        for scores, of_contenders in zip(found, means.T, strict=True):
            scores.by_table[name] = of_contenders
    return found


@cache
def _all_scores() -> list[Scores]:
    return [scores for pair in CLASSIFIERS + REGRESSORS for scores in pair_scores(pair)]


def _figures(values: np.ndarray) -> list[str]:
    return [f"{value:.3f}" if abs(value) < 10 else f"{value:,.0f}" for value in values]


def no_arguments_on_average() -> Rows:
    rows = [["model", "beside", "measure", "tables", *_CONTENDERS]]
    for scores in _all_scores():
        names = [f"`{scores.pair.ours!r}`", f"`{type(scores.pair.built_in).__name__}`"]
        means = np.mean(list(scores.by_table.values()), axis=0)
        rows.append([*names, scores.measure, len(scores.by_table), *_figures(means)])
    return rows


def no_arguments_by_table() -> Rows:
    rows = [["table", *_CONTENDERS, "a constant"]]
    for scores in _all_scores():
        rows.append([f"**`{scores.pair.ours!r}`, {scores.measure}**", "", "", "", ""])
        for name, means in scores.by_table.items():
            constant = _constant_log_loss(name) if scores.measure == "log-loss" else ""
            rows.append([name, *_figures(means), constant])
    return rows


def _constant_log_loss(name: str) -> str:
    table = raw(name, _MOST_ROWS)
    splits = [held_out_scores(DummyClassifier(), table, ["neg_log_loss"], seed) for seed in _SEEDS]
    return f"{-np.mean(splits):.3f}"


def _svm_job(kind: type, table: Table) -> Job:
    default = partial(kind, kernel="rbf")
    model = default().fit(*table)
    chosen = {"gamma", "C", "epsilon"} & model.get_params().keys()
    given = partial(default, **{name: getattr(model, f"{name}_") for name in chosen})
    return Job({"default": fitting(default, *table), "given": fitting(given, *table)})


def _network_job(kind: type, table: Table) -> Job:
    X, y = table
    default = partial(kind, max_iter=50, tol=None, random_state=0)
    given = partial(default, k=default().fit(X, y).k_, standardize=False)
    return Job({"default": fitting(default, X, y), "given": fitting(given, scale(X), y)})


def _logistic_job(kind: type, table: Table) -> Job:
    return Job({"default": fitting(kind, *table), "given": fitting(partial(kind, k=0), *table)})


def cost_of_the_defaults() -> Rows:
    """Fits of raw tables with no arguments, beside fits that are given what those chose."""
    fits = [
        (SoftMarginSVM, _svm_job, ["wine", "breast cancer", "digits", "attrition", "magic"]),
        (SVMRegressor, _svm_job, ["diabetes", "ames"]),
        (NeuralNetClassifier, _network_job, ["wine", "digits", "churn"]),
        (NeuralNetRegressor, _network_job, ["concrete"]),
        (LogisticClassifier, _logistic_job, ["magic"]),
    ]
    rows = [["model", "table", "no arguments", "given its choices", "ratio"]]
    for kind, job, names in fits:
        for name in names:
            trials = race(job(kind, raw(name, _MOST_ROWS)), run_here, rounds=9)
            default, given = (trial.seconds for trial in trials.values())
            times = [duration(default), duration(given), f"{default / given:.2f}"]
            rows.append([f"`{kind.__name__}`", name, *times])
    return rows


CASES = []
STUDIES = [no_arguments_on_average, no_arguments_by_table, cost_of_the_defaults]
