"""RBF SVMs beside LIBSVM, which scikit-learn's SVC wraps, and beside Intel's build of SVC."""

from collections.abc import Callable
from functools import partial
from itertools import combinations, pairwise
from typing import Any

import cvxopt.solvers  # noqa: F401  A first fit would import it inside the clock.
import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR, OneClassSVM
from threadpoolctl import threadpool_limits

from sklearn_classic import SoftMarginSVM, SVMOutlierDetector, SVMRegressor

from ..case import Case, Job, Rows, fitting, race
from ..pages import distance, duration
from ..peers import imported
from ..tables import Table, noisy_curve, noisy_plane, raw, small_classes, standardised

FAMILY, MEASURE = "Kernel SVMs", "gap"

_SHARED = {"kernel": "rbf", "cache_size": 1000}


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def _sums(model: Any, X: Any, sizes: Any) -> np.ndarray:
    """Σ β·K(vector, x) for each row of X, each run of support vectors and each row of β."""
    gamma = 1 / (X.shape[1] * X.var()) if model.gamma == "scale" else model.gamma
    beta, vectors = _dense(model.dual_coef_).T.astype(float), X[model.support_]
    runs, blocks = [slice(*ends) for ends in pairwise([0, *np.cumsum(sizes)])], []
    for start in range(0, X.shape[0], 1000):
        K = rbf_kernel(X[start : start + 1000], vectors, gamma)
        blocks.append(np.stack([K[:, run] @ beta[run] for run in runs], axis=1))
    return np.concatenate(blocks)


def classifier_gap(X: Any, y: np.ndarray, model: Any) -> float:
    """The largest relative duality gap of any pair of classes, from the model's attributes."""
    sums, codes = _sums(model, X, model.n_support_), np.searchsorted(model.classes_, y)
    owners, coef, gaps = codes[model.support_], _dense(model.dual_coef_).astype(float), []
    for pair, (first, second) in enumerate(combinations(range(len(model.classes_)), 2)):
        beta = (owners == first) * coef[second - 1] + (owners == second) * coef[first]
        values = sums[:, first, second - 1] + sums[:, second, first]
        signs = 1.0 * (codes == first) - (codes == second)
        signs *= -1 if len(model.classes_) == 2 else 1
        hinge = np.abs(signs) @ np.maximum(0, 1 - signs * (values + model.intercept_[pair]))
        square = beta @ values[model.support_]
        gaps.append(abs(1 - (np.abs(beta).sum() - square / 2) / (square / 2 + model.C * hinge)))
    return float(max(gaps))


def classifiers(table: Table, C: float = 1, gamma: Any = "scale", intel: bool = False) -> Job:
    X, y = table
    params = {"C": C, "gamma": gamma, **_SHARED}
    contenders = {
        "ours": fitting(partial(SoftMarginSVM, **params), X, y),
        "SVC": fitting(partial(SVC, **params), X, y),
    }
    if intel:
        contenders["Intel's"] = fitting(imported("sklearnex.svm:SVC", **params), _dense(X), y)
    # The judge is quicker on dense rows, unless they are text.
    return Job(contenders, partial(classifier_gap, _dense(X) if X.shape[1] < 1000 else X, y))


def regressors() -> Job:
    X, y = standardised("california_housing", 10_000)
    params = {"C": 10, "gamma": 0.1, "epsilon": 0.1, **_SHARED}

    def gap(model: Any) -> float:
        beta, values = model.dual_coef_[0], _sums(model, X, [len(model.support_)]).ravel()
        square, errors = beta @ values[model.support_], y - values - model.intercept_[0]
        primal = square / 2 + model.C * np.maximum(0, np.abs(errors) - model.epsilon).sum()
        dual = beta @ y[model.support_] - model.epsilon * np.abs(beta).sum() - square / 2
        return float(abs(1 - dual / primal))

    kinds = {"ours": SVMRegressor, "SVR": SVR}
    return Job({name: fitting(partial(kind, **params), X, y) for name, kind in kinds.items()}, gap)


def outlier_detectors() -> Job:
    X, params = standardised("magic")[0], {"nu": 0.1, "gamma": "scale", **_SHARED}

    def gap(model: Any) -> float:
        beta, values = model.dual_coef_[0], _sums(model, X, [len(model.support_)]).ravel()
        square, offset = beta @ values[model.support_], model.offset_[0]
        primal = square / 2 - offset * beta.sum() + np.maximum(0, offset - values).sum()
        return float(abs(1 + square / 2 / primal))

    kinds = {"ours": SVMOutlierDetector, "OneClassSVM": OneClassSVM}
    return Job({name: fitting(partial(k, **params), X, None) for name, k in kinds.items()}, gap)


def predictions(n_rows: int) -> Job:
    X, y = standardised("digits")

    def predicting(kind: type) -> Callable[[], Any]:
        return partial(kind(kernel="rbf").fit(X, y).predict, X[:n_rows])

    return Job({"ours": partial(predicting, SoftMarginSVM), "SVC": partial(predicting, SVC)})


def threads_and_cache() -> Rows:
    X, y = raw("mnist", 10_000)

    def fit(n_threads: int, cache_size: int) -> Callable[[], Any]:
        threadpool_limits(n_threads)
        model = SoftMarginSVM(kernel="rbf", C=10, gamma=0.02, cache_size=cache_size)
        return partial(model.fit, X, y % 2)

    settings = [(2, 1000), (1, 1000), (2, 50), (2, 1)]
    job = Job({each: partial(fit, *each) for each in settings}, partial(classifier_gap, X, y % 2))
    return [["threads", "`cache_size`", "time", "gap", "MB"]] + [
        [*each, duration(trial.seconds), distance(trial.answer), f"{trial.megabytes:.0f}"]
        for each, trial in race(job).items()
    ]


def _scaled(name: str, n_rows: int | None = None, **params: Any) -> Callable[[], Job]:
    return lambda: classifiers(standardised(name, n_rows), **params)


_SMALL, _LARGE, _PREDICT = "Small RBF SVM", "Large RBF SVM", "RBF SVM predictions"

CASES = [
    Case(_SMALL, "iris", _scaled("iris"), quick=True),
    Case(_SMALL, "breast cancer", _scaled("breast cancer")),
    Case(_SMALL, "digits", _scaled("digits"), quick=True),
    Case(_SMALL, "100 classes of 10 rows", lambda: classifiers(small_classes(100, 10))),
    Case(_SMALL, "1,000 rows of magic, C = 10", _scaled("magic", 1000, C=10)),
    Case(_SMALL, "2,900 rows of magic, C = 10", _scaled("magic", 2900, C=10)),
    Case(_SMALL, "3,100 rows of magic, C = 10", _scaled("magic", 3100, C=10)),
    Case(_LARGE, "SMS text, C = 10", lambda: classifiers(raw("sms_spam"), 10, 1)),
    Case(_LARGE, "10,000 × 20, C = 1,500", lambda: classifiers(noisy_plane(10_000, 20), 1500)),
    Case(_LARGE, "15,000 × 8", lambda: classifiers(noisy_curve(15_000)), quick=True),
    Case(_LARGE, "letter, 26 classes, C = 10", _scaled("letter", C=10)),
    Case(_LARGE, "magic, C = 10", _scaled("magic", C=10, intel=True)),
    Case(_LARGE, "10,000 of magic, C = 1,000", _scaled("magic", 10_000, C=1000)),
    Case(
        _LARGE, "10,000 of MNIST, C = 10", lambda: classifiers(raw("mnist", 10_000), 10, 0.02, True)
    ),
    Case(_LARGE, "20,000 of a9a", lambda: classifiers(raw("a9a", 20_000), 1, 0.05, True)),
    Case(_LARGE, "30,000 of cod-rna, C = 10", _scaled("cod_rna_std", 30_000, C=10, gamma=0.5)),
    Case(_LARGE, "regression, 10,000 of California", regressors),
    Case(_LARGE, "outliers, magic", outlier_detectors),
    Case(_PREDICT, "one row of digits", partial(predictions, 1)),
    Case(_PREDICT, "all of digits", partial(predictions, 1797)),
]
STUDIES = [threads_and_cache]
