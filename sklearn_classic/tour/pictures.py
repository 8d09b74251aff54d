"""The tour's pictures, which are also the manual's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV, CalibrationDisplay
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .. import (
    CalibratedClassifierLOO,
    ConformalRegressorLOO,
    LocallyWeightedRegressor,
    NeuralNetClassifier,
    SoftMarginSVM,
    SoftMarginSVMCV,
    SVMRegressor,
)
from ..plotting import (
    FitDisplay,
    LocalFitDisplay,
    MarginDisplay,
    SearchDisplay,
    TrainingCurveDisplay,
)
from .searches import SearchResult


def write_pictures(results: list[SearchResult], folder: Path) -> list[Path]:
    paths = []
    for name, display in _pictures(results):
        path = folder / f"{name}.png"
        display.figure_.savefig(path, dpi=110)
        paths.append(path)
    return paths


def _pictures(results: list[SearchResult]) -> Iterator[tuple[str, Any]]:
    """Each Display, with the name of its file."""
    for parameter in ("k", "tau", "eta"):
        yield f"search-{parameter}", _search(results, parameter)
    yield "margin", _margin()
    yield "search-k-gamma", _search_of_k_and_gamma()
    yield "local-fit", _local_fit()
    yield "training-curves", _training_curves()
    yield "reliability", _reliability()
    yield "jackknife-band", _jackknife_band()


def _search(results: list[SearchResult], parameter: str) -> SearchDisplay:
    """The first of the tour's searches over this parameter."""
    result = next(result for result in results if result.spec.parameter == parameter)
    display = SearchDisplay.from_estimator(result.search)
    display.ax_.set(title=f"{result.spec.name} on {result.comparison.title}")
    return display


def _margin() -> MarginDisplay:
    wine = datasets.load_wine()
    rows = wine.target < 2
    columns = [wine.feature_names.index(name) for name in ("alcohol", "proline")]
    X = wine.data[rows][:, columns]
    y = [f"cultivar {code + 1}" for code in wine.target[rows]]
    svm = make_pipeline(StandardScaler(), SoftMarginSVM(k=0.002, kernel="rbf", gamma=0.3))
    display = MarginDisplay.from_estimator(svm.fit(X, y), X, y)
    display.ax_.set(
        title="SoftMarginSVM with an RBF kernel, on wine", xlabel="alcohol", ylabel="proline"
    )
    return display


def _search_of_k_and_gamma() -> SearchDisplay:
    X, y = datasets.load_wine(return_X_y=True)
    search = SoftMarginSVMCV([1e-4, 1e-3, 1e-2, 0.1, 1], kernel="rbf", gammas=[0.001, 0.01, 0.1, 1])
    display = SearchDisplay.from_estimator(make_pipeline(StandardScaler(), search).fit(X, y))
    display.ax_.set(title="SoftMarginSVMCV on wine")
    return display


def _progress_by_body_mass() -> tuple[Any, Any]:
    diabetes = datasets.load_diabetes(scaled=False)
    return diabetes.data[:, [diabetes.feature_names.index("bmi")]], diabetes.target


def _local_fit() -> LocalFitDisplay:
    X, y = _progress_by_body_mass()
    smoother = LocallyWeightedRegressor(tau=2).fit(X, y)
    display = LocalFitDisplay.from_estimator(smoother, X, y, query=30)
    display.ax_.set(
        title="LocallyWeightedRegressor on diabetes",
        xlabel="body mass index",
        ylabel="progress of the disease",
    )
    return display


def _training_curves() -> TrainingCurveDisplay:
    pixels, y = datasets.load_digits(return_X_y=True)
    X = pixels / pixels.max()
    network = NeuralNetClassifier(
        (32,), optimizer="sgd", target_loss=0.05, max_iter=1000, random_state=0
    )
    display = TrainingCurveDisplay.from_estimator(network, X, y, etas=[0.05, 0.15, 0.5])
    display.ax_.set(title="NeuralNetClassifier on digits", xlabel="epoch")
    return display


def _reliability() -> CalibrationDisplay:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 10))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=len(X)) > 0
    train = X[:1000], y[:1000]
    test = X[1000:], y[1000:]
    left_out = CalibratedClassifierLOO(SoftMarginSVM(kernel="rbf", C=5)).fit(*train)
    in_sample = CalibratedClassifierCV(FrozenEstimator(left_out.estimator_)).fit(*train)
    bins = {"n_bins": 10, "strategy": "quantile"}
    display = CalibrationDisplay.from_estimator(left_out, *test, name="leave-one-out", **bins)
    CalibrationDisplay.from_estimator(in_sample, *test, name="ordinary", ax=display.ax_, **bins)
    display.ax_.set(
        title="Platt's sigmoid on an SVM's scores, with simulated rows",
        xlabel="predicted probability",
        ylabel="share of new rows in the class",
    )
    return display


def _jackknife_band() -> FitDisplay:
    X, y = _progress_by_body_mass()
    model = ConformalRegressorLOO(SVMRegressor(kernel="rbf", gamma=0.01)).fit(X, y)
    display = FitDisplay.from_estimator(model, X, y, level=0.9, name="SVMRegressor")
    display.ax_.set(
        title="ConformalRegressorLOO of an SVM, on diabetes",
        xlabel="body mass index",
        ylabel="progress of the disease",
    )
    return display
