"""Kernel SVMs beside LIBSVM, which scikit-learn's SVC wraps, and beside Intel's build of SVC."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR

from sklearn_classic import SoftMarginSVM, SoftMarginSVMCV, SVMRegressor

from ..datasets import load
from ..race import Race, fitting, race, section, table, verdict
from ..trial import Prepare

TITLE = "Kernel SVMs"

_CACHE = 1000
_INTEL = "intelex SVC"


@cache
def rows_of(name: str) -> tuple[Any, np.ndarray]:
    """A set as its case uses it."""
    data = load(name)
    X, y = data["X"], data["y"]
    if name == "mnist":
        return X[:20_000] / 255, y[:20_000] % 2
    if name == "a9a":
        return X.toarray(), y
    return scale(X.astype(float)) if name in ("magic", "letter") else X.astype(float), y


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def true_gap(model: Any, X: Any, y: np.ndarray, C: float, gamma: float) -> float:
    """The relative duality gap of a two-class RBF model, in float64, from its attributes."""
    beta, vectors = _dense(model.dual_coef_)[0].astype(float), X[model.support_]
    parts = (X[start : start + 1000] for start in range(0, len(y), 1000))
    values = np.concatenate([rbf_kernel(part, vectors, gamma=gamma) @ beta for part in parts])
    square, signs = beta @ values[model.support_], np.where(y == y.max(), 1, -1)
    primal = square / 2 + C * np.maximum(0, 1 - signs * (values + model.intercept_[0])).sum()
    return float(abs(1 - (np.abs(beta).sum() - square / 2) / primal))


def _intel(**params: Any) -> Any:
    return import_module("sklearnex.svm").SVC(**params)


def _contenders(
    X: Any, y: np.ndarray, C: float, gamma: float, svc_rows: Any = None, **ours: Any
) -> dict[str, Prepare]:
    params = {"kernel": "rbf", "C": C, "gamma": gamma, "cache_size": _CACHE}
    return {
        "SoftMarginSVM": fitting(partial(SoftMarginSVM, **params, **ours), X, y),
        "SVC": fitting(partial(SVC, **params), X if svc_rows is None else svc_rows, y),
        _INTEL: fitting(partial(_intel, **params), _dense(X), y),
    }


@cache
def _two_classes(name: str, C: float, gamma: float) -> Race:
    X, y = rows_of(name)

    def judge(model: Any) -> Mapping[str, Any]:
        return {"true gap": true_gap(model, X, y, C, gamma), "vectors": len(model.support_)}

    # LIBSVM is faster on the sparse form of a9a, and on the dense form of the other sets.
    svc_rows = sparse.csr_matrix(X) if name == "a9a" else None
    return race(_contenders(X, y, C, gamma, svc_rows), judge)


# For each fit: the set, C and gamma, and how many times as fast as SVC we aim to be.
_HEADLINES = {
    "a9a": ("a9a", 1, 0.05, 12),
    "The first 20,000 of MNIST, odd against even": ("mnist", 10, 0.02, 10),
    "cod_rna": ("cod_rna_std", 10, 0.5, 3.5),
    "Standardised magic": ("magic", 10, 0.1, 2),
}


def _fit_report(title: str, name: str, C: float, gamma: float, times: float) -> str:
    result, (n_rows, n_columns) = _two_classes(name, C, gamma), rows_of(name)[0].shape
    return section(
        f"{title}, C = {C:g}",
        f"{n_rows:,} × {n_columns}, RBF kernel, gamma = {gamma:g}.",
        result.table(),
        result.against("SVC", times),
    )


def four_fits() -> str:
    reports = [_fit_report(title, *case) for title, case in _HEADLINES.items()]
    ratios = [_two_classes(*case[:3]).speedup(_INTEL) for case in _HEADLINES.values()]
    mean = statistics.geometric_mean(ratios)
    return "\n\n".join(
        [
            f"Every model has its default `tol` and a cache of {_CACHE} MB. Each peer gets dense "
            "or sparse rows, whichever it is faster on. The true gap is the relative duality gap, "
            "recomputed in float64 from the model's attributes.",
            *reports,
            section(
                "Those four fits, against Intel's build",
                verdict("1.2× its speed, as a geometric mean", f"{mean:.3g}×", mean >= 1.2),
            ),
        ]
    )


def large_c() -> str:
    return _fit_report("Standardised magic", "magic", 1000, 0.1, 1)


def nearby_settings() -> str:
    rows = []
    for name, C, gamma in [("a9a", 2, 0.03), ("cod_rna_std", 5, 0.3), ("magic", 20, 0.2)]:
        result = _two_classes(name, C, gamma)
        speeds = [result.speedup(peer) for peer in ("SVC", _INTEL)]
        rows.append([name, C, gamma, result.ours.seconds, result.ours.figures["true gap"], *speeds])
    header = ["data", "C", "gamma", "seconds", "true gap", "SVC's time ÷ ours", "intelex's ÷ ours"]
    return section("Nearby settings", table(header, rows))


def sparse_rows() -> str:
    parts = []
    for name, C, gamma in [("w8a", 10, 0.05), ("sms_spam", 10, 0.02)]:
        X, y = rows_of(name)
        judge = partial(_gap_alone, X, y, C, gamma)
        parts += [f"`{name}`, {X.shape[0]:,} × {X.shape[1]:,}, C = {C}, gamma = {gamma}:"]
        parts += [race(_contenders(X, y, C, gamma), judge).table()]
    return section("Sparse rows", *parts)


def _gap_alone(X: Any, y: np.ndarray, C: float, gamma: float, model: Any) -> dict[str, float]:
    return {"true gap": true_gap(model, X, y, C, gamma)}


def many_small_pairs() -> str:
    X, y = rows_of("letter")
    data = load("letter")
    X_test = (data["X_test"] - data["X"].mean(axis=0)) / data["X"].std(axis=0)

    def judge(model: Any) -> dict[str, Any]:
        gap = np.max(getattr(model, "duality_gap_", np.nan))
        accuracy = f"{model.score(X_test, data['y_test']):.2%}"
        return {"test accuracy": accuracy, "largest gap": "" if np.isnan(gap) else float(gap)}

    contenders = _contenders(X, y, 10, 0.1, n_jobs=2)

    def started() -> Callable[[], Any]:
        SoftMarginSVM(kernel="rbf", n_jobs=2).fit(X[:500], y[:500])
        return contenders["SoftMarginSVM"]()

    result = race({**contenders, "SoftMarginSVM, its workers already started": started}, judge)
    return section(
        "Standardised letter, 26 classes",
        "16,000 × 16 in 325 pairs, C = 10, gamma = 0.1, `n_jobs=2`. A program's first such fit "
        "also waits for joblib's worker processes to start; the target is judged on that one.",
        result.table(),
        result.against("SVC", 0.5),
    )


def small_problems() -> str:
    rows = []
    for loader in (load_iris, load_breast_cancer, load_digits):
        X, y = loader(return_X_y=True)
        X = scale(X)
        for kernel in ("linear", "rbf"):
            kinds = {"ours": SoftMarginSVM, "SVC": SVC}
            fits = {
                name: fitting(partial(kind, kernel=kernel), X, y) for name, kind in kinds.items()
            }
            result = race(fits, lambda _: {}, rounds=1)
            times = [1000 * trial.seconds for trial in result.trials.values()]
            name = f"{loader.__name__.removeprefix('load_')}, {len(X):,} × {X.shape[1]}"
            rows.append([name, kernel, *times, 1 / result.speedup("SVC")])
    return section(
        "Small problems, where we lose",
        "Standardised columns and default parameters. Each call to cvxopt costs milliseconds.",
        table(["data", "kernel", "our ms", "SVC's ms", "our time ÷ SVC's"], rows),
    )


def all_of_mnist() -> str:
    data = load("mnist")
    X, X_test = data["X"] / 255, data["X_test"] / 255

    def judge(model: Any) -> dict[str, Any]:
        start = time.perf_counter()
        accuracy = np.mean(model.predict(X_test) == data["y_test"])
        return {
            "seconds to predict": time.perf_counter() - start,
            "test accuracy": f"{accuracy:.2%}",
        }

    result = race(_contenders(X, data["y"], 10, 0.02), judge, rounds=1, cap=600)
    ours, theirs = result.ours.figures, result.trials["SVC"].figures
    ratio = theirs.get("seconds to predict", np.nan) / ours["seconds to predict"]
    accuracy = ours["test accuracy"]
    verdicts = [
        verdict("98.4% on the test rows", accuracy, float(accuracy.rstrip("%")) >= 98.4),
        result.against("SVC", 5),
        verdict("predictions at 10× the speed of SVC", f"{ratio:.3g}×", ratio >= 10),
    ]
    return section(
        "All of MNIST, ten classes",
        "60,000 × 784, C = 10, gamma = 0.02; then predictions for the 10,000 test rows.",
        result.table(),
        "\n".join(verdicts),
    )


def search() -> str:
    X, y = (part[:9_999] for part in rows_of("a9a"))
    Cs, gammas, folds = np.geomspace(0.3, 30, 5), [0.01, 0.03, 0.1], StratifiedKFold(3)
    # Each fold trains on two thirds of the rows, so these are the same five problems.
    ks = 1 / (2 * Cs * (2 * len(y) // 3))
    grid = {"C": Cs, "gamma": gammas}
    makers: dict[str, Callable[[], Any]] = {
        "SoftMarginSVMCV": partial(
            SoftMarginSVMCV, ks, gammas=gammas, cv=folds, kernel="rbf", n_jobs=2
        ),
        "GridSearchCV(SVC)": partial(
            GridSearchCV, SVC(cache_size=_CACHE), grid, cv=folds, n_jobs=2
        ),
    }
    rows = {"SoftMarginSVMCV": X, "GridSearchCV(SVC)": sparse.csr_matrix(X)}
    contenders = {name: fitting(make, rows[name], y) for name, make in makers.items()}
    result = race(contenders, lambda model: {"best score": f"{model.best_score_:.4f}"})
    return section(
        "A search of 5 values of k by 3 of gamma",
        "9,999 rows of a9a in 3 folds, C from 0.3 to 30, gamma from 0.01 to 0.1, `n_jobs=2`, with "
        "the final fit.",
        result.table(),
        result.against("GridSearchCV(SVC)", 8),
    )


def regression() -> str:
    data = load("california_housing")
    X, y = scale(data["X"]), data["y"]
    params = {"kernel": "rbf", "C": 10, "gamma": 0.1, "cache_size": _CACHE}

    def judge(model: Any) -> dict[str, float]:
        beta, values = model.dual_coef_[0], model.predict(X)
        square = beta @ (values[model.support_] - model.intercept_[0])
        primal = square / 2 + 10 * np.maximum(0, np.abs(y - values) - 0.1).sum()
        dual = beta @ y[model.support_] - 0.1 * np.abs(beta).sum() - square / 2
        return {"true gap": float(abs(1 - dual / primal))}

    kinds = {"SVMRegressor": SVMRegressor, "SVR": SVR}
    contenders = {name: fitting(partial(kind, **params), X, y) for name, kind in kinds.items()}
    return section(
        "Regression on standardised California housing",
        "20,640 × 8, C = 10, gamma = 0.1, epsilon = 0.1.",
        race(contenders, judge).table(),
    )


def memory() -> str:
    X, y = rows_of("mnist")
    rows = []
    for n_rows, cache_size in [(10_000, 1), (20_000, 1), (20_000, 100), (20_000, 300)]:
        make = partial(SoftMarginSVM, kernel="rbf", C=10, gamma=0.02, cache_size=cache_size)
        trial = race({"": fitting(make, X[:n_rows], y[:n_rows])}, lambda _: {}, rounds=1).ours
        rows.append([f"{n_rows:,}", cache_size, trial.seconds, f"{trial.megabytes:.0f}"])
    return section(
        "Memory against cache_size",
        "MNIST, odd against even. 10,000 of its rows take 60 MB in float64.",
        table(["rows", "cache_size", "seconds", "peak MB"], rows),
    )


CASES = [
    four_fits,
    large_c,
    nearby_settings,
    many_small_pairs,
    all_of_mnist,
    search,
    sparse_rows,
    regression,
    small_problems,
    memory,
]
